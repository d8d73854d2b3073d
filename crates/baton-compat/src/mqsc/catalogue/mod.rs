//! The kinds of object that MQSC defines, with their attributes and IBM's defaults.

pub mod attribute;
mod channels;
mod manager;
mod others;
mod queues;
pub mod records;

use attribute::Attribute;
use baton_model::attribute::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Noun {
    Manager,
    Queue,
    Channel,
    Topic,
    Sub,
    Listener,
    Service,
    Process,
    Namelist,
    Authinfo,
    Comminfo,
}

/// What all objects of one noun share. They also share a set of names.
pub struct Class {
    pub keyword: &'static str,
    /// Tells its kinds apart, if it has several.
    pub type_keyword: &'static str,
    pub attributes: &'static [Attribute],
    /// As messages call it.
    pub called: &'static str,
    /// The AMQ numbers for created, changed and deleted.
    pub numbers: [u16; 3],
    pub displayed: &'static str,
    pub longest_name: usize,
}

impl Noun {
    /// Each comes after those that it may need.
    pub const ALL: [Self; 11] = [
        Self::Manager,
        Self::Authinfo,
        Self::Topic,
        Self::Queue,
        Self::Namelist,
        Self::Process,
        Self::Channel,
        Self::Listener,
        Self::Service,
        Self::Comminfo,
        Self::Sub,
    ];

    #[rustfmt::skip]
    pub fn class(self) -> Class {
        let class = |keyword, type_keyword, attributes, called, numbers, displayed, longest_name| {
            Class { keyword, type_keyword, attributes, called, numbers, displayed, longest_name }
        };
        match self {
            Self::Manager => class("QMGR", "", manager::ALL, "queue manager", [0, 8005, 0],
                "AMQ8408I: Display Queue Manager details.", 48),
            Self::Queue => class("QUEUE", "TYPE", queues::ALL, "queue", [8006, 8008, 8007],
                "AMQ8409I: Display Queue details.", 48),
            Self::Channel => class("CHANNEL", "CHLTYPE", channels::ALL, "channel", [8014, 8016, 8015],
                "AMQ8414I: Display Channel details.", 20),
            Self::Topic => class("TOPIC", "", others::TOPIC, "topic", [8690, 8691, 8692],
                "AMQ8633I: Display topic details.", 48),
            Self::Sub => class("SUB", "", others::SUB, "subscription", [8094, 8098, 8095],
                "AMQ8096I: IBM MQ subscription inquired.", 10240),
            Self::Listener => class("LISTENER", "TRPTYPE", others::LISTENER, "listener", [8626, 8623, 8628],
                "AMQ8630I: Display listener information details.", 48),
            Self::Service => class("SERVICE", "", others::SERVICE, "service", [8625, 8624, 8627],
                "AMQ8629I: Display service information details.", 48),
            Self::Process => class("PROCESS", "", others::PROCESS, "process", [8010, 8012, 8011],
                "AMQ8407I: Display Process details.", 48),
            Self::Namelist => class("NAMELIST", "", others::NAMELIST, "namelist", [8552, 8551, 8553],
                "AMQ8550I: Display namelist details.", 48),
            Self::Authinfo => class("AUTHINFO", "AUTHTYPE", others::AUTHINFO,
                "authentication information object", [8563, 8567, 8564],
                "AMQ8566I: Display authentication information details.", 48),
            Self::Comminfo => class("COMMINFO", "", others::COMMINFO, "comminfo", [8858, 8860, 8859],
                "AMQ8861I: Display comminfo details.", 48),
        }
    }

    /// The noun that a command's object keyword is about.
    pub fn of(object: &str) -> Option<Self> {
        let queue = Self::Queue.kind(object).map(|kind| kind.noun);
        queue.or_else(|| Self::ALL.into_iter().find(|noun| noun.class().keyword == object))
    }

