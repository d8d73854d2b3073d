//! Sender channels. A native one dials as soon as it exists, so one of MQSC's is held stopped until
//! it is started or its transmission queue is set to trigger it.

use baton_model::ReasonCode;
use baton_model::admin::{AdminRequest, EntryKind};
use baton_model::attribute::Settings;
use baton_model::gateway::{Family, GatewayState, GatewayStatus, GatewayType};

use super::Object;
use super::channels::ANY_CIPHER;
use super::links::{Codec, DAY_MS, Link, changes, native, overlay, put};
use crate::Verdict;
use crate::mqsc::answer::{Fault, Outcome};
use crate::mqsc::catalogue::Noun;
use crate::mqsc::interpreter::Interpreter;
use crate::mqsc::statement::value;
use crate::mqsc::words::HIDDEN;

const FAMILY: Family = Family::Channel;
const MQ_PORT: &str = "1414";
const INITIATION_QUEUE: &str = "SYSTEM.CHANNEL.INITQ";
/// In its extras: it is stopped only because nothing has started it.
const HELD: &str = "held";
/// Stands for a CONNAME that is blank or names no host. It is never dialled.
const NO_HOST: &str = "conname.invalid:1414";
/// Begins the name of a queue that does not exist, for a sender that has none to itself.
const NO_QUEUE: &str = "SYSTEM.NO.XMITQ.";

#[rustfmt::skip]
const LINKS: &[Link] = &[
    Link("COMPMSG", "compression", Codec::Words(&[("NONE", "false"), ("ZLIBFAST", "true")])),
    Link("DESCR", "description", Codec::Text),
    // The native 0 would dial without waiting for a message.
    Link("DISCINT", "disconnect_interval", Codec::SecondsOrNever(36_500 * DAY_MS)),
    Link("HBINT", "heartbeat", Codec::SecondsOrNever(DAY_MS)),
    Link("LONGRTY", "long_retries", Codec::Text),
    Link("LONGTMR", "long_interval", Codec::Pause),
    Link("SHORTRTY", "short_retries", Codec::Text),
    Link("SHORTTMR", "short_interval", Codec::Pause),
    Link("USERID", "user", Codec::Text),
    Link("XMITQ", "xmit_queue", Codec::Text),
];

/// `host(port),…` as `host:port,…`.
fn hosts(conname: &str) -> Option<String> {
    let address = |one: &str| {
        let (host, port) = match one.trim().split_once('(') {
            Some((host, port)) => (host.trim(), port.strip_suffix(')')?.trim()),
            None => (one.trim(), MQ_PORT),
        };
        let port = port.parse::<u16>().ok().filter(|port| *port > 0)?;
        let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
        match host.parse::<std::net::Ipv6Addr>() {
            Ok(_) => Some(format!("[{host}]:{port}")),
            Err(_) => (is_name && !host.is_empty()).then(|| format!("{host}:{port}")),
        }
    };
    conname.split(',').map(address).collect::<Option<Vec<_>>>().map(|all| all.join(","))
}

fn url(sender: &Object) -> String {
    let scheme = if sender.get("SSLCIPH").is_empty() { "amqp" } else { "amqps" };
    format!("{scheme}://{}", hosts(sender.get("CONNAME")).as_deref().unwrap_or(NO_HOST))
}

/// A URL's scheme and hosts, and its options with their `?`.
fn split_options(url: &str) -> (&str, &str) {
    let (base, options) = url.split_at(url.find('?').unwrap_or(url.len()));
    (base.trim_end_matches('/'), options)
}

fn parking(name: &str) -> String {
    format!("{NO_QUEUE}{name}")
}

fn native_sender(sender: &Object) -> Settings {
    let mut all = native(LINKS, &sender.values);
    put(&mut all, "url", url(sender));
    all
}

pub fn read_over(sender: &mut Object, actual: &Settings) {
    let mut expected = native_sender(sender);
    if value(actual, "xmit_queue").starts_with(NO_QUEUE) {
        expected.remove("xmit_queue");
    }
    overlay(LINKS, &mut sender.values, &expected, actual);
    let base = split_options(value(actual, "url")).0;
    if let Some((scheme, hosts)) = base.split_once("://").filter(|_| base != url(sender)) {
        let is_tls = scheme.eq_ignore_ascii_case("amqps");
        let conname = |host: &str| {
            let parts = host.rsplit_once(':').filter(|_| !host.ends_with(']'));
            let (host, port) = parts.unwrap_or((host, if is_tls { "5671" } else { "5672" }));
            format!("{}({port})", host.trim_matches(['[', ']']))
        };
        sender.set("CONNAME", &Vec::from_iter(hosts.split(',').map(conname)).join(","));
        if is_tls == sender.get("SSLCIPH").is_empty() {
            sender.set("SSLCIPH", if is_tls { ANY_CIPHER } else { "" });
        }
    }
    if !value(actual, "password").is_empty() {
        sender.show("PASSWORD", HIDDEN);
    }
}

