//! The catalogue of gateways' attributes.

use super::{Family, GatewayType, MulticastAttributes, TransportAttributes, ZoneType, check_name};
use crate::access::{ADMINISTRATOR, PASSWORD};
use crate::attribute::values::*;
use crate::attribute::{INHERIT, Settings};
use crate::name::closest;
use crate::units::parse_switch;
use crate::{ReasonCode, Refusal, Selector, TopicName};

/// As much credit as a receiver gives.
pub(crate) const MAX_WINDOW: usize = 8192;
const MAX_VALUE_BYTES: usize = 16 << 10;
const MIN_HEARTBEAT_MS: u64 = 500;

/// [`GatewayAttribute::all`] describes each field. Times are in milliseconds.
///
/// A definition stores only what was set, so these defaults must never change.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GatewayAttributes {
    pub kind: GatewayType,
    pub description: String,
    pub url: String,
    pub user: String,
    pub password: String,
    pub heartbeat: u64,
    pub short_retries: u64,
    pub short_interval: u64,
    pub long_retries: u64,
    pub long_interval: u64,
    pub xmit_queue: Option<String>,
    pub window: u32,
    pub compression: bool,
    pub disconnect_interval: u64,
    pub partner_user: String,
    pub client_channel: String,
    pub require_tls: bool,
    pub dead_letters: bool,
    pub message_retry: u64,
    pub zone_name: String,
    pub zone_type: ZoneType,
    pub incoming_topic: Vec<TopicFilter>,
    pub outgoing_topic: Vec<TopicFilter>,
    pub local_user: String,
    pub multicast: MulticastAttributes,
    pub transport: TransportAttributes,
}

/// Lets a route carry only some of the messages of the topics that match.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicFilter {
    pub topic: TopicName,
    pub selector: Selector,
}

/// One attribute: its names, its meaning, and how its value reads and prints.
pub struct GatewayAttribute {
    pub name: &'static str,
    /// What MQ or EMS calls it.
    pub other_names: &'static [&'static str],
    pub types: &'static [GatewayType],
    /// The form of the value, for help texts.
    pub value: &'static str,
    pub meaning: &'static str,
    pub(super) print: fn(&GatewayAttributes) -> String,
    pub(super) parse: fn(&mut GatewayAttributes, &str) -> Result<(), String>,
}

/// Each entry is `[PART.]FIELD [OTHER NAMES] (TYPES) "VALUE", parse, print, "Meaning.";`.
macro_rules! catalogue {
    ($($first:ident $(. $field:ident)? [$($other:literal)*] ($($kind:ident)*) $value:literal,
        $parse:expr, $print:expr, $meaning:literal;)*) => {
        &[$($crate::gateway::GatewayAttribute {
            name: *[stringify!($first) $(, stringify!($field))?].last().expect("it has a name"),
            other_names: &[$($other),*],
            types: &[$($crate::gateway::GatewayType::$kind),*],
            value: $value,
            meaning: $meaning,
            print: |all| $print(&all.$first $(.$field)?),
            parse: |all, text| $parse(text).map(|value| all.$first $(.$field)? = value),
        }),*]
    };
}
pub(super) use catalogue;

