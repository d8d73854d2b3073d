//! All definitions as MQSC, with comments for what it cannot express.

use std::collections::BTreeSet;
use std::fmt;

use baton_model::Refusal;
use baton_model::access::{DEFAULT_CHANNEL, Grant};
use baton_model::admin::{AdminReply, AdminRequest, EntryKind};
use baton_model::attribute::{ManagerAttributes, Settings};
use baton_model::gateway::{Family, GatewayState};
use baton_model::refusal::Printable;
use baton_model::wire::UNDELIVERED_QUEUE;

use super::answer::Outcome;
use super::catalogue::Noun;
use super::grammar::{EXTENDED, GUARDED};
use super::interpreter::Interpreter;
use super::objects::channels::{Role, is_of_mqsc, role};
use super::objects::senders::is_held;
use super::objects::{Object, queues, topics};
use super::security::{native_rules, without_binding};
use super::statement::{check_name, value};
use super::words::quote;
use crate::{Manager, ask};

/// The native attributes that MQSC has a word for.
const EXPRESSED: [(Noun, &str); 4] = [
    (
        Noun::Manager,
        "authority_events channel_events dead_letter_queue default_xmit_queue max_length max_links \
                   max_unit_messages performance_events trigger_interval",
    ),
    (
        Noun::Queue,
        "type backout_queue backout_threshold definition_type description fifo get \
                   depth_high depth_high_event depth_low depth_low_event full_event \
                   initiation_queue max_depth max_length process put remote_manager remote_name share \
                   target trigger trigger_data trigger_depth trigger_priority trigger_type usage xmit_queue",
    ),
    (Noun::Topic, "description put"),
    (
        Noun::Channel,
        "type compression dead_letters description disconnect_interval heartbeat \
                     long_interval long_retries max_connections message_retry partner_user require_tls \
                     short_interval short_retries url user xmit_queue",
    ),
];

/// The line of an export that heads the comments about what it lacks.
pub const INEXPRESSIBLE: &str = "* MQSC cannot express these, which --format json has:";

/// One command of an export.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exported {
    /// QMGR, QUEUE, CHANNEL, AUTHREC and so on.
    pub object: &'static str,
    /// The object's name, or the record's profile.
    pub name: String,
    /// Such as `DEFINE QLOCAL('A')`.
    pub head: String,
    pub parameters: Vec<String>,
}

/// A parameter to a line, without a final newline.
impl fmt::Display for Exported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.head)?;
        self.parameters.iter().try_for_each(|it| write!(f, " +\n   {it}"))
    }
}

/// A script that changes nothing when it is run on the same queue manager.
pub fn export(manager: &mut dyn Manager) -> Result<String, Refusal> {
    let mut interpreter = Interpreter::new(manager);
    let mut script = || -> Outcome<String> {
        let name = interpreter.name()?;
        let mut lines =
            vec![format!("* The definitions of {}. Passwords are left out.", Printable(&name))];
        let (objects, commands) = interpreter.commands(true)?;
        lines.extend(commands.iter().map(ToString::to_string));
        let rest = interpreter.inexpressible(&objects)?;
        lines.extend((!rest.is_empty()).then(|| INEXPRESSIBLE.to_owned()));
        lines.extend(rest.iter().map(|it| format!("*   {}", Printable(it))));
        Ok(lines.join("\n") + "\n")
    };
    script().map_err(|fault| fault.refusal)
}

/// The commands alone. Unless `all_attributes`, they leave out IBM's defaults.
pub fn export_commands(
    manager: &mut dyn Manager,
    all_attributes: bool,
) -> Result<Vec<Exported>, Refusal> {
    Interpreter::new(manager).commands(all_attributes).map(|it| it.1).map_err(|fault| fault.refusal)
}

/// `template` has the values that DEFINE would start from.
fn definition(object: &Object, template: &Settings, all_attributes: bool) -> Exported {
    let (kind, name) = (object.kind, &object.name);
    let mut parameters =
        Vec::from_iter(kind.type_parameter().map(|it| format!("{}({})", it.0, it.1)));
    let is_manager = kind.noun == Noun::Manager;
    let mut is_extended =
        topics::is_native(object) || (!is_manager && check_name(kind, name).is_err());
    for attribute in kind.attributes().filter(|it| it.is_kept()) {
        let value = object.get(attribute.keyword);
        // ALTER leaves as it is whatever it does not give.
        let is_needed = (all_attributes || is_manager) && !attribute.is_rare;
        let inherited = template.get(attribute.keyword).filter(|_| !attribute.is_rare);
        if is_needed
            || value != kind.default_of(attribute)
            || inherited.is_some_and(|it| it != value)
        {
            is_extended |= attribute.check_size(value).is_err();
            parameters.push(attribute.written(value));
        }
    }
    parameters.extend(is_extended.then(|| EXTENDED.to_owned()));
    parameters.push(if is_manager { "FORCE" } else { "REPLACE" }.to_owned());
    let head = match is_manager {
        true => "ALTER QMGR".to_owned(),
        false => format!("DEFINE {}({})", kind.object(), quote(name)),
    };
    Exported { object: kind.noun.class().keyword, name: name.clone(), head, parameters }
}

fn is_exported(object: &Object) -> bool {
    let is_untouched_default = object.kind.noun == Noun::Channel
        && object.name == DEFAULT_CHANNEL
        && !is_of_mqsc(object)
        && object.values == object.kind.values(&Settings::new());
    object.is_stored
        && !is_untouched_default
        && !object.is_of_application()
        && object.name == super::words::plain(&object.name)
        // A dynamic queue comes and goes by itself.
        && value(&object.status, "DEFTYPE") != "PERMDYN"
}