pub fn is_held(kept: &Settings, status: &GatewayStatus) -> bool {
    kept.contains_key(HELD) && status.state == GatewayState::Stopped
}

fn starts_channel(queue: &Object) -> bool {
    queue.get("USAGE") == "XMITQ"
        && queue.get("TRIGGER") == "TRIGGER"
        && queue.get("TRIGTYPE") != "NONE"
        && queue.get("INITQ") == INITIATION_QUEUE
}

impl Interpreter<'_> {
    /// The security setting that keeps it from starting.
    pub fn obstacle(&mut self, sender: &Object) -> Outcome<Option<&'static str>> {
        let has_tls = !sender.get("SSLCIPH").is_empty();
        Ok(if !sender.get("SCYEXIT").is_empty() {
            Some("its SCYEXIT")
        } else if has_tls && !sender.get("SSLPEER").is_empty() {
            Some("its SSLPEER")
        } else {
            (has_tls && self.policy()?.closes_tls)
                .then_some("the queue manager's SSLCRLNL, SSLFIPS or SUITEB")
        })
    }

    fn is_triggered(&mut self, sender: &Object) -> Outcome<bool> {
        let queue = match sender.get("XMITQ") {
            "" => None,
            name => self.find(Noun::Queue, name)?,
        };
        let is_for_it = |it: &Object| ["", sender.name.as_str()].contains(&it.get("TRIGDATA"));
        Ok(queue.is_some_and(|it| starts_channel(&it) && is_for_it(&it))
            && self.can_dial(sender)?)
    }

    pub fn check_may_dial(&mut self, sender: &Object) -> Outcome<()> {
        let cause = match self.obstacle(sender)? {
            Some(it) => format!("{it} cannot be enforced, so it does not dial until that is unset"),
            None if hosts(sender.get("CONNAME")).is_none() => "its CONNAME is no host".to_owned(),
            None => return Ok(()),
        };
        Err(Fault::unsupported(&sender.name, cause))
    }

    fn can_dial(&mut self, sender: &Object) -> Outcome<bool> {
        Ok(hosts(sender.get("CONNAME")).is_some() && self.obstacle(sender)?.is_none())
    }

    fn alter_sender(&mut self, name: &str, attributes: Settings) -> Outcome<()> {
        let given = attributes.get("xmit_queue").map(|queue| (queue.clone(), name.to_owned()));
        self.tell(AdminRequest::GatewayAlter {
            family: FAMILY,
            name: name.to_owned(),
            attributes,
        })?;
        if let Some(all) = &mut self.known.senders {
            all.extend(given);
        }
        Ok(())
    }

    fn give_queue(&mut self, name: &str, queue: &str) -> Outcome<()> {
        self.alter_sender(name, Settings::from([("xmit_queue".to_owned(), queue.to_owned())]))
    }

    fn sender_of(&mut self, queue: &str) -> Outcome<Option<GatewayStatus>> {
        if self.known.senders.is_none() {
            let all = self.gateway_statuses()?.into_iter();
            let pairs = all.map(|it| (value(&it.attributes, "xmit_queue").to_owned(), it.name));
            self.known.senders = Some(pairs.collect());
        }
        let last = self.known.senders.as_ref().and_then(|all| all.get(queue)).cloned();
        let Some(name) = last else { return Ok(None) };
        let status = self.gateway_status(&name)?.map(|it| *it);
        Ok(status.filter(|it| value(&it.attributes, "xmit_queue") == queue))
    }

    pub(super) fn save_sender(
        &mut self,
        new: &Object,
        old: Option<&Object>,
        password: Option<&str>,
    ) -> Outcome<()> {
        let (name, queue) = (new.name.as_str(), new.get("XMITQ"));
        if queue.is_empty() || (new.kind.subtype == "SDR" && new.get("CONNAME").is_empty()) {
            return Err(Fault::invalid(name, "XMITQ is needed, and for a sender CONNAME too"));
        }
        let mut attributes =
            changes(&old.map(native_sender).unwrap_or_default(), &native_sender(new));
        password.iter().for_each(|it| put(&mut attributes, "password", it));
        let (takes_queue, mut kept) = (attributes.remove("xmit_queue").is_some(), new.to_keep());
        let is_shared = takes_queue && self.sender_of(queue)?.is_some_and(|it| it.name != name);
        let mut must_stop = is_shared || !self.can_dial(new)?;
        if old.is_none() {
            must_stop |= !self.is_triggered(new)?;
            // Without a queue it has nothing to dial for.
            put(&mut attributes, "xmit_queue", parking(name));
            put(&mut attributes, "type", GatewayType::Sender);
            let attributes = std::mem::take(&mut attributes);
            self.tell(AdminRequest::GatewayCreate {
                family: FAMILY,
                name: name.into(),
                attributes,
            })?;
        }
        let status = self.gateway_status(name)?.ok_or_else(|| Fault::not_found(name))?;
        if must_stop && status.state != GatewayState::Stopped {
            self.tell(AdminRequest::GatewayStop { family: FAMILY, name: name.into() })?;
            put(&mut kept, HELD, true);
        }
        // The options, such as a CA, were given natively. Those for TLS cannot outlast it.
        let options = split_options(value(&status.attributes, "url")).1;
        let keeps_options =
            old.is_none_or(|it| it.get("SSLCIPH").is_empty()) || !new.get("SSLCIPH").is_empty();
        attributes
            .entry("url".into())
            .and_modify(|it| it.push_str(if keeps_options { options } else { "" }));
        if takes_queue {
            put(
                &mut attributes,
                "xmit_queue",
                if is_shared { parking(name) } else { queue.into() },
            );
        }
        if !attributes.is_empty() {
            self.alter_sender(name, attributes)?;
        }
        if is_shared {
            let text = "Of senders that share an XMITQ, one must be stopped before another starts";
            self.note(Verdict::Differs, name, text);
        }
        self.keep(EntryKind::ChannelExtras, name, &new.kept, kept)
    }

    /// Lets a held sender dial, now that its transmission queue is set to trigger it.
    pub(super) fn follow_trigger(&mut self, queue: &Object, old: Option<&Object>) -> Outcome<()> {
        if !starts_channel(queue) || old.is_some_and(starts_channel) {
            return Ok(());
        }
        let Some(status) = self.sender_of(&queue.name)? else { return Ok(()) };
        match self.find(Noun::Channel, &status.name)? {
            Some(sender) if is_held(&sender.kept, &status) && self.is_triggered(&sender)? => {
                self.start_sender(&sender, &status)
            }
            _ => Ok(()),
        }
    }

    pub fn start_sender(&mut self, sender: &Object, status: &GatewayStatus) -> Outcome<()> {
        let (name, queue) = (sender.name.as_str(), sender.get("XMITQ"));
        if self.obstacle(sender)?.is_some() {
            return self.check_may_dial(sender);
        } else if hosts(sender.get("CONNAME")).is_none() {
            // MQ too takes the command, and fails only as it dials.
            self.note(
                Verdict::Unsupported,
                name,
                "A channel whose CONNAME is no host stays inactive",
            );
            return Ok(());
        } else if value(&status.attributes, "xmit_queue") != queue {
            if let Some(other) = self.sender_of(queue)? {
                let remembers_it = value(&self.channel_extras(&other.name)?, "XMITQ") == queue;
                if other.state != GatewayState::Stopped || !remembers_it {
                    let message = "AMQ9531E: Transmission queue specification error.";
                    let cause = format!("channel {} has its XMITQ; stop that first", other.name);
                    return Err(Fault::new(message, ReasonCode::OBJECT_IN_USE, name, cause));
                }
                self.give_queue(&other.name, &parking(&other.name))?;
            }
            self.give_queue(name, queue)?;
        }
        self.tell(AdminRequest::GatewayStart { family: FAMILY, name: name.into() })?;
        self.mark_held(sender, false)
    }

    /// Stops it. One that is only made inactive starts again if it is triggered.
    pub fn stop_sender(&mut self, sender: &Object, is_inactive: bool) -> Outcome<()> {
        let name = || sender.name.clone();
        self.tell(AdminRequest::GatewayStop { family: FAMILY, name: name() })?;
        if is_inactive && self.is_triggered(sender)? {
            return self.tell(AdminRequest::GatewayStart { family: FAMILY, name: name() });
        }
        self.mark_held(sender, is_inactive)
    }

    fn mark_held(&mut self, sender: &Object, is_held: bool) -> Outcome<()> {
        let mut kept = sender.kept.clone();
        kept.remove(HELD);
        kept.extend(is_held.then(|| (HELD.to_owned(), true.to_string())));
        self.keep(EntryKind::ChannelExtras, &sender.name, &sender.kept, kept)
    }
}
