//! The one catalogue of the attributes of queues and topics.

use super::values::*;
use super::{QueueAttributes, QueueType};
use crate::units::{parse_size, parse_switch};

/// One attribute: its names, its meaning, and how its value reads and prints.
pub struct Attribute {
    pub name: &'static str,
    pub mqsc_name: Option<&'static str>,
    pub ems_name: Option<&'static str>,
    /// The form of the value, for help texts.
    pub value: &'static str,
    pub meaning: &'static str,
    pub on_topics: bool,
    pub(super) holders: Holders,
    pub(super) inheritance: Inheritance,
    pub(super) print: fn(&QueueAttributes) -> String,
    pub(super) parse: fn(&mut QueueAttributes, &str) -> Result<(), String>,
    pub(super) rank: fn(&QueueAttributes) -> u64,
}

/// The types of queue that have an attribute.
#[derive(Clone, Copy)]
pub(super) enum Holders {
    All,
    LocalAndModel,
    /// A routed queue is remote, and holds the messages that its consumers have asked for.
    AllButAlias,
    Only(QueueType),
    None,
}

/// Which value a destination takes when several wildcard entries give one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Inheritance {
    Never,
    Least,
    Most,
    /// On if any entry has it on, whatever the destination itself says.
    Accumulates,
}

macro_rules! attribute {
    ($field:ident $value:literal, $parse:expr, $print:expr, $inheritance:ident, $meaning:literal) => {
        Attribute {
            name: stringify!($field),
            mqsc_name: None,
            ems_name: None,
            value: $value,
            meaning: $meaning,
            on_topics: false,
            holders: Holders::LocalAndModel,
            inheritance: Inheritance::$inheritance,
            print: |attributes| $print(&attributes.$field),
            parse: |attributes, text| $parse(text).map(|value| attributes.$field = value),
            rank: |attributes| attributes.$field.rank(),
        }
    };
}

