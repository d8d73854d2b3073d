//! The `$xa` address: a transaction manager's requests.

use baton_amqp::{Message, Value};
use baton_engine::{BranchRequest, Command};
use baton_model::admin::{AdminRequest, BranchState, BranchStatus};
use baton_model::{ReasonCode, Refusal, wire};
use bytes::Bytes;

use super::client::{Client, to_engine};
use super::inbound::PutContext;

fn malformed(cause: impl Into<String>) -> Refusal {
    Refusal::new(ReasonCode::FORMAT_ERROR, wire::XA_ADDRESS, cause)
}

/// The reply to `recover`: the branches that await their transaction manager, one to a line.
pub fn recoverable(branches: &[BranchStatus], only_of: Option<&str>) -> String {
    let awaiting = branches.iter().filter(|branch| branch.state != BranchState::Active);
    let own = awaiting.filter(|branch| only_of.is_none_or(|user| user == branch.user));
    own.map(|branch| branch.xid.to_string() + "\n").collect()
}

impl Client {
    pub(super) fn xa_request(&mut self, context: PutContext, bytes: &Bytes) -> Result<(), Refusal> {
        let message = Message::decode(bytes).map_err(|error| malformed(error.to_string()))?;
        let tag = context.tag.ok_or_else(|| malformed("a request must be sent unsettled"))?;
        let property = |name| message.application_properties.get(name);
        let text = |name| property(name).and_then(Value::as_str).unwrap_or_default();
        let request = match (text(wire::XA_OPERATION), context.unit) {
            ("start", Some(unit)) => {
                let millis = |value: &Value| value.as_u64().filter(|millis| *millis > 0);
                let wrong = || malformed("`timeout` must be a number of milliseconds from 1");
                let timeout = property(wire::XA_TIMEOUT).map(|it| millis(it).ok_or_else(wrong));
                BranchRequest::Start { unit, timeout: timeout.transpose()? }
            }
            ("join", Some(unit)) => BranchRequest::Join { unit },
            ("prepare", None) => BranchRequest::Prepare,
            ("commit", None) => BranchRequest::Commit,
            ("commit-one-phase", None) => {
                let name = property(wire::UNIT_SESSION).map(|_| self.unit_name(&message));
                BranchRequest::CommitOnePhase { name: name.transpose()? }
            }
            ("rollback", None) => BranchRequest::Rollback,
            ("forget", None) => BranchRequest::Forget,
            ("recover", None) => {
                let path = self.return_path(context, message.properties, wire::XA_ADDRESS)?;
                self.ask(path, AdminRequest::TransactionList);
                return Ok(());
            }
            _ => {
                return Err(malformed(
                    "its `operation` must be start or join in a transaction, and otherwise \
                     prepare, commit, commit-one-phase, rollback, forget or recover",
                ));
            }
        };
        let (link, xid) = (to_engine(context.link), Box::new(text(wire::XA_XID).parse()?));
        self.commands.push(Command::Branch { link, tag, xid, request });
        Ok(())
    }
}
