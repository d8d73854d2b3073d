//! Channels: a SVRCONN is a client channel, and senders and receivers are gateways.

use baton_model::access::{ADMINISTRATOR, ANONYMOUS, ChannelStatus, check_name};
use baton_model::admin::{AdminReply, AdminRequest, EntryKind};
use baton_model::attribute::Settings;
use baton_model::gateway::{Family, GatewayStatus, GatewayType};

use super::kept::from_entry;
use super::links::{Codec, Link, changes, millis, native, overlay, put, put_unless_blank};
use super::{Object, senders};
use crate::mqsc::answer::{Outcome, if_found};
use crate::mqsc::catalogue::Noun;
use crate::mqsc::filter::is_named;
use crate::mqsc::interpreter::Interpreter;
use crate::mqsc::statement::value;
use crate::{Verdict, ask};

/// What SSLCIPH shows of a channel that was made to need TLS natively.
pub const ANY_CIPHER: &str = "ANY_TLS12_OR_HIGHER";
/// In a client channel's extras: the native `user` that MQSC last gave it.
pub const GIVEN_USER: &str = "user";
/// The partner of a receiver that is closed. No user can have this name.
const NOBODY: &str = "*closed*";
/// Begins the name of a CLNTCONN's entry.
const CLIENT_TABLE: &str = "CLNTCONN ";

const DESCRIPTION: Link = Link("DESCR", "description", Codec::Text);
const TLS: Link =
    Link("SSLCIPH", "require_tls", Codec::Words(&[("", "false"), (ANY_CIPHER, "true")]));
const CLIENT_LINKS: &[Link] = &[DESCRIPTION, TLS, Link("MAXINST", "max_connections", Codec::Limit)];
const RECEIVER_LINKS: &[Link] = &[
    DESCRIPTION,
    TLS,
    Link("MCAUSER", "partner_user", Codec::Text),
    Link("USEDLQ", "dead_letters", Codec::Words(&[("YES", "true"), ("NO", "false")])),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Client,
    Sender,
    Receiver,
    OnlyKept,
}

pub fn role(channel: &Object) -> Role {
    match channel.kind.subtype {
        _ if channel.is_built_in() => Role::OnlyKept,
        "SVRCONN" => Role::Client,
        "SDR" | "SVR" => Role::Sender,
        "RCVR" | "RQSTR" => Role::Receiver,
        _ => Role::OnlyKept,
    }
}

/// Whether MQSC has defined or altered it, so that MQ's defaults hold for it.
pub fn is_of_mqsc(channel: &Object) -> bool {
    channel.kept.contains_key("CHLTYPE")
}

/// Whether a script may have clients act as this user.
pub fn is_ordinary_user(name: &str) -> bool {
    check_name(name).is_ok() && ![ADMINISTRATOR, ANONYMOUS].contains(&name)
}

fn entry_of(channel: &Object) -> (EntryKind, String) {
    match channel.kind.subtype {
        _ if channel.is_built_in() => (EntryKind::Default, channel.name.clone()),
        "CLNTCONN" => (EntryKind::OtherChannel, format!("{CLIENT_TABLE}{}", channel.name)),
        _ => (EntryKind::OtherChannel, channel.name.clone()),
    }
}

fn read_over(channel: &mut Object, links: &[Link], expected: &Settings, actual: &Settings) {
    let had_cipher = !channel.get("SSLCIPH").is_empty();
    overlay(links, &mut channel.values, expected, actual);
    if !had_cipher && !channel.get("SSLCIPH").is_empty() {
        // `require_tls` alone asks for no certificate.
        channel.set("SSLCAUTH", "OPTIONAL");
    }
}

pub fn read_client(status: &ChannelStatus, kept: Settings) -> Object {
    let mut channel = Object::from_kept(Noun::Channel.the("SVRCONN"), &status.name, kept);
    let (expected, actual) = (native(CLIENT_LINKS, &channel.values), status.channel.settings());
    read_over(&mut channel, CLIENT_LINKS, &expected, &actual);
    if value(&actual, "user") != value(&channel.kept, GIVEN_USER) {
        channel.set("MCAUSER", value(&actual, "user"));
    }
    channel
}