/// Every attribute.
#[rustfmt::skip]
pub const CATALOGUE: &[Attribute] = &[
    Attribute { name: "type", ..attribute!(kind "local|alias|remote|model", str::parse, plain, Never,
        "An alias is another name for its target; a remote queue is on another queue manager; opening a model makes a new queue like it.")
        .of(Holders::All) },
    attribute!(description "TEXT", parse_description, plain, Never,
        "What it is for.").mqsc("DESCR").topics().of(Holders::All),
    attribute!(target "QUEUE|topic://TOPIC", parse_target, print_name, Never,
        "What an alias stands for.").mqsc("TARGET").of(Holders::Only(QueueType::Alias)),
    attribute!(definition_type "temporary|permanent", str::parse, plain, Never,
        "Whether a queue made from a model outlives the link that opened it.")
        .mqsc("DEFTYPE").of(Holders::Only(QueueType::Model)),
    attribute!(max_depth "N", parse_count, plain, Least,
        "The most messages it holds, uncommitted puts included; 0 is no limit.")
        .mqsc("MAXDEPTH").ems("maxmsgs").topics(),
    attribute!(max_bytes "SIZE", parse_size, plain, Least,
        "The most bytes it holds; 0 is no limit.").ems("maxbytes").topics(),
    attribute!(max_length "SIZE", parse_length, plain, Least,
        "The longest message body.").mqsc("MAXMSGL").topics(),
    attribute!(overflow_policy "default|discard_old|reject_incoming", str::parse, plain, Most,
        "What a put does at max_depth or max_bytes.").ems("overflowPolicy").topics(),
    attribute!(flow_control "SIZE", parse_flow_control, plain, Least,
        "Producers are made to wait while it holds this many bytes; 0 is never.")
        .ems("flowControl").topics(),
    attribute!(put "enabled|disabled", parse_switch, print_enabled, Least,
        "Whether puts are allowed.").mqsc("PUT").topics().of(Holders::All),
    attribute!(get "enabled|disabled", parse_switch, print_enabled, Least,
        "Whether gets and browsing are allowed.").mqsc("GET").of(Holders::All),
    attribute!(exclusive "true|false", parse_switch, plain, Accumulates,
        "The first consumer gets everything; the others stand by to take over.").ems("exclusive"),
    attribute!(prefetch "N|none", parse_prefetch, print_prefetch, Most,
        "The most unanswered deliveries for a consumer that asks for more; 0 leaves it to them.")
        .ems("prefetch").topics().of(Holders::AllButAlias),
    attribute!(expiration "TIME", parse_millis, print_millis, Least,
        "Replaces each message's time to live; 0 leaves it.").ems("expiration").topics(),
    attribute!(expiry_queue "QUEUE", parse_queue, print_name, Least,
        "Takes expired messages; without one they are counted and discarded."),
    attribute!(backout_threshold "N", parse_count, plain, Least,
        "A message backed out this often moves to the backout queue; 0 is never.")
        .mqsc("BOTHRESH").of(Holders::AllButAlias),
    attribute!(max_redelivery "N", parse_count, plain, Least,
        "The same, as EMS names it: the most deliveries in all.")
        .ems("maxRedelivery").of(Holders::AllButAlias),
    attribute!(backout_queue "QUEUE", parse_queue, print_name, Least,
        "Takes rejected messages and those at the threshold, in place of the dead-letter queue.")
        .mqsc("BOQNAME").of(Holders::AllButAlias),
    attribute!(redelivery_delay "TIME", parse_millis, print_millis, Least,
        "How long a failed message waits to be delivered again.").ems("redeliveryDelay"),
    attribute!(order "priority|strict|group", str::parse, plain, Most,
        "With strict, one consumer holds messages at a time; with group, one for each group."),
    attribute!(turn "N", parse_turn, plain, Least,
        "On an ordered queue, the most deliveries to a consumer before the turn passes."),
    attribute!(hold_timeout "TIME", parse_millis, print_millis, Least,
        "How long a turn's holder may answer nothing; 0 is for ever, or 30s once one came back."),
    attribute!(on_poison "halt|dead_letter", str::parse, plain, Least,
        "Whether a message at the threshold stops an ordered queue or steps aside."),
    attribute!(group_affinity "true|false", parse_switch, plain, Least,
        "On a queue that is not ordered, a message group stays with one consumer."),
    attribute!(dedup_window "TIME", parse_millis, print_millis, Most,
        "How long a BATON_DEDUP_ID is remembered; 0 is not at all.").topics(),
    attribute!(dedup_max_ids "N", parse_id_count, plain, Most,
        "The most such ids remembered; the oldest go first.").topics(),
    attribute!(sender_name "true|false", parse_switch, plain, Accumulates,
        "Messages carry their producer's user as JMS_TIBCO_SENDER, unless it opts out.")
        .ems("sender_name").topics(),
    attribute!(sender_name_enforced "true|false", parse_switch, plain, Accumulates,
        "The same, with no opting out.").ems("sender_name_enforced").topics(),
    attribute!(secure "true|false", parse_switch, plain, Accumulates,
        "If false, whoever may connect may use it without a grant.")
        .ems("secure").topics().of(Holders::All),
    attribute!(trace "off|basic|body", str::parse, plain, Most,
        "Logs each message's arrival, delivery and acknowledgement, and keeps its path for `baton trace`.").ems("trace").topics(),
    attribute!(token "true|false", parse_switch, plain, Never,
        "Holds tokens: its messages never expire or dead-letter."),
    attribute!(store "STORE", parse_store, plain, Least,
        "Keeps its persistent messages. Those that it already has move there.").ems("store").topics(),
    attribute!(usage "normal|xmit", str::parse, plain, Never,
        "A transmission queue holds messages for a sender channel.")
        .mqsc("USAGE").of(Holders::Only(QueueType::Local)),
    attribute!(remote_name "QUEUE", parse_queue, print_name, Never,
        "Its name on the other queue manager. Without one, it is an alias of that queue manager.")
        .mqsc("RNAME").of(Holders::Only(QueueType::Remote)),
    attribute!(remote_manager "NAME[,NAME...]", parse_names, print_names, Never,
        "The queue manager that has it. Several share its messages.")
        .mqsc("RQMNAME").of(Holders::Only(QueueType::Remote)),
    attribute!(xmit_queue "QUEUE", parse_queue, print_name, Never,
        "The transmission queue, if it is not the one that remote_manager leads to.")
        .mqsc("XMITQ").of(Holders::Only(QueueType::Remote)),
    attribute!(global "true|false", parse_switch, plain, Accumulates,
        "Routes carry its publications, or let other servers put and get.").ems("global").topics(),
    attribute!(import "TRANSPORT[,...]", parse_names, print_names, Never,
        "Takes messages from these transports.").ems("import").topics(),
    attribute!(export "TRANSPORT[,...]", parse_names, print_names, Least,
        "These transports take a queue's messages, or copies of a topic's.").ems("export").topics(),
    attribute!(channel "CHANNEL", parse_name, print_name, Least,
        "The multicast channel that a topic is sent on.").ems("channel").topics().of(Holders::None),
    attribute!(share "true|false", parse_switch, plain, Least,
        "If false, a second consumer is refused, as if the first had opened it exclusively."),
    attribute!(fifo "true|false", parse_switch, plain, Most,
        "Every message gets priority 4, so that it delivers by commit order alone."),
    attribute!(trigger "true|false", parse_switch, plain, Never,
        "Arriving messages put trigger messages on its initiation queue."),
    attribute!(trigger_type "first|every|depth|none", str::parse, plain, Never,
        "On its first message, on each, or at trigger_depth.").mqsc("TRIGTYPE"),
    attribute!(trigger_depth "N", parse_trigger_depth, plain, Never,
        "The depth that triggers, and then turns `trigger` off.").mqsc("TRIGDPTH"),
    attribute!(trigger_priority "0-9", parse_priority, plain, Never,
        "Messages of a lower priority do not count for triggers.").mqsc("TRIGMPRI"),
    attribute!(trigger_data "TEXT", parse_text, plain, Never,
        "Passed on in its trigger messages.").mqsc("TRIGDATA"),
    attribute!(initiation_queue "QUEUE", parse_queue, print_name, Never,
        "Takes its trigger messages.").mqsc("INITQ"),
    attribute!(process "PROCESS", parse_name, print_name, Never,
        "What a trigger monitor is to start.").mqsc("PROCESS"),
    attribute!(depth_high "PERCENT", parse_percent, plain, Least,
        "How full it is, of max_depth or max_bytes, when its depth counts as high.").mqsc("QDEPTHHI"),
    attribute!(depth_low "PERCENT", parse_percent, plain, Least,
        "The same for a low depth.").mqsc("QDEPTHLO"),
    attribute!(depth_high_event "enabled|disabled", parse_switch, print_enabled, Most,
        "Rising to depth_high puts an event message, which disables this until the depth is low.")
        .mqsc("QDPHIEV"),
    attribute!(depth_low_event "enabled|disabled", parse_switch, print_enabled, Most,
        "Falling to depth_low puts one, which disables this until it is high or full.").mqsc("QDPLOEV"),
    attribute!(full_event "enabled|disabled", parse_switch, print_enabled, Least,
        "A put refused with 2053 puts one, which disables this until the next of the others.")
        .mqsc("QDPMAXEV"),
];

