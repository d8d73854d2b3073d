//! CLEAR, START, STOP, RESET, RESOLVE, PING and REFRESH.

use baton_model::ReasonCode;
use baton_model::admin::{AdminRequest, QueueType};
use baton_model::gateway::{Family, GatewayState, Resolution};

use super::answer::{Fault, Outcome, done};
use super::catalogue::Noun;
use super::interpreter::Interpreter;
use super::objects::Object;
use super::objects::channels::{Role, role};
use super::objects::senders::is_held;
use super::statement::Statement;
use super::status::host_of;
use crate::Verdict;

const FAMILY: Family = Family::Channel;

/// IGNSTATE(YES) takes an object that is already as it should be for a success.
fn unless_ignored(statement: &Statement, message: &str, cause: &str) -> Outcome<()> {
    let fault = || Fault::new(message, ReasonCode::OBJECT_IN_USE, &statement.name, cause);
    if statement.ignores_state() { Ok(()) } else { Err(fault()) }
}

impl Interpreter<'_> {
    pub(super) fn control(&mut self, statement: &Statement) -> Outcome {
        let name = statement.name.as_str();
        match statement.object.as_str() {
            "QLOCAL" => self.clear(name),
            "CHANNEL" => self.control_channel(statement),
            "LISTENER" => self.control_entry(Noun::Listener, statement),
            "SERVICE" => self.control_entry(Noun::Service, statement),
            "CONN" => {
                let id = u64::from_str_radix(name, 16).map_err(|_| Fault::not_found(name))?;
                self.tell(AdminRequest::ConnectionStop { id })?;
                done("AMQ8457I: IBM MQ connection stopped.")
            }
            "SECURITY" => {
                self.forget();
                self.renew_policy()?;
                self.refresh_grants()?;
                done("AMQ8560I: IBM MQ security cache refreshed.")
            }
            _ => {
                self.tell(AdminRequest::Status)?;
                done("AMQ8415I: Ping IBM MQ Queue Manager command complete.")
            }
        }
    }

    fn clear(&mut self, name: &str) -> Outcome {
        let queue = self.queue_status(name)?.ok_or_else(|| Fault::not_found(name))?;
        if queue.attributes.kind != QueueType::Local {
            return Err(Fault::wrong_type(
                name,
                &format!("queue of type {}", queue.attributes.kind),
            ));
        } else if queue.input_handles + queue.output_handles + queue.held + queue.uncommitted_puts
            > 0
        {
            return Err(Fault::in_use(name, "it is open; `baton queue purge` empties it anyway"));
        }
        self.tell(AdminRequest::QueuePurge { name: name.to_owned() })?;
        done("AMQ8022I: IBM MQ queue cleared.")
    }

    fn control_entry(&mut self, noun: Noun, statement: &Statement) -> Outcome {
        let usual = || noun.kinds().flat_map(|it| it.built_in).next().copied().unwrap_or_default();
        let name = Some(statement.name.as_str()).filter(|it| !it.is_empty()).unwrap_or_else(usual);
        let object = self.find(noun, name)?.ok_or_else(|| Fault::not_found(name))?;
        let (starts, is_running) = (statement.verb == "START", self.is_running(noun, name)?);
        let [accepted, needless] = match (noun, starts) {
            (Noun::Listener, true) => [
                "AMQ8021I: Request to start IBM MQ listener accepted.",
                "AMQ8730W: Listener already active.",
            ],
            (Noun::Listener, false) => [
                "AMQ8706I: Request to stop IBM MQ Listener accepted.",
                "AMQ8731W: Listener not active.",
            ],
            (_, true) => [
                "AMQ8733I: Request to start Service accepted.",
                "AMQ8737W: Service already active.",
            ],
            (_, false) => {
                ["AMQ8732I: Request to stop Service accepted.", "AMQ8738W: Service not active."]
            }
        };
        // A command is not watched, so it can be started and stopped any number of times.
        let has_state = object.get("SERVTYPE") != "COMMAND" && !self.is_rehearsal;
        if has_state && starts == is_running {
            let cause = if starts { "it is already running" } else { "it is not running" };
            unless_ignored(statement, needless, cause)?;
        } else if starts || object.is_stored {
            if let Some(lack) = object.kind.lack() {
                return Err(Fault::unsupported(name, lack));
            } else if !object.is_stored {
                self.save(&object, None, None)?;
            }
            let (kind, name) = (noun.entry_kind(), name.to_owned());
            self.tell(match starts {
                true => AdminRequest::EntryStart { kind, name },
                false => AdminRequest::EntryStop { kind, name },
            })?;
        }
        done(accepted)
    }

    fn control_channel(&mut self, statement: &Statement) -> Outcome {
        let name = statement.name.clone();
        let channel = self.find(Noun::Channel, &name)?.ok_or_else(|| Fault::not_found(&name))?;
        let (request, message) = match (statement.verb.as_str(), role(&channel)) {
            (_, Role::OnlyKept) => {
                let why = channel.kind.lack().unwrap_or("it only supplies defaults");
                return Err(Fault::unsupported(&name, why));
            }
            ("START", _) => return self.start_channel(&channel, statement),
            ("STOP", _) => return self.stop_channel(&channel, statement),
            (_, Role::Client) => return Err(Fault::wrong_type(&name, "SVRCONN")),
            ("RESET", _) => {
                let sequence = statement.option("SEQNUM").parse().ok();
                (AdminRequest::ChannelReset { name, sequence }, "AMQ8023I: IBM MQ channel reset.")
            }
            ("RESOLVE", _) => {
                let commits = statement.option("ACTION") == "COMMIT";
                let action = if commits { Resolution::Commit } else { Resolution::Backout };
                (
                    AdminRequest::ChannelResolve { name, action },
                    "AMQ8025I: IBM MQ channel resolved.",
                )
            }
            _ => {
                if role(&channel) == Role::Sender {
                    self.check_may_dial(&channel)?;
                }
                let request = AdminRequest::GatewayPing { family: FAMILY, name };
                (request, "AMQ8020I: Ping IBM MQ channel complete.")
            }
        };
        self.tell(request)?;
        done(message)
    }

    fn start_channel(&mut self, channel: &Object, statement: &Statement) -> Outcome {
        let name = channel.name.clone();
        match self.gateway_status(&name)? {
            None => self.tell(AdminRequest::ChannelStart { name })?,
            Some(_) if role(channel) == Role::Receiver => {
                self.tell(AdminRequest::GatewayStart { family: FAMILY, name })?;
            }
            Some(status) if status.state == GatewayState::Running => {
                let message = format!("AMQ9514E: Channel '{name}' is in use.");
                unless_ignored(statement, &message, "it is already running")?;
            }
            Some(status) => self.start_sender(channel, &status)?,
        }
        done("AMQ8018I: Start IBM MQ channel accepted.")
    }

    fn stop_channel(&mut self, channel: &Object, statement: &Statement) -> Outcome {
        let (name, conname) = (|| channel.name.clone(), statement.option("CONNAME"));
        let is_inactive = match statement.option("STATUS") {
            "" => !conname.is_empty(),
            status => status == "INACTIVE",
        };
        let is_stopped = match self.gateway_status(&channel.name)? {
            Some(it) => it.state == GatewayState::Stopped && !is_held(&channel.kept, &it),
            None => self.client_status(&channel.name)?.is_some_and(|it| it.channel.stopped),
        };
        match role(channel) {
            _ if is_stopped && !is_inactive => {
                let message = format!("AMQ9533W: Channel '{}' is not currently active.", name());
                unless_ignored(statement, &message, "it is already stopped")?;
            }
            Role::Sender => self.stop_sender(channel, is_inactive)?,
            Role::Receiver => {
                self.tell(AdminRequest::GatewayStop { family: FAMILY, name: name() })?;
                if is_inactive {
                    self.tell(AdminRequest::GatewayStart { family: FAMILY, name: name() })?;
                }
            }
            _ if is_inactive => {
                for connection in self.connections()? {
                    let is_from_there = ["", host_of(&connection.peer.address)].contains(&conname);
                    if connection.peer.channel == channel.name && is_from_there {
                        self.tell(AdminRequest::ConnectionStop { id: connection.id })?;
                    }
                }
                self.tell(AdminRequest::ChannelStart { name: name() })?;
            }
            _ => self.tell(AdminRequest::ChannelStop { name: name() })?,
        }
        if statement.option("MODE") == "QUIESCE" {
            let text = "STOP CHANNEL does not wait: work in flight is backed out";
            self.note(Verdict::Differs, &channel.name, text);
        }
        done("AMQ8019I: Stop IBM MQ channel accepted.")
    }
}