    pub fn kinds(self) -> impl Iterator<Item = &'static Kind> {
        KINDS.iter().filter(move |kind| kind.noun == self)
    }

    pub fn kind(self, subtype: &str) -> Option<&'static Kind> {
        self.kinds().find(|kind| kind.subtype == subtype)
    }

    /// For a subtype that the code itself names.
    pub fn the(self, subtype: &str) -> &'static Kind {
        self.kind(subtype).expect("it is in the catalogue")
    }

    /// The kind of an object that a new queue manager of IBM's has, and so this one seems to.
    pub fn built_in(self, name: &str) -> Option<&'static Kind> {
        self.kinds().find(|kind| kind.built_in.contains(&name))
    }
}

#[derive(Debug, PartialEq)]
pub struct Kind {
    pub noun: Noun,
    /// Empty if its noun has no other.
    pub subtype: &'static str,
    letter: char,
    /// The first supplies defaults.
    pub built_in: &'static [&'static str],
    /// Where its defaults are not those of its noun.
    presets: &'static [(&'static str, &'static str)],
}

const fn kind(
    noun: Noun,
    subtype: &'static str,
    letter: char,
    built_in: &'static [&'static str],
) -> Kind {
    Kind { noun, subtype, letter, built_in, presets: &[] }
}

pub const BASE_TOPIC: &str = "SYSTEM.BASE.TOPIC";

#[rustfmt::skip]
static KINDS: &[Kind] = &[
    kind(Noun::Manager, "", ' ', &[]),
    kind(Noun::Queue, "QLOCAL", 'L', &["SYSTEM.DEFAULT.LOCAL.QUEUE"]),
    kind(Noun::Queue, "QALIAS", 'A', &["SYSTEM.DEFAULT.ALIAS.QUEUE"]),
    kind(Noun::Queue, "QREMOTE", 'R', &["SYSTEM.DEFAULT.REMOTE.QUEUE"]),
    kind(Noun::Queue, "QMODEL", 'M', &["SYSTEM.DEFAULT.MODEL.QUEUE"]),
    kind(Noun::Channel, "SDR", 'S', &["SYSTEM.DEF.SENDER"]),
    kind(Noun::Channel, "SVR", 'V', &["SYSTEM.DEF.SERVER"]),
    kind(Noun::Channel, "RCVR", 'R', &["SYSTEM.DEF.RECEIVER", "SYSTEM.AUTO.RECEIVER"]),
    kind(Noun::Channel, "RQSTR", 'Q', &["SYSTEM.DEF.REQUESTER"]),
    kind(Noun::Channel, "SVRCONN", 'N', &["SYSTEM.DEF.SVRCONN", "SYSTEM.AUTO.SVRCONN"])
        .with(&[("DISCINT", "0")]),
    kind(Noun::Channel, "CLNTCONN", 'C', &["SYSTEM.DEF.CLNTCONN"]),
    kind(Noun::Channel, "CLUSSDR", 'U', &["SYSTEM.DEF.CLUSSDR"]).with(&[("MCATYPE", "THREAD")]),
    kind(Noun::Channel, "CLUSRCVR", 'X', &["SYSTEM.DEF.CLUSRCVR"]).with(&[("MCATYPE", "THREAD")]),
    kind(Noun::Channel, "AMQP", 'A', &["SYSTEM.DEF.AMQP"]),
    kind(Noun::Channel, "MQTT", 'T', &[]).with(&[("PORT", "1883")]),
    kind(Noun::Topic, "", ' ', &["SYSTEM.DEFAULT.TOPIC", BASE_TOPIC]),
    kind(Noun::Sub, "", ' ', &["SYSTEM.DEFAULT.SUB"]),
    kind(Noun::Listener, "TCP", 'T', &["SYSTEM.DEFAULT.LISTENER.TCP"]),
    kind(Noun::Listener, "LU62", 'L', &[]),
    kind(Noun::Listener, "NETBIOS", 'N', &[]),
    kind(Noun::Listener, "SPX", 'S', &[]),
    kind(Noun::Service, "", ' ', &["SYSTEM.DEFAULT.SERVICE"]),
    kind(Noun::Process, "", ' ', &["SYSTEM.DEFAULT.PROCESS"]),
    kind(Noun::Namelist, "", ' ', &["SYSTEM.DEFAULT.NAMELIST"]),
    kind(Noun::Authinfo, "IDPWOS", 'O', &["SYSTEM.DEFAULT.AUTHINFO.IDPWOS"])
        .with(&[("CHCKCLNT", "REQDADM")]),
    kind(Noun::Authinfo, "IDPWLDAP", 'L', &["SYSTEM.DEFAULT.AUTHINFO.IDPWLDAP"])
        .with(&[("ADOPTCTX", "YES")]),
    kind(Noun::Authinfo, "CRLLDAP", 'C', &["SYSTEM.DEFAULT.AUTHINFO.CRLLDAP"]),
    kind(Noun::Authinfo, "OCSP", 'P', &["SYSTEM.DEFAULT.AUTHINFO.OCSP"]),
    kind(Noun::Comminfo, "", ' ', &["SYSTEM.DEFAULT.COMMINFO.MULTICAST"]),
];