const CATALOGUE: &[GatewayAttribute] = catalogue! {
    description ["descr"] (Sender Receiver Multicast Route Amqp Tibrv) "TEXT",
        parse_description, plain, "What it is for.";
    url [] (Sender Route Amqp) "URL", parse_url, plain,
        "Whom it dials, as a client's URL with options but no user. A route without one waits.";
    user [] (Sender Route Amqp) "USER", parse_text, plain,
        "Whom it logs in as. With a password, the default is the name that the far end expects.";
    password [] (Sender Route Amqp) "PASSWORD", parse_secret, plain, "It is never shown.";
    heartbeat ["hbint"] (Sender Route Amqp Tibrv) "TIME", parse_heartbeat, print_millis,
        "The silence after which either end takes the other for dead.";
    short_retries ["shortrty"] (Sender Route Amqp Tibrv Multicast) "N", parse_count, plain,
        "How often it tries again at short_interval.";
    short_interval ["shorttmr"] (Sender Route Amqp Tibrv Multicast) "TIME",
        parse_interval, print_millis, "The pause before each of those.";
    long_retries ["longrty"] (Sender Route Amqp Tibrv Multicast) "N", parse_count, plain,
        "How often it then tries at long_interval, before it stops.";
    long_interval ["longtmr"] (Sender Route Amqp Tibrv Multicast) "TIME",
        parse_interval, print_millis, "The pause before each of those.";
    xmit_queue ["xmitq"] (Sender) "QUEUE", parse_queue, print_name,
        "The transmission queue that it empties.";
    window [] (Sender Route Amqp) "N", parse_window, plain,
        "The most messages that are sent and not yet confirmed.";
    compression [] (Sender Route) "true|false", parse_switch, plain,
        "Deflates what this end sends.";
    disconnect_interval ["discint"] (Sender) "TIME", parse_millis, print_millis,
        "It dials on demand, and hangs up once idle for this long; with 0 it stays connected.";
    partner_user [] (Receiver Route) "USER", parse_text, plain,
        "The user that the far end must be, and whose grants apply. The default is its own name.";
    client_channel [] (Receiver) "CHANNEL", parse_text, plain,
        "The only client channel that the far end may enter by, unmapped, so that its rules hold.";
    require_tls [] (Receiver Route) "true|false", parse_switch, plain,
        "Refuses a far end that dials without TLS.";
    dead_letters ["usedlq"] (Receiver Route) "true|false", parse_switch, plain,
        "Whether what cannot be delivered goes to the dead-letter queue, or holds up the rest.";
    message_retry [] (Receiver Route) "TIME", parse_millis, print_millis,
        "How long a full or disabled destination is waited for first.";
    zone_name [] (Route) "NAME", parse_zone, plain, "The zone that it is in.";
    zone_type [] (Route) "mhop|1hop", str::parse, plain,
        "With 1hop, a publication that came over it reaches no further server of that zone.";
    incoming_topic [] (Route) "TOPIC SELECTOR[; ...]", parse_filters, print_filters,
        "Of each topic or pattern, takes only the messages that match.";
    outgoing_topic [] (Route) "TOPIC SELECTOR[; ...]", parse_filters, print_filters,
        "Likewise for what it sends.";
    local_user [] (Amqp Tibrv) "USER", parse_text, plain,
        "Whose grants it has on this queue manager.";
};

fn parse_secret(text: &str) -> Result<String, String> {
    Ok(text.to_owned())
}

fn parse_url(text: &str) -> Result<String, String> {
    match text.contains('@') {
        true => Err("it has an @: give the user and the password as attributes".to_owned()),
        false => parse_text(text),
    }
}

fn parse_zone(text: &str) -> Result<String, String> {
    check_name(text.trim()).map(|()| text.trim().to_owned()).map_err(|why| why.cause)
}

fn parse_window(text: &str) -> Result<u32, String> {
    parse_from_one(text, MAX_WINDOW)
}

fn parse_heartbeat(text: &str) -> Result<u64, String> {
    let time = Some(parse_millis(text)?).filter(|it| (MIN_HEARTBEAT_MS..=86_400_000).contains(it));
    time.ok_or("expected 500ms to 1d".to_owned())
}

fn parse_interval(text: &str) -> Result<u64, String> {
    let time = Some(parse_millis(text)?).filter(|it| (10..=86_400_000).contains(it));
    time.ok_or("expected 10ms to 1d".to_owned())
}

fn parse_filters(text: &str) -> Result<Vec<TopicFilter>, String> {
    let mut is_quoted = false;
    let entries = text.split(|c| {
        is_quoted ^= c == '\'';
        c == ';' && !is_quoted
    });
    let filter = |entry: &str| {
        let (topic, selector) =
            entry.split_once(char::is_whitespace).ok_or("expected a topic, then a selector")?;
        Ok(TopicFilter {
            topic: TopicName::new(topic).map_err(|why| why.cause)?,
            selector: Selector::parse(selector.trim()).map_err(|why| why.to_string())?,
        })
    };
    entries.map(str::trim).filter(|entry| !entry.is_empty()).map(filter).collect()
}

