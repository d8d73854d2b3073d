//! Trying admin commands where they can do no harm.

use baton_model::admin::{AdminReply, AdminRequest, Definitions};
use baton_model::attribute::StoreSpec;
use baton_model::load::Recovered;
use baton_model::{ReasonCode, Refusal, Timestamp};

use crate::branch::NO_CONNECTION;
use crate::{Config, Engine, LinkId, StoreRequest};

/// A queue manager with no disk, no clients and no messages. It stores, dials and runs nothing.
pub struct Rehearsal(Box<Engine>);

impl Rehearsal {
    /// A new queue manager.
    pub fn new(name: &str, now: Timestamp) -> Self {
        let manager = name.to_owned();
        Self::of(Definitions { manager, dev: false, replicated: false, commands: Vec::new() }, now)
    }

    /// A likeness of the one that gave these.
    pub fn of(definitions: Definitions, now: Timestamp) -> Self {
        let Definitions { manager, dev, replicated, commands } = definitions;
        let config = Config { name: manager, create_on_use: dev, replicated, ..Config::default() };
        let journal = Recovered::default();
        let specs = StoreSpec::all(&journal, 0).into_iter().flatten().filter(|_| !replicated);
        let named: Vec<_> = specs.map(|spec| (spec, Recovered::default())).collect();
        let engine = Engine::new(config, &journal, &named, now).expect("nothing is defined yet");
        let mut rehearsal = Self(Box::new(engine));
        for command in commands {
            // What can no longer be defined, such as a bridge to a queue that has gone, is left out.
            let _ = rehearsal.ensure(command);
        }
        rehearsal
    }

    pub fn ask(&mut self, request: AdminRequest) -> Result<AdminReply, Refusal> {
        use AdminRequest::*;
        let (engine, key) = (&mut *self.0, (NO_CONNECTION, LinkId(0)));
        let reply = match request {
            Stop { .. } | GatewayPing { .. } | EntryStart { .. } | EntryStop { .. } => {
                return Ok(AdminReply::Done);
            }
            AlertList | AlertAcknowledge { .. } | AlertSilence { .. } => {
                return Ok(AdminReply::Alerts(Default::default()));
            }
            LogLevel { level } => return Ok(AdminReply::LogLevel(level.unwrap_or_default())),
            Figures { latency } => {
                return Ok(AdminReply::Figures(Box::new(engine.figures(latency))));
            }
            MessagesDelete { queue, .. }
            | MessagesMove { queue, .. }
            | MessagesRetry { queue, .. } => {
                engine.find_queue(&queue)?;
                return Err(Refusal::new(
                    ReasonCode::NO_MSG_AVAILABLE,
                    queue,
                    "it has no messages",
                ));
            }
            QueueResume { name, .. } => {
                return Err(Refusal::new(ReasonCode::OPTIONS_ERROR, name, "nothing is halted"));
            }
            request => engine.begin(key, 0, request),
        };
        engine.outbox.seal();
        let output = std::mem::take(&mut engine.outbox.output.requests);
        for request in output {
            if let StoreRequest::Create(id, spec) = request {
                engine.store_created(id, Ok(()));
                return engine.show_store(&spec.name).map(|it| AdminReply::Store(it.into()));
            }
        }
        engine.forget_deleted_stores();
        Ok(reply?.unwrap_or(AdminReply::Done))
    }

