//! Subscriptions. One with a DEST is a bridge, and a managed one a shared durable subscription.

use std::collections::BTreeMap;

use baton_model::admin::{AdminReply, AdminRequest, EntryKind, SubscriptionStatus};
use baton_model::attribute::Settings;
use baton_model::{ReasonCode, Refusal, Selector, TopicName};

use super::links::put;
use super::{Object, queues};
use crate::mqsc::answer::{Fault, Outcome, if_found};
use crate::mqsc::catalogue::Noun;
use crate::mqsc::filter::is_named;
use crate::mqsc::interpreter::Interpreter;
use crate::mqsc::statement::value;
use crate::mqsc::words::plain;
use crate::{Verdict, ask};

/// In an entry: the topic that was subscribed to. One that is only kept has none.
const TOPIC: &str = "topic";
/// In the status of one that an application made.
const CLIENT_ID: &str = "client_id";

fn is_managed(sub: &Object) -> bool {
    sub.get("DESTCLAS") == "MANAGED"
}

fn selector(sub: &Object) -> Option<String> {
    Some(sub.get("SELECTOR").to_owned()).filter(|it| !it.is_empty())
}

impl Object {
    /// The ends of the bridge that carries out a subscription.
    pub fn bridge(&self) -> Option<(String, String)> {
        let topic = self.kept.get(TOPIC).filter(|_| !is_managed(self))?;
        Some((format!("topic:{topic}"), queues::end(self.get("DEST"))))
    }

    /// Whether an application made this subscription.
    pub fn is_of_application(&self) -> bool {
        value(&self.status, "SUBTYPE") == "API"
    }
}

fn of_application(status: &SubscriptionStatus, name: &str) -> Object {
    let mut sub = Object::new(Noun::Sub.the(""), name);
    sub.set("TOPICSTR", &status.topic);
    sub.set("SELECTOR", &plain(status.selector.as_deref().unwrap_or_default()));
    sub.set("DESTCLAS", "MANAGED");
    sub.set("DEST", &status.queue);
    sub.show("SUBTYPE", "API");
    sub.show("DURABLE", if status.durable { "YES" } else { "NO" });
    status.client_id.iter().for_each(|id| sub.show(CLIENT_ID, id));
    sub
}

