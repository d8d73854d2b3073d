//! The queue manager's own attributes.

use baton_model::admin::{AdminReply, AdminRequest, EntryKind};
use baton_model::limits::{MAX_LINKS, MAX_UNIT_MESSAGES};

use super::Object;
use super::links::{Codec, Link, changes, native, overlay};
use crate::ask;
use crate::mqsc::answer::Outcome;
use crate::mqsc::catalogue::Noun;
use crate::mqsc::interpreter::Interpreter;

const EXTRAS: &str = "mq";
const SECURITY: [&str; 5] = ["CHLAUTH", "CONNAUTH", "SSLCRLNL", "SSLFIPS", "SUITEB"];

const LINKS: &[Link] = &[
    Link("AUTHOREV", "authority_events", Codec::Word),
    Link("CHLEV", "channel_events", Codec::Word),
    Link("DEADQ", "dead_letter_queue", Codec::Text),
    Link("DEFXMITQ", "default_xmit_queue", Codec::Text),
    Link("MAXHANDS", "max_links", Codec::Within(2, MAX_LINKS as u64)),
    Link("MAXMSGL", "max_length", Codec::Text),
    Link("MAXUMSGS", "max_unit_messages", Codec::Within(1, MAX_UNIT_MESSAGES as u64)),
    Link("PERFMEV", "performance_events", Codec::Word),
    Link("TRIGINT", "trigger_interval", Codec::Millis),
];

impl Interpreter<'_> {
    pub fn read_manager(&mut self) -> Outcome<Object> {
        let actual = ask!(self.manager, AdminRequest::ManagerShow, AdminReply::Manager(it) => it)?;
        let kept = self.manager.entry(EntryKind::ManagerExtras, EXTRAS)?.unwrap_or_default();
        let mut manager = Object::from_kept(Noun::Manager.the(""), &self.name()?, kept);
        let expected = native(LINKS, &manager.values);
        overlay(LINKS, &mut manager.values, &expected, &actual);
        let facts = [("MAXPRTY", "9"), ("PLATFORM", "UNIX"), ("SYNCPT", "SYNCPT"), ("DISTL", "NO")];
        let abilities = [("AMQPCAP", "YES"), ("SPLCAP", "DISABLED"), ("XRCAP", "NO")];
        facts.into_iter().chain(abilities).for_each(|(keyword, it)| manager.show(keyword, it));
        manager.show("VERSION", env!("CARGO_PKG_VERSION"));
        Ok(manager)
    }

    pub(super) fn save_manager(&mut self, new: &Object, old: &Object) -> Outcome<()> {
        let attributes = changes(&native(LINKS, &old.values), &native(LINKS, &new.values));
        if !attributes.is_empty() {
            self.tell(AdminRequest::ManagerAlter { attributes })?;
        }
        self.keep(EntryKind::ManagerExtras, EXTRAS, &old.kept, new.to_keep())?;
        match SECURITY.iter().any(|it| old.get(it) != new.get(it)) {
            true => self.renew_policy(),
            false => Ok(()),
        }
    }
}
