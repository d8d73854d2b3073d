//! Queues.

use std::collections::BTreeMap;

use baton_model::admin::{
    AdminReply, AdminRequest, BridgeStatus, EntryKind, QueueStatus, QueueType,
};
use baton_model::attribute::{CATALOGUE, Settings};
use baton_model::{QueueAttributes, QueueName};

use super::Object;
use super::links::{Codec, Link, changes, native, overlay, put};
use crate::mqsc::answer::{Fault, Outcome, if_found};
use crate::mqsc::catalogue::Noun;
use crate::mqsc::interpreter::Interpreter;
use crate::mqsc::statement::value;
use crate::mqsc::status::date_and_time;
use crate::{Verdict, ask};

/// The target of an alias that has none, which then gets 2082 as it does in MQ.
const NO_TARGET: &str = "SYSTEM.NO.TARGET";
const TOPIC_PREFIX: &str = "topic://";

#[rustfmt::skip]
const LINKS: &[Link] = &[
    Link("BOQNAME", "backout_queue", Codec::Text),
    Link("BOTHRESH", "backout_threshold", Codec::Text),
    Link("DEFTYPE", "definition_type", Codec::Words(&[("TEMPDYN", "temporary"), ("PERMDYN", "permanent")])),
    Link("DESCR", "description", Codec::Text),
    Link("GET", "get", Codec::Word),
    Link("INITQ", "initiation_queue", Codec::Text),
    Link("MAXDEPTH", "max_depth", Codec::Limit),
    Link("MAXMSGL", "max_length", Codec::Text),
    Link("MSGDLVSQ", "fifo", Codec::Words(&[("FIFO", "true"), ("PRIORITY", "false")])),
    Link("PROCESS", "process", Codec::Text),
    Link("PUT", "put", Codec::Word),
    Link("QDEPTHHI", "depth_high", Codec::Text),
    Link("QDEPTHLO", "depth_low", Codec::Text),
    Link("QDPHIEV", "depth_high_event", Codec::Word),
    Link("QDPLOEV", "depth_low_event", Codec::Word),
    Link("QDPMAXEV", "full_event", Codec::Word),
    Link("RNAME", "remote_name", Codec::Text),
    Link("RQMNAME", "remote_manager", Codec::Text),
    Link("SHARE", "share", Codec::Words(&[("SHARE", "true"), ("NOSHARE", "false")])),
    Link("TARGET", "target", Codec::Text),
    Link("TRIGDATA", "trigger_data", Codec::Text),
    Link("TRIGDPTH", "trigger_depth", Codec::Text),
    Link("TRIGGER", "trigger", Codec::Words(&[("TRIGGER", "true"), ("NOTRIGGER", "false")])),
    Link("TRIGMPRI", "trigger_priority", Codec::Text),
    Link("TRIGTYPE", "trigger_type", Codec::Word),
    Link("USAGE", "usage", Codec::Words(&[("XMITQ", "xmit"), ("NORMAL", "normal")])),
    Link("XMITQ", "xmit_queue", Codec::Text),
];

const TYPES: [(&str, QueueType); 4] = [
    ("QLOCAL", QueueType::Local),
    ("QALIAS", QueueType::Alias),
    ("QREMOTE", QueueType::Remote),
    ("QMODEL", QueueType::Model),
];

fn settings(attributes: &QueueAttributes) -> Settings {
    CATALOGUE.iter().map(|it| (it.name.to_owned(), it.value_in(attributes))).collect()
}

/// Wildcard entries and the queue manager's own queues are no objects of MQSC's.
pub fn is_object(name: &str) -> bool {
    !QueueName::is_pattern(name) && !name.starts_with('$')
}

pub fn end(name: &str) -> String {
    format!("queue:{name}")
}

/// The queue that gets copies of its messages.
pub fn stream_of(queue: &Object) -> Option<&str> {
    Some(queue.get("STREAMQ")).filter(|it| !it.is_empty() && queue.kind.subtype == "QLOCAL")
}