fn print_filters(filters: &[TopicFilter]) -> String {
    let entries = filters.iter().map(|it| format!("{} {}", it.topic, it.selector.as_str()));
    entries.collect::<Vec<_>>().join("; ")
}

impl GatewayAttribute {
    pub fn all() -> impl Iterator<Item = &'static Self> + Clone {
        [CATALOGUE, super::multicast::CATALOGUE, super::transport::CATALOGUE].into_iter().flatten()
    }

    fn of(kind: GatewayType) -> impl Iterator<Item = &'static Self> + Clone {
        Self::all().filter(move |attribute| attribute.types.contains(&kind))
    }

    fn find(kind: GatewayType, name: &str) -> Option<&'static Self> {
        let name = name.trim().to_ascii_lowercase().replace('-', "_");
        Self::of(kind).find(|it| it.name == name || it.other_names.contains(&&*name))
    }
}

/// Whether this attribute's name is one of those of the type.
pub fn is_type(name: &str) -> bool {
    ["type", "chltype"].iter().any(|it| name.trim().eq_ignore_ascii_case(it))
}

impl GatewayAttributes {
    /// Every attribute at its default.
    pub fn new(kind: GatewayType) -> Self {
        Self {
            kind,
            description: String::new(),
            url: String::new(),
            user: String::new(),
            password: String::new(),
            heartbeat: 5000,
            short_retries: 120,
            short_interval: 500,
            long_retries: 999_999_999,
            long_interval: 10_000,
            xmit_queue: None,
            window: MAX_WINDOW as u32,
            compression: false,
            disconnect_interval: 0,
            partner_user: String::new(),
            client_channel: String::new(),
            require_tls: false,
            dead_letters: true,
            message_retry: 10_000,
            zone_name: "default_mhop_zone".to_owned(),
            zone_type: ZoneType::MultiHop,
            incoming_topic: Vec::new(),
            outgoing_topic: Vec::new(),
            local_user: ADMINISTRATOR.to_owned(),
            multicast: MulticastAttributes::default(),
            transport: TransportAttributes::default(),
        }
    }

    /// The type that these settings give, under any of its names.
    pub fn type_in(settings: &Settings) -> Option<&str> {
        settings.iter().find(|(name, _)| is_type(name)).map(|(_, value)| value.trim())
    }

    /// What a definition's own settings come to with `changes` applied, and those settings, each
    /// under its first name. An error never repeats a value, which may be a password.
    pub fn amend(
        (family, object): (Family, &str),
        own: &Settings,
        changes: &Settings,
    ) -> Result<(Self, Settings), Refusal> {
        let refuse = |cause: String| {
            Refusal::new(ReasonCode::OPTIONS_ERROR, object, cause)
                .with_remedy(format!("See the attributes with `baton {family} create --help`."))
        };
        let kind =
            type_of(family, Self::type_in(changes).or(Self::type_in(own))).map_err(refuse)?;
        if Self::type_in(own).is_some_and(|before| before != kind.to_string()) {
            return Err(refuse(format!("a {family}'s type cannot change"))
                .with_remedy("Delete it, and create it again."));
        }
        let (mut attributes, mut amended) = (Self::new(kind), Settings::new());
        for (given, value) in own.iter().chain(changes).filter(|(name, _)| !is_type(name)) {
            let attribute = GatewayAttribute::find(kind, given).ok_or_else(|| {
                let refusal = refuse(format!("type={kind} has no attribute `{given:.64}`"));
                match closest(given, GatewayAttribute::of(kind).map(|it| it.name)) {
                    Some(meant) => refusal.with_remedy(format!("Did you mean `{meant}`?")),
                    None => refusal,
                }
            })?;
            let name = attribute.name;
            if value.trim() == INHERIT && ![PASSWORD, "description"].contains(&name) {
                amended.remove(name);
            } else if value.len() > MAX_VALUE_BYTES {
                return Err(refuse(format!("{name}: expected at most {MAX_VALUE_BYTES} bytes")));
            } else {
                let mut alone = Self::new(kind);
                (attribute.parse)(&mut alone, value)
                    .map_err(|it| refuse(format!("{name}: {it}")))?;
                amended.insert(name.to_owned(), (attribute.print)(&alone));
            }
        }
        for attribute in GatewayAttribute::of(kind) {
            if let Some(value) = amended.get(attribute.name) {
                (attribute.parse)(&mut attributes, value).map_err(refuse)?;
            }
        }
        amended.insert("type".to_owned(), kind.to_string());
        attributes.contradiction().map_or(Ok((attributes, amended)), |it| Err(refuse(it.into())))
    }