impl Attribute {
    const fn mqsc(self, name: &'static str) -> Self {
        Self { mqsc_name: Some(name), ..self }
    }

    const fn ems(self, name: &'static str) -> Self {
        Self { ems_name: Some(name), ..self }
    }

    const fn topics(self) -> Self {
        Self { on_topics: true, ..self }
    }

    const fn of(self, holders: Holders) -> Self {
        Self { holders, ..self }
    }

    /// Finds an attribute by any of its names, in any letter case, with `-` for `_` if need be.
    pub fn find(name: &str) -> Option<&'static Self> {
        let name = name.trim().replace('-', "_");
        CATALOGUE.iter().find(|attribute| {
            [Some(attribute.name), attribute.mqsc_name, attribute.ems_name]
                .into_iter()
                .flatten()
                .any(|known| known.eq_ignore_ascii_case(&name))
        })
    }

    /// Whether queues of this type have it.
    pub fn applies_to(&self, kind: QueueType) -> bool {
        match self.holders {
            Holders::All => true,
            Holders::LocalAndModel => matches!(kind, QueueType::Local | QueueType::Model),
            Holders::AllButAlias => kind != QueueType::Alias,
            Holders::Only(holder) => kind == holder,
            Holders::None => false,
        }
    }

    /// This attribute's value, as text that [`amend`](super::amend) reads back.
    pub fn value_in(&self, attributes: &QueueAttributes) -> String {
        (self.print)(attributes)
    }
}