fn is_dependant(kept: &Settings) -> bool {
    kept.contains_key("STREAMQ") || kept.contains_key("TARGTYPE")
}

impl Interpreter<'_> {
    /// Every native attribute that its values decide.
    pub fn native_queue(&mut self, queue: &Object) -> Outcome<Settings> {
        let mut all = native(LINKS, &queue.values);
        if queue.get("MAXDEPTH") == "0" {
            // No message is as short as this, so that each gets 2053.
            put(&mut all, "max_bytes", 1);
        }
        if queue.get("DEFSOPT") == "EXCL" {
            put(&mut all, "share", false);
        }
        if queue.get("BOQNAME") == queue.name {
            put(&mut all, "backout_queue", "");
        }
        match queue.kind.subtype {
            "QLOCAL" if queue.get("USAGE") == "XMITQ" => {
                put(&mut all, "fifo", false);
                put(&mut all, "backout_threshold", 0);
            }
            "QMODEL" => drop(all.remove("usage")),
            "QALIAS" => put(&mut all, "target", self.target_of(queue)?),
            "QREMOTE" if queue.get("RQMNAME").is_empty() => {
                put(&mut all, "remote_manager", self.name()?);
            }
            _ => {}
        }
        Ok(all)
    }

    fn target_of(&mut self, alias: &Object) -> Outcome<String> {
        let target = match (alias.get("TARGTYPE"), alias.get("TARGET")) {
            (_, "") => None,
            (_, address) if address.starts_with(TOPIC_PREFIX) => Some(address.to_owned()),
            ("TOPIC", object) => {
                let string = self.topic_string(object)?.filter(|it| !it.is_empty());
                string.map(|it| format!("{TOPIC_PREFIX}{it}"))
            }
            (_, queue) => (queue != alias.name).then(|| queue.to_owned()),
        };
        Ok(target.unwrap_or_else(|| NO_TARGET.to_owned()))
    }

    fn read_queue(&mut self, status: &QueueStatus, kept: Settings) -> Outcome<Object> {
        let subtype = TYPES.iter().find(|it| it.1 == status.attributes.kind);
        let kind = Noun::Queue.the(subtype.map_or("QLOCAL", |it| it.0));
        let mut queue = Object::from_kept(kind, &status.name, kept);
        let (expected, actual) = (self.native_queue(&queue)?, settings(&status.attributes));
        overlay(LINKS, &mut queue.values, &expected, &actual);
        if status.attributes.share && queue.get("DEFSOPT") == "EXCL" {
            queue.set("DEFSOPT", "SHARED");
        }
        if expected.get("target").is_some_and(|it| it != value(&actual, "target")) {
            let is_topic = queue.get("TARGET").starts_with(TOPIC_PREFIX);
            queue.set("TARGTYPE", if is_topic { "TOPIC" } else { "QUEUE" });
        }
        if let Some(stream) = stream_of(&queue)
            && !self.has_bridge(&end(&queue.name), &end(stream))?
            && self.queue_status(stream)?.is_some()
        {
            queue.set("STREAMQ", "");
        }
        queue.show("CURDEPTH", status.depth + status.uncommitted_puts);
        for (keywords, at) in
            [(["CRDATE", "CRTIME"], status.created_at), (["ALTDATE", "ALTTIME"], status.altered_at)]
        {
            let texts = at.map(date_and_time).unwrap_or_default();
            keywords.into_iter().zip(texts).for_each(|(keyword, it)| queue.show(keyword, it));
        }
        queue.show("IPPROCS", status.input_handles);
        queue.show("OPPROCS", status.output_handles);
        queue.show("DEFTYPE", if status.dynamic { "PERMDYN" } else { "PREDEFINED" });
        Ok(queue)
    }

    pub fn queue_status(&mut self, name: &str) -> Outcome<Option<Box<QueueStatus>>> {
        let request = AdminRequest::QueueShow { name: name.to_owned() };
        let found = if_found(ask!(self.manager, request, AdminReply::Queue(it) => it))?;
        Ok(found.filter(|it| is_object(&it.name)))
    }

    pub fn queue_statuses(&mut self, generic: &str) -> Outcome<Vec<QueueStatus>> {
        let request = AdminRequest::QueueList { pattern: Some(generic.to_owned()) };
        let all = ask!(self.manager, request, AdminReply::Queues(all) => all)?;
        Ok(all.into_iter().filter(|it| is_object(&it.name)).collect())
    }

    pub(super) fn find_queue(&mut self, name: &str) -> Outcome<Option<Object>> {
        let Some(status) = self.queue_status(name)? else { return Ok(None) };
        let kept = self.manager.entry(EntryKind::QueueExtras, name)?;
        self.read_queue(&status, kept.unwrap_or_default()).map(Some)
    }

    pub(super) fn list_queues(&mut self, generic: &str) -> Outcome<Vec<Object>> {
        let mut extras = self.extras(EntryKind::QueueExtras)?;
        let mut kept = |name: &str| extras.remove(name).unwrap_or_default();
        let statuses = self.queue_statuses(generic)?;
        statuses.iter().map(|it| self.read_queue(it, kept(&it.name))).collect()
    }

    pub fn extras(&mut self, kind: EntryKind) -> Outcome<BTreeMap<String, Settings>> {
        Ok(self.manager.entries(kind)?.into_iter().map(|it| (it.name, it.attributes)).collect())
    }

    pub(super) fn save_queue(&mut self, new: &Object, old: Option<&Object>) -> Outcome<()> {
        if stream_of(new) == Some(&new.name) {
            return Err(Fault::invalid(&new.name, "STREAMQ cannot name the queue itself"));
        }
        let (name, wanted) = (new.name.clone(), self.native_queue(new)?);
        if let Some(old) = old {
            let attributes = changes(&self.native_queue(old)?, &wanted);
            self.tell(AdminRequest::QueueAlter { name, attributes })?;
        } else {
            let (usual, mut attributes) = (settings(&QueueAttributes::default()), wanted);
            // Some take more than the right to create, even at their defaults.
            attributes.retain(|name, it| usual.get(name) != Some(it));
            let kind = TYPES.iter().find(|it| it.0 == new.kind.subtype);
            put(&mut attributes, "type", kind.map_or(QueueType::Local, |it| it.1));
            self.tell(AdminRequest::QueueCreate { name, attributes })?;
        }
        let kept = new.to_keep();
        if let Some(dependants) = &mut self.known.dependants {
            dependants.remove(&new.name);
            dependants.extend(is_dependant(&kept).then(|| (new.name.clone(), kept.clone())));
        }
        self.keep(EntryKind::QueueExtras, &new.name, &new.kept, kept)?;
        self.remark_on_queue(new);
        if old.is_none() {
            self.follow_new_queue(&new.name)?;
        }
        let (before, after) = (old.and_then(stream_of), stream_of(new));
        if before != after {
            before.iter().try_for_each(|it| self.unbridge(&end(&new.name), &end(it)))?;
            after.iter().try_for_each(|it| self.stream(&new.name, it))?;
        }
        if old.is_none() {
            for source in self.dependants("STREAMQ", &new.name)? {
                self.stream(&source, &new.name)?;
            }
        }
        self.follow_trigger(new, old)
    }

    fn remark_on_queue(&mut self, queue: &Object) {
        let is_xmit = queue.kind.subtype == "QLOCAL" && queue.get("USAGE") == "XMITQ";
        let is_own_target = queue.get("TARGET") == queue.name && queue.get("TARGTYPE") == "QUEUE";
        #[rustfmt::skip]
        let remarks = [
            (queue.get("MAXDEPTH") == "0", Verdict::Differs, "MAXDEPTH(0) is max_depth=1 with max_bytes=1"),
            (is_xmit && queue.get("MSGDLVSQ") == "FIFO", Verdict::WithoutEffect, "MSGDLVSQ of a transmission queue"),
            (is_xmit && queue.get("BOTHRESH") != "0", Verdict::WithoutEffect, "BOTHRESH of a transmission queue"),
            (queue.get("BOQNAME") == queue.name, Verdict::WithoutEffect, "A BOQNAME that names the queue itself"),
            (is_own_target, Verdict::Unsupported, "An alias of its own name leads nowhere, without a cluster"),
        ];
        for (_, verdict, text) in remarks.into_iter().filter(|it| it.0) {
            self.note(verdict, &queue.name, text);
        }
    }

    /// The queues whose extras give `keyword` that value. A dump may define them first.
    fn dependants(&mut self, keyword: &str, name: &str) -> Outcome<Vec<String>> {
        if self.known.dependants.is_none() {
            let mut extras = self.extras(EntryKind::QueueExtras)?;
            extras.retain(|_, kept| is_dependant(kept));
            self.known.dependants = Some(extras);
        }
        let all = self.known.dependants.iter().flatten();
        Ok(all.filter(|it| value(it.1, keyword) == name).map(|it| it.0.clone()).collect())
    }

    /// Points the aliases that have been waiting for a topic object at it.
    pub(super) fn aim_aliases_at(&mut self, topic: &Object) -> Outcome<()> {
        for name in self.dependants("TARGET", &topic.name)? {
            let status = self.queue_status(&name)?;
            if status.is_some_and(|it| it.attributes.target.as_deref() == Some(NO_TARGET)) {
                let target = format!("{TOPIC_PREFIX}{}", topic.get("TOPICSTR"));
                let attributes = Settings::from([("target".to_owned(), target)]);
                self.tell(AdminRequest::QueueAlter { name, attributes })?;
            }
        }
        Ok(())
    }

    fn stream(&mut self, source: &str, target: &str) -> Outcome<()> {
        let is_local = |it: Box<QueueStatus>| it.attributes.kind == QueueType::Local;
        // Under --dev the bridge would make a missing target, which DEFINE then could not.
        let is_ready = self.queue_status(source)?.is_some_and(is_local)
            && self.queue_status(target)?.is_some();
        let (source, target) = (end(source), end(target));
        if !is_ready || self.has_bridge(&source, &target)? {
            return Ok(());
        }
        self.tell(AdminRequest::BridgeCreate { source, target, selector: None })
    }

    pub fn bridges(&mut self) -> Outcome<Vec<BridgeStatus>> {
        Ok(ask!(self.manager, AdminRequest::BridgeList, AdminReply::Bridges(all) => all)?)
    }

    fn has_bridge(&mut self, source: &str, target: &str) -> Outcome<bool> {
        Ok(self.bridges()?.iter().any(|it| it.source == source && it.target == target))
    }

    pub(super) fn unbridge(&mut self, source: &str, target: &str) -> Outcome<()> {
        let request = AdminRequest::BridgeDelete { source: source.into(), target: target.into() };
        Ok(if_found(self.manager.ask(request)).map(drop)?)
    }

    pub(super) fn remove_queue(&mut self, old: &Object, purge: bool) -> Outcome<()> {
        let is_zero = |keyword| value(&old.status, keyword) == "0";
        let may_go = is_zero("IPPROCS") && is_zero("OPPROCS") && (purge || is_zero("CURDEPTH"));
        let (name, stream) = (old.name.as_str(), stream_of(old).filter(|_| may_go));
        stream.iter().try_for_each(|it| self.unbridge(&end(name), &end(it)))?;
        let deleted =
            self.tell(AdminRequest::QueueDelete { name: name.into(), purge, force: false });
        match deleted {
            Ok(()) => self.known.dependants.iter_mut().for_each(|all| drop(all.remove(name))),
            Err(_) => stream.iter().try_for_each(|it| self.stream(name, it))?,
        }
        deleted
    }
}