impl Interpreter<'_> {
    pub(super) fn find_sub(&mut self, name: &str) -> Outcome<Option<Object>> {
        if self.known.subs.is_none() {
            // Backwards, so that the first of a name stays.
            let all = self.list_subs("*")?.into_iter().rev();
            self.known.subs = Some(all.map(|it| (it.name.clone(), Some(it))).collect());
        }
        match self.known.subs.as_ref().and_then(|all| all.get(name)) {
            None => Ok(None),
            Some(Some(unchanged)) => Ok(Some(unchanged.clone())),
            Some(None) => Ok(self.list_subs(name)?.into_iter().find(|it| it.name == name)),
        }
    }

    fn forget_sub(&mut self, name: &str) {
        if let Some(all) = &mut self.known.subs {
            all.insert(name.to_owned(), None);
        }
    }

    pub(super) fn list_subs(&mut self, generic: &str) -> Outcome<Vec<Object>> {
        let request = AdminRequest::SubscriptionList;
        let native = ask!(self.manager, request, AdminReply::Subscriptions(all) => all)?;
        let without_client =
            native.iter().enumerate().rev().filter(|(_, it)| it.client_id.is_none());
        let managed = BTreeMap::from_iter(
            without_client.filter_map(|(place, it)| Some((it.name.clone()?, place))),
        );
        // Those that are left are applications'.
        let mut native = Vec::from_iter(native.into_iter().map(Some));
        let mut all = match generic.ends_with('*') {
            true => self.list_kept(Noun::Sub)?,
            false => Vec::from_iter(self.find_kept(Noun::Sub, generic)?),
        };
        let bridges = if all.is_empty() { Vec::new() } else { self.bridges()? };
        let ends = |source: &str, target| (source.replace('/', "."), target);
        let bridges = BTreeMap::from_iter(
            bridges.into_iter().map(|it| (ends(&it.source, it.target), it.selector)),
        );
        // One whose bridge or subscription was deleted natively has gone with it.
        all.retain_mut(|sub| {
            sub.show("SUBTYPE", "ADMIN");
            sub.show("DURABLE", "YES");
            let found = match sub.bridge() {
                _ if !sub.kept.contains_key(TOPIC) => return true,
                Some((source, target)) => bridges.get(&ends(&source, target)).cloned(),
                None => managed
                    .get(&sub.name)
                    .and_then(|place| native[*place].take())
                    .map(|it| it.selector),
            };
            found.map(|it| sub.set("SELECTOR", &plain(&it.unwrap_or_default()))).is_some()
        });
        for status in native.iter().flatten() {
            let name = match (&status.client_id, &status.name) {
                (Some(id), Some(name)) => format!("{id}:{name}"),
                (_, name) => name.clone().unwrap_or_else(|| status.queue.clone()),
            };
            all.extend(is_named(generic, &name).then(|| of_application(status, &name)));
        }
        Ok(all)
    }

    /// The whole topic, or why the subscription can only be kept.
    fn topic_of(&mut self, sub: &Object) -> Outcome<Result<String, &'static str>> {
        let above = match sub.get("TOPICOBJ") {
            "" => String::new(),
            object => self.topic_string(object)?.ok_or_else(|| Fault::not_found(object))?,
        };
        let topic = match (above.as_str(), sub.get("TOPICSTR")) {
            ("", "") => return Err(Fault::invalid(&sub.name, "TOPICSTR or TOPICOBJ is needed")),
            ("", only) | (only, "") => only.to_owned(),
            (above, below) => format!("{}/{below}", above.trim_end_matches('/')),
        };
        let is_wild_here = |level: &str| level.contains(['*', '>']);
        let is_dotted =
            |level: &str| level.len() > 1 && level.split('.').any(|it| it == "#" || it == "+");
        let has_other_wildcards = topic.split('/').any(|it| is_wild_here(it) || is_dotted(it))
            || (sub.get("WSCHEMA") == "CHAR" && topic.contains(['?', '#', '+']));
        let manager = sub.get("DESTQMGR");
        Ok(if topic.starts_with('$') {
            Err("A subscription to a topic that begins with `$` is only kept")
        } else if has_other_wildcards {
            Err("A subscription whose wildcards are not `#` and `+` between slashes is only kept")
        } else if !is_managed(sub) && !manager.is_empty() && manager != self.name()? {
            Err("A subscription with another DESTQMGR is only kept: make DEST a remote queue")
        } else {
            Ok(topic)
        })
    }

    pub(super) fn save_sub(&mut self, new: &Object, old: Option<&Object>) -> Outcome<()> {
        if old.is_some_and(Object::is_of_application) {
            return Err(Fault::in_use(
                &new.name,
                "only the application that made it can change it",
            ));
        }
        self.forget_sub(&new.name);
        let mut new = new.clone();
        new.kept.remove(TOPIC);
        if !new.is_built_in() {
            match self.topic_of(&new)? {
                Ok(topic) => put(&mut new.kept, TOPIC, topic),
                Err(why) => self.note(Verdict::Unsupported, &new.name, why),
            }
        }
        if let Some(text) = selector(&new).filter(|_| new.kept.contains_key(TOPIC)) {
            Selector::parse(&text).map_err(|error| error.refusal(&new.name))?;
        }
        let effect = |it: &Object| (it.kept.get(TOPIC).cloned(), it.bridge(), selector(it));
        match old {
            Some(old) if effect(old) == effect(&new) => {}
            Some(old) if is_managed(old) && old.kept.contains_key(TOPIC) => {
                let cause = "a change would discard its messages; delete it first";
                return Err(Fault::in_use(&new.name, cause));
            }
            Some(old) => {
                self.unsubscribe(old)?;
                if let Err(fault) = self.subscribe(&new) {
                    return self.subscribe(old).and(Err(fault));
                }
            }
            None => self.subscribe(&new)?,
        }
        Ok(self.manager.put_entry(EntryKind::Sub, &new.name, new.to_keep())?)
    }

    fn subscribe(&mut self, sub: &Object) -> Outcome<()> {
        let Some(topic) = sub.kept.get(TOPIC).cloned() else { return Ok(()) };
        match sub.get("DEST") {
            _ if is_managed(sub) => {}
            "" => return Err(Fault::invalid(&sub.name, "DEST or DESTCLAS(MANAGED) is needed")),
            queue => drop(self.queue_status(queue)?.ok_or_else(|| Fault::not_found(queue))?),
        }
        // MQ needs no topic object, but Baton lets nobody name a topic that is not defined.
        let shown = if_found(self.manager.ask(AdminRequest::TopicShow { name: topic.clone() }))?;
        if shown.is_none() && !TopicName::new(&topic)?.has_wildcard() {
            let (name, attributes) = (topic.clone(), Settings::new());
            self.tell(AdminRequest::TopicCreate { name, attributes })?;
        }
        let selector = selector(sub);
        let Some((source, target)) = sub.bridge() else {
            let (name, client_id, no_local, shared) = (sub.name.clone(), None, false, true);
            let request = AdminRequest::SubscriptionCreate {
                name,
                client_id,
                topic,
                selector,
                no_local,
                shared,
            };
            return self.tell(request);
        };
        let made = self.manager.ask(AdminRequest::BridgeCreate { source, target, selector });
        Ok(made.map(drop).map_err(|refusal| match refusal.code {
            ReasonCode::OBJECT_ALREADY_EXISTS => Refusal::with_remedy(
                refusal,
                "One topic and queue can have one subscription: join the selectors with OR.",
            ),
            _ => refusal,
        })?)
    }

    fn unsubscribe(&mut self, sub: &Object) -> Outcome<()> {
        let client_id = sub.status.get(CLIENT_ID).cloned();
        let prefix = client_id.as_ref().map_or(0, |id| id.len() + 1);
        match sub.bridge() {
            Some((source, target)) => self.unbridge(&source, &target),
            None if sub.is_of_application() || sub.kept.contains_key(TOPIC) => {
                let name = sub.name.get(prefix..).unwrap_or_default().to_owned();
                self.tell(AdminRequest::SubscriptionDelete { name, client_id })
            }
            None => Ok(()),
        }
    }

    pub(super) fn remove_sub(&mut self, old: &Object) -> Outcome<()> {
        self.forget_sub(&old.name);
        self.unsubscribe(old)?;
        if !old.is_of_application() {
            self.manager.delete_entry(EntryKind::Sub, &old.name)?;
        }
        Ok(())
    }
}