    /// As `Apply` would carry it out, except that it may also make a store.
    pub fn ensure(&mut self, command: AdminRequest) -> Result<(), Refusal> {
        match &command {
            AdminRequest::StoreCreate { name, .. } if self.0.show_store(name).is_err() => {
                self.ask(command).map(drop)
            }
            _ if command.only_defines() => self.0.ensure(NO_CONNECTION, command),
            _ => self.ask(command).map(drop),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ESTATE: &str = r#"[
        {"command":"store_create","name":"fast","attributes":{"mode":"async"}},
        {"command":"gateway_create","family":"route","name":"B","attributes":{"password":"secret"}},
        {"command":"gateway_stop","family":"route","name":"B"},
        {"command":"queue_create","name":"Q","attributes":{"store":"fast","maxdepth":"7"}},
        {"command":"queue_create","name":"FAR@B"},
        {"command":"queue_create","name":"q.>"},
        {"command":"topic_create","name":"t.>","attributes":{"global":"true"}},
        {"command":"bridge_create","source":"topic:t.a","target":"queue:Q","selector":"a = 1"},
        {"command":"subscription_create","name":"s","client_id":"c","topic":"t.a","no_local":true},
        {"command":"user_create","name":"app"},
        {"command":"group_create","name":"apps","attributes":{"members":"app"}},
        {"command":"channel_create","name":"APPS","attributes":{"user":"app"}},
        {"command":"channel_stop","name":"APPS"},
        {"command":"entry_put","entry":{"kind":"queue_extras","name":"Q","attributes":{"A":"1"}}}
    ]"#;

    fn definitions(rehearsal: &mut Rehearsal) -> Definitions {
        match rehearsal.ask(AdminRequest::Definitions) {
            Ok(AdminReply::Definitions(definitions)) => definitions,
            other => panic!("{other:?}"),
        }
    }

    fn commands(json: &str) -> Vec<AdminRequest> {
        serde_json::from_str(json).unwrap()
    }

    fn estate() -> Rehearsal {
        let mut rehearsal = Rehearsal::new("A", 0);
        for command in commands(ESTATE) {
            rehearsal.ask(command).unwrap();
        }
        rehearsal
    }

    #[test]
    fn definitions_define_the_same_again_and_applying_them_changes_nothing() {
        let mut original = estate();
        let before = definitions(&mut original);
        let json = serde_json::to_string(&before).unwrap();
        for part in ["fast", "FAR", "q.>", "a = 1", "subscription_create", "apps", "queue_extras"] {
            assert!(json.contains(part), "{part}");
        }
        assert!(!json.contains("secret"));
        assert_eq!(definitions(&mut Rehearsal::of(before.clone(), 0)), before);
        original.ask(AdminRequest::Apply { commands: before.commands.clone() }).unwrap();
        assert_eq!(definitions(&mut original), before);
    }

    #[test]
    fn one_bad_command_undoes_an_apply() {
        let mut manager = estate();
        let before = definitions(&mut manager);
        for bad in [
            r#"{"command":"queue_create","name":"R","attributes":{"store":"none"}}"#,
            r#"{"command":"store_create","name":"new"}"#,
            r#"{"command":"queue_purge","name":"Q"}"#,
            r#"{"command":"user_alter","name":"app","attributes":{"password":"secret"}}"#,
            r#"{"command":"apply","commands":[]}"#,
        ] {
            let commands = commands(&format!(r#"[{{"command":"queue_create","name":"N"}},{bad}]"#));
            let refusal = manager.ask(AdminRequest::Apply { commands }).unwrap_err();
            assert!(refusal.cause.starts_with("command 2: "), "{refusal}");
            assert_eq!(definitions(&mut manager), before);
        }
    }

    #[test]
    fn what_only_a_dynamic_queue_would_refuse_undoes_an_apply_too() {
        let mut manager = estate();
        let ends = r#""source":"topic:t.b","target":"queue:q.d""#;
        let first = format!(
            r#"[{{"command":"bridge_create",{ends}}},{{"command":"bridge_delete",{ends}}}]"#
        );
        for command in commands(&first) {
            manager.ask(command).unwrap();
        }
        let before = definitions(&mut manager);
        let commands = commands(
            r#"[{"command":"queue_create","name":"N"},{"command":"queue_create","name":"q.d@B"}]"#,
        );
        let refusal = manager.ask(AdminRequest::Apply { commands }).unwrap_err();
        assert!(refusal.cause.ends_with("nothing was changed"), "{refusal}");
        assert_eq!(definitions(&mut manager), before);
    }

    #[test]
    fn an_apply_is_one_record() {
        let mut manager = Rehearsal::new("A", 0);
        let records = |it: &Rehearsal| it.0.outbox.output.stores[0].records.len();
        manager.ask(AdminRequest::Status).unwrap();
        let before = records(&manager);
        let queue = |n| AdminRequest::QueueCreate { name: format!("Q{n}"), attributes: [].into() };
        let mut commands = commands(ESTATE).split_off(4);
        commands.retain(|it| {
            !format!("{it:?}").contains("\"Q\"") && !format!("{it:?}").contains("queue:Q")
        });
        commands.extend((0..10_000).map(queue));
        manager.ask(AdminRequest::Apply { commands }).unwrap();
        assert_eq!(records(&manager), before + 1);
    }

    #[test]
    fn it_answers_a_check_of_rights() {
        let check = r#"[{"command":"auth_check","user":"app","right":"connect","on":"manager"}]"#;
        let reply = estate().ask(commands(check).remove(0));
        assert!(matches!(reply, Ok(AdminReply::Decision(_))), "{reply:?}");
    }

    #[test]
    fn it_has_figures_but_no_messages_or_alerts() {
        let mut manager = estate();
        let mut ask = |json: &str| manager.ask(serde_json::from_str(json).unwrap());
        let figures = ask(r#"{"command":"figures"}"#);
        assert!(matches!(figures, Ok(AdminReply::Figures(it)) if it.gateways.len() == 1));
        assert_eq!(ask(r#"{"command":"alert_list"}"#), Ok(AdminReply::Alerts(Default::default())));
        let deletion = ask(r#"{"command":"messages_delete","queue":"Q","positions":["4.0"]}"#);
        assert_eq!(deletion.unwrap_err().code, ReasonCode::NO_MSG_AVAILABLE);
    }

    #[test]
    fn extras_go_with_their_object() {
        let mut manager = estate();
        let deletions = r#"[{"command":"bridge_delete","source":"topic:t.a","target":"queue:Q"},
                            {"command":"queue_delete","name":"Q"},
                            {"command":"store_delete","name":"fast"}]"#;
        for command in commands(deletions) {
            manager.ask(command).unwrap();
        }
        let json = serde_json::to_string(&definitions(&mut manager)).unwrap();
        assert!(!json.contains("queue_extras") && !json.contains("fast"), "{json}");
    }
}