fn native_receiver(receiver: &Object) -> Settings {
    let (mut all, user) = (native(RECEIVER_LINKS, &receiver.values), receiver.get("MCAUSER"));
    let number = |keyword| receiver.get(keyword).parse::<u64>().unwrap_or(0);
    put(
        &mut all,
        "message_retry",
        format!("{}ms", number("MRRTY").saturating_mul(number("MRTMR"))),
    );
    if !receiver.get("SCYEXIT").is_empty()
        || ["CTX", "ALTMCA"].contains(&receiver.get("PUTAUT"))
        || !is_ordinary_user(if user.is_empty() { &receiver.name } else { user })
    {
        put(&mut all, "partner_user", NOBODY);
    }
    all
}

/// `None` for a multicast channel.
pub fn read_gateway(status: &GatewayStatus, kept: Settings) -> Option<Object> {
    let subtypes = match status.kind {
        GatewayType::Sender => ["SDR", "SVR"],
        GatewayType::Receiver => ["RCVR", "RQSTR"],
        _ => return None,
    };
    let subtype = subtypes[usize::from(value(&kept, "CHLTYPE") == subtypes[1])];
    let mut channel = Object::from_kept(Noun::Channel.the(subtype), &status.name, kept);
    if status.kind == GatewayType::Sender {
        senders::read_over(&mut channel, &status.attributes);
        return Some(channel);
    }
    let expected = native_receiver(&channel);
    read_over(&mut channel, RECEIVER_LINKS, &expected, &status.attributes);
    let retry = millis(value(&status.attributes, "message_retry"));
    if retry != millis(value(&expected, "message_retry")) {
        channel.set("MRRTY", "1");
        channel.set("MRTMR", &retry.to_string());
    }
    Some(channel)
}