/// Those of an object's own native attributes that MQSC has no word for.
fn beyond(noun: Noun, name: &str, attributes: &Settings) -> Option<String> {
    let expressed = EXPRESSED.iter().find(|it| it.0 == noun).map_or("", |it| it.1);
    let is_beyond = |(name, given): &(&String, &String)| match (name.as_str(), given.as_str()) {
        ("map_anonymous", "false") => false,
        ("max_bytes", "1") if value(attributes, "max_depth") == "1" => false,
        ("url", url) => url.contains('?'),
        (name, _) => !expressed.split_whitespace().any(|it| it == name),
    };
    let rest: Vec<_> =
        attributes.iter().filter(is_beyond).map(|it| format!("{}={}", it.0, it.1)).collect();
    let called = noun.class().called;
    (!rest.is_empty()).then(|| format!("{called} {name}: {}", rest.join(" ")))
}

impl Interpreter<'_> {
    fn commands(&mut self, all_attributes: bool) -> Outcome<(Vec<Object>, Vec<Exported>)> {
        let mut objects = Vec::new();
        for noun in Noun::ALL {
            objects.extend(self.list(noun, "*")?.into_iter().filter(is_exported));
        }
        let mut commands = Vec::new();
        for object in &objects {
            let mut command = definition(object, &self.template(object.kind)?, all_attributes);
            if self.is_guarded(object)? {
                command.parameters.insert(command.parameters.len() - 1, GUARDED.to_owned());
            }
            commands.push(command);
        }
        commands.extend(self.export_channel_records()?);
        commands.extend(self.export_authorities()?);
        for channel in objects.iter().filter(|it| it.kind.noun == Noun::Channel) {
            let is_stopped = match role(channel) {
                Role::OnlyKept => false,
                Role::Client => {
                    self.client_status(&channel.name)?.is_some_and(|it| it.channel.stopped)
                }
                _ => self.gateway_status(&channel.name)?.is_some_and(|it| {
                    it.state == GatewayState::Stopped && !is_held(&channel.kept, &it)
                }),
            };
            commands.extend(is_stopped.then(|| Exported {
                object: "CHANNEL",
                name: channel.name.clone(),
                head: format!("STOP CHANNEL({})", quote(&channel.name)),
                parameters: vec!["IGNSTATE(YES)".to_owned()],
            }));
        }
        Ok((objects, commands))
    }

    fn inexpressible(&mut self, objects: &[Object]) -> Outcome<Vec<String>> {
        use AdminRequest::*;
        let all = ask!(self.manager, Definitions, AdminReply::Definitions(it) => it.commands)?;
        let (holders, extras) = (self.derived_grants()?, self.extras(EntryKind::ChannelExtras)?);
        let of = |noun| objects.iter().filter(move |it| it.kind.noun == noun);
        let streams = of(Noun::Queue)
            .filter_map(|it| Some((queues::end(&it.name), queues::end(queues::stream_of(it)?))));
        let bridges: BTreeSet<_> =
            streams.chain(of(Noun::Sub).filter_map(Object::bridge)).collect();
        let is_sub = |name: &str| of(Noun::Sub).any(|it| it.name == name);
        let (usual, none) = (ManagerAttributes::default().settings(), Settings::new());
        let line = |command: &AdminRequest| match command {
            ManagerAlter { attributes } => {
                let mut changed = attributes.clone();
                changed.retain(|name, it| usual.get(name) != Some(it));
                beyond(Noun::Manager, "itself", &changed)
            }
            QueueCreate { name, attributes } if queues::is_object(name) => {
                beyond(Noun::Queue, name, attributes)
            }
            QueueCreate { name, attributes } if name == UNDELIVERED_QUEUE => {
                let mut set = attributes.keys().filter(|it| *it != "description");
                set.next().and_then(|_| serde_json::to_string(command).ok())
            }
            StoreCreate { name, .. } if name.starts_with('$') => None,
            TopicCreate { name, attributes } if !name.starts_with('$') => {
                beyond(Noun::Topic, name, attributes)
            }
            ChannelCreate { name, attributes } => beyond(Noun::Channel, name, attributes),
            GatewayCreate { family: Family::Channel, name, attributes }
                if value(attributes, "type") != "multicast" =>
            {
                let native = without_binding(attributes, extras.get(name).unwrap_or(&none));
                beyond(Noun::Channel, name, &native)
            }
            ChannelStop { .. } | GatewayStop { family: Family::Channel, .. } => None,
            ChannelRulesSet { name, rules } => {
                let native = native_rules(rules, extras.get(name).unwrap_or(&none));
                let said = Vec::from_iter(native.iter().map(ToString::to_string)).join("; ");
                (!said.is_empty()).then(|| format!("channel {name}: {said}"))
            }
            BridgeCreate { source, target, .. }
                if bridges.contains(&(source.clone(), target.clone())) =>
            {
                None
            }
            SubscriptionCreate { name, client_id: None, .. } if is_sub(name) => None,
            AdminRequest::Grant { grant } => {
                let derived = holders.get(&grant.to).and_then(|it| it.derived.get(&grant.on));
                let rights = grant.rights.without(derived.copied().unwrap_or_default());
                (!rights.is_empty()).then(|| self::Grant { rights, ..grant.clone() }.command())
            }
            EntryPut { entry }
                if !matches!(entry.kind, EntryKind::Factory | EntryKind::JndiName) =>
            {
                None
            }
            other => serde_json::to_string(other).ok(),
        };
        Ok(all.iter().filter_map(line).collect())
    }
}