    fn contradiction(&self) -> Option<&'static str> {
        match self.kind {
            GatewayType::Sender if self.xmit_queue.is_none() => {
                Some("a sender needs an xmit_queue")
            }
            GatewayType::Sender | GatewayType::Amqp if self.url.is_empty() => {
                Some("it needs a url, such as amqp://HOST:5672")
            }
            GatewayType::Multicast => self.multicast.contradiction(),
            _ => None,
        }
    }

    /// Every value that a gateway of its type has, without the password.
    pub fn shown(&self) -> Settings {
        let show = |it: &GatewayAttribute| match (it.print)(self) {
            secret if it.name == PASSWORD && !secret.is_empty() => "***".to_owned(),
            value => value,
        };
        GatewayAttribute::of(self.kind).map(|it| (it.name.to_owned(), show(it))).collect()
    }
}

fn type_of(family: Family, given: Option<&str>) -> Result<GatewayType, String> {
    let closed = |what| Err(format!("{what} has no public protocol, so it is not supported"));
    match (given.map(str::to_ascii_lowercase).as_deref(), family) {
        (None, Family::Route) => return Ok(GatewayType::Route),
        (Some("tibrvcm"), _) => return closed("type=tibrvcm: Rendezvous certified messaging"),
        (Some("tibss"), _) => return closed("type=tibss: SmartSockets"),
        (Some("tibftl"), _) => return closed("type=tibftl: FTL"),
        _ => {}
    }
    let kind = given.and_then(|it| it.parse::<GatewayType>().ok());
    kind.filter(|kind| kind.family() == family).ok_or_else(|| {
        let types = match family {
            Family::Channel => "client, sender, receiver or multicast",
            Family::Route => "route",
            Family::Transport => "amqp or tibrv",
        };
        format!("type: expected {types}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn define(family: Family, text: &str) -> Result<(GatewayAttributes, Settings), Refusal> {
        let pairs = text.split('|').map(|pair| pair.split_once('=').unwrap());
        let changes = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        GatewayAttributes::amend((family, "G"), &Settings::new(), &changes)
    }

    #[test]
    fn what_is_stored_reads_back_the_same_and_no_password_is_shown() {
        let text = "password=secret|HBINT=2|outgoing_topic=a.> x = ';'; b y > 1|zone_type=1hop";
        let (route, own) = define(Family::Route, text).unwrap();
        assert_eq!((route.heartbeat, route.outgoing_topic.len()), (2000, 2));
        assert!(!format!("{:?}", route.shown()).contains("secret"));
        let again = GatewayAttributes::amend((Family::Route, "G"), &own, &Settings::new());
        assert_eq!(again, Ok((route, own)));
    }

    #[test]
    fn mistakes_name_their_cause_but_no_value() {
        for (family, text, cause) in [
            (Family::Channel, "CHLTYPE=SDR|url=amqp://h", "needs an xmit_queue"),
            (Family::Channel, "type=receiver|url=amqp://h", "no attribute `url`"),
            (Family::Channel, "type=route", "expected client, sender"),
            (Family::Route, "url=amqp://me:secret@h", "as attributes"),
            (Family::Route, "pasword=secret", "no attribute `pasword`"),
            (Family::Route, "incoming_topic=a", "then a selector"),
            (Family::Transport, "type=tibrvcm", "certified messaging"),
            (Family::Transport, "type=tibss", "SmartSockets"),
        ] {
            let refusal = define(family, text).unwrap_err().to_string();
            assert!(refusal.contains(cause) && !refusal.contains("secret"), "{refusal}");
        }
    }
}