impl Interpreter<'_> {
    pub fn client_status(&mut self, name: &str) -> Outcome<Option<ChannelStatus>> {
        let request = AdminRequest::ChannelShow { name: name.to_owned() };
        let found = if_found(ask!(self.manager, request, AdminReply::Channel(it) => it))?;
        // Baton finds it in any case, and MQ in only one.
        Ok(found.filter(|it| it.name == name))
    }

    pub fn client_statuses(&mut self) -> Outcome<Vec<ChannelStatus>> {
        Ok(ask!(self.manager, AdminRequest::ChannelList, AdminReply::Channels(all) => all)?)
    }

    pub fn gateway_status(&mut self, name: &str) -> Outcome<Option<Box<GatewayStatus>>> {
        let request = AdminRequest::GatewayShow { family: Family::Channel, name: name.to_owned() };
        Ok(if_found(ask!(self.manager, request, AdminReply::Gateway(it) => it))?)
    }

    pub fn gateway_statuses(&mut self) -> Outcome<Vec<GatewayStatus>> {
        let request = AdminRequest::GatewayList { family: Family::Channel };
        Ok(ask!(self.manager, request, AdminReply::Gateways(all) => all)?)
    }

    pub fn channel_extras(&mut self, name: &str) -> Outcome<Settings> {
        Ok(self.manager.entry(EntryKind::ChannelExtras, name)?.unwrap_or_default())
    }

    pub(super) fn find_channel(&mut self, name: &str) -> Outcome<Option<Object>> {
        if Noun::Channel.built_in(name).is_some() {
            let kept = self.manager.entry(EntryKind::Default, name)?;
            Ok(kept.map(|kept| from_entry(Noun::Channel, name, kept)))
        } else if let Some(status) = self.client_status(name)? {
            Ok(Some(read_client(&status, self.channel_extras(name)?)))
        } else if let Some(status) = self.gateway_status(name)? {
            Ok(read_gateway(&status, self.channel_extras(name)?))
        } else if let Some(other) = self.find_kept(Noun::Channel, name)? {
            Ok(Some(other))
        } else {
            self.find_client_connection(name)
        }
    }

    pub(super) fn find_client_connection(&mut self, name: &str) -> Outcome<Option<Object>> {
        let found = self.find_kept(Noun::Channel, &format!("{CLIENT_TABLE}{name}"))?;
        Ok(found.map(|it| Object { name: name.to_owned(), ..it }))
    }

    pub(super) fn list_channels(&mut self, generic: &str) -> Outcome<Vec<Object>> {
        let mut extras = self.extras(EntryKind::ChannelExtras)?;
        let mut kept = |name: &str| extras.remove(name).unwrap_or_default();
        let mut all = Vec::new();
        for status in self.client_statuses()?.iter().filter(|it| is_named(generic, &it.name)) {
            all.push(read_client(status, kept(&status.name)));
        }
        for status in self.gateway_statuses()?.iter().filter(|it| is_named(generic, &it.name)) {
            all.extend(read_gateway(status, kept(&status.name)));
        }
        for kind in [EntryKind::OtherChannel, EntryKind::Default] {
            for (name, kept) in self.extras(kind)? {
                let name = name.strip_prefix(CLIENT_TABLE).unwrap_or(&name);
                all.push(from_entry(Noun::Channel, name, kept));
            }
        }
        Ok(all)
    }

    pub(super) fn save_channel(
        &mut self,
        new: &Object,
        old: Option<&Object>,
        password: Option<&str>,
    ) -> Outcome<()> {
        match role(new) {
            Role::Client => self.save_client(new, old),
            Role::Sender => self.save_sender(new, old, password),
            Role::Receiver => self.save_receiver(new, old),
            Role::OnlyKept => {
                let (kind, name) = entry_of(new);
                Ok(self.manager.put_entry(kind, &name, new.to_keep())?)
            }
        }
    }

    fn save_client(&mut self, new: &Object, old: Option<&Object>) -> Outcome<()> {
        let before = old.map(|old| native(CLIENT_LINKS, &old.values)).unwrap_or_default();
        let (name, attributes) =
            (new.name.clone(), changes(&before, &native(CLIENT_LINKS, &new.values)));
        let request = match old {
            Some(_) => AdminRequest::ChannelAlter { name, attributes },
            None => AdminRequest::ChannelCreate { name, attributes },
        };
        let status = ask!(self.manager, request, AdminReply::Channel(it) => it)?;
        let mut kept = new.to_keep();
        if old.is_none_or(|old| old.get("MCAUSER") != new.get("MCAUSER")) {
            // From here on its user is MQSC's to decide, even if it was set natively.
            let user = status.channel.user.as_deref().unwrap_or_default();
            put_unless_blank(&mut kept, GIVEN_USER, user);
        }
        self.keep(EntryKind::ChannelExtras, &new.name, &new.kept, kept.clone())?;
        self.enforce_on(&status, kept)
    }

    fn save_receiver(&mut self, new: &Object, old: Option<&Object>) -> Outcome<()> {
        let (family, name, wanted) = (Family::Channel, new.name.clone(), native_receiver(new));
        let mut attributes = changes(&old.map(native_receiver).unwrap_or_default(), &wanted);
        if old.is_none() {
            put(&mut attributes, "type", GatewayType::Receiver);
            self.tell(AdminRequest::GatewayCreate { family, name, attributes })?;
        } else if !attributes.is_empty() {
            self.tell(AdminRequest::GatewayAlter { family, name, attributes })?;
        }
        self.keep(EntryKind::ChannelExtras, &new.name, &new.kept, new.to_keep())?;
        let text = "A receiver's sender must log in as its MCAUSER, or else under the channel's \
                    name, and needs `connect` and `send`";
        self.note(Verdict::Differs, &new.name, text);
        if new.kind.subtype == "RQSTR" {
            self.note(Verdict::Differs, &new.name, "A requester never dials: start its server");
        }
        if !new.get("MCAUSER").is_empty() && !is_ordinary_user(new.get("MCAUSER")) {
            let text = "A receiver whose MCAUSER is admin, anonymous or no user's name is closed";
            self.note(Verdict::FailsClosed, &new.name, text);
        }
        match old {
            Some(_) => self.enforce_on_receivers(),
            None => self.enforce_on_new_receiver(&new.name),
        }
    }

    pub(super) fn remove_channel(&mut self, old: &Object) -> Outcome<()> {
        let (family, name) = (Family::Channel, old.name.clone());
        match role(old) {
            Role::Client => self.tell(AdminRequest::ChannelDelete { name }),
            Role::Sender => self.tell(AdminRequest::GatewayDelete { family, name, purge: false }),
            Role::Receiver => {
                self.tell(AdminRequest::GatewayDelete { family, name, purge: false })?;
                self.enforce_on_receivers()
            }
            Role::OnlyKept => {
                let (kind, name) = entry_of(old);
                Ok(self.manager.delete_entry(kind, &name)?)
            }
        }
    }
}