impl Kind {
    const fn with(self, presets: &'static [(&'static str, &'static str)]) -> Self {
        Self { presets, ..self }
    }

    /// What DEFINE calls it.
    pub fn object(&self) -> &'static str {
        if self.noun == Noun::Queue { self.subtype } else { self.noun.class().keyword }
    }

    /// The parameter that DEFINE and ALTER need beside that.
    pub fn type_parameter(&self) -> Option<(&'static str, &'static str)> {
        let is_needed = self.noun != Noun::Queue && !self.subtype.is_empty();
        is_needed.then(|| (self.noun.class().type_keyword, self.subtype))
    }

    pub fn attributes(&self) -> impl Iterator<Item = &'static Attribute> + use<> {
        let (letter, all) = (self.letter, self.noun.class().attributes);
        all.iter().filter(move |it| it.holders.is_empty() || it.holders.contains(letter))
    }

    pub fn default_of(&self, attribute: &Attribute) -> &'static str {
        let preset = self.presets.iter().find(|(keyword, _)| *keyword == attribute.keyword);
        preset.map_or(attribute.default, |(_, value)| *value)
    }

    /// Every value: IBM's defaults under those that were kept.
    pub fn values(&self, kept: &Settings) -> Settings {
        let value = |it: &Attribute| {
            kept.get(it.keyword).cloned().unwrap_or_else(|| self.default_of(it).to_owned())
        };
        let all = self.attributes().filter(|it| it.is_kept());
        all.map(|it| (it.keyword.to_owned(), value(it))).collect()
    }

    /// Why objects of this kind are only kept, if so.
    pub fn lack(&self) -> Option<&'static str> {
        Some(match (self.noun, self.subtype) {
            (Noun::Channel, "CLUSSDR" | "CLUSRCVR") => {
                "Cluster channels are only kept: join queue managers by senders and receivers"
            }
            (Noun::Channel, "CLNTCONN") => {
                "CLNTCONN channels are only kept: give clients a URL or a JSON CCDT"
            }
            (Noun::Channel, "AMQP") => "AMQP channels are only kept: every listener speaks AMQP",
            (Noun::Channel, "MQTT") => "MQTT channels are only kept",
            (Noun::Listener, "LU62" | "NETBIOS" | "SPX") => "Only TCP listeners can be started",
            (Noun::Namelist, _) => "Namelists are only kept",
            (Noun::Comminfo, _) => "COMMINFO objects are only kept: use a multicast channel",
            (Noun::Authinfo, "CRLLDAP" | "OCSP") => {
                "CRLLDAP and OCSP objects are only kept: set tls.revoked in baton.toml"
            }
            _ => return None,
        })
    }
}
