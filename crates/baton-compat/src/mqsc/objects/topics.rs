//! Topic objects. Each is an entry, and a native topic that covers its subtree. A topic that was
//! made natively is an object whose name is its string.

use baton_model::admin::{AdminReply, AdminRequest, EntryKind, TopicStatus};
use baton_model::attribute::Settings;
use baton_model::{ReasonCode, Refusal, TopicName};

use super::Object;
use super::links::{Codec, Link, changes, native, overlay};
use crate::mqsc::answer::{Fault, Outcome, if_found};
use crate::mqsc::catalogue::{BASE_TOPIC, Noun};
use crate::mqsc::interpreter::Interpreter;
use crate::mqsc::statement::value;
use crate::{Verdict, ask};

const LINKS: &[Link] = &[
    Link("DESCR", "description", Codec::Text),
    Link("PUB", "put", Codec::Words(&[("DISABLED", "disabled"), ("ENABLED", "enabled")])),
];
/// Marks an object that is the native topic itself, and no subtree.
const NATIVE: &str = "native";

pub fn is_native(topic: &Object) -> bool {
    topic.status.contains_key(NATIVE)
}

/// The pattern of all that lies under a topic object, if Baton can have such topics.
pub fn subtree(topic: &Object) -> Option<String> {
    match topic.get("TOPICSTR") {
        _ if is_native(topic) => Some(topic.name.clone()),
        "" => None,
        reserved if reserved.starts_with('$') => None,
        string if string.ends_with('/') => Some(format!("{string}>")),
        string => Some(format!("{string}/#")),
    }
}

/// Levels may be separated either way.
pub fn is_same_topic(a: &str, b: &str) -> bool {
    a.split(['.', '/']).eq(b.split(['.', '/']))
}

/// ASPARENT is to set nothing.
pub fn native_topic(topic: &Object) -> Settings {
    let mut all = native(LINKS, &topic.values);
    all.retain(|name, it| !it.is_empty() && (name != "put" || topic.get("PUB") != "ASPARENT"));
    all
}

fn read_over(topic: &mut Object, status: &TopicStatus) {
    let mut expected = native(LINKS, &topic.values);
    if status.inherited.iter().any(|it| it == "put") {
        expected.remove("put");
    }
    overlay(LINKS, &mut topic.values, &expected, &status.attributes);
}

impl Interpreter<'_> {
    /// `None` if there is no such object.
    pub fn topic_string(&mut self, object: &str) -> Outcome<Option<String>> {
        let kept = self.manager.entry(EntryKind::TopicObject, object)?;
        let built_in = Noun::Topic.built_in(object).map(|_| String::new());
        Ok(kept.map(|it| value(&it, "TOPICSTR").to_owned()).or(built_in))
    }

    fn defined_topic(&mut self, name: &str) -> Outcome<Option<TopicStatus>> {
        if name.starts_with('$') || TopicName::new(name).is_err() {
            return Ok(None);
        }
        let request = AdminRequest::TopicShow { name: name.to_owned() };
        let found = if_found(ask!(self.manager, request, AdminReply::Topic(it) => it))?;
        Ok(found.filter(|it| it.defined))
    }

    /// Only for a native topic does it read the others, any of which may have it for its subtree.
    pub(super) fn find_topic(&mut self, name: &str) -> Outcome<Option<Object>> {
        if let Some(mut topic) = self.find_kept(Noun::Topic, name)? {
            let Some(pattern) = subtree(&topic) else { return Ok(Some(topic)) };
            if let Some(status) = self.defined_topic(&pattern)? {
                read_over(&mut topic, &status);
                return Ok(Some(topic));
            }
        }
        let all =
            if self.defined_topic(name)?.is_some() { self.list_topics()? } else { Vec::new() };
        Ok(all.into_iter().find(|it| it.name == name))
    }

    pub(super) fn list_topics(&mut self) -> Outcome<Vec<Object>> {
        let mut defined =
            ask!(self.manager, AdminRequest::TopicList, AdminReply::Topics(it) => it)?;
        defined.retain(|it| it.defined && !it.name.starts_with('$'));
        let mut all = self.list_kept(Noun::Topic)?;
        all.retain_mut(|topic| {
            let Some(pattern) = subtree(topic) else { return true };
            // One whose topic was deleted natively has gone with it.
            let place = defined.iter().position(|it| is_same_topic(&it.name, &pattern));
            place.map(|place| read_over(topic, &defined.remove(place))).is_some()
        });
        let mut extras = self.extras(EntryKind::TopicExtras)?;
        defined.retain(|it| all.iter().all(|object| object.name != it.name));
        for status in defined {
            let kept = extras.remove(&status.name).unwrap_or_default();
            let mut topic = Object::from_kept(Noun::Topic.the(""), &status.name, kept);
            topic.set("TOPICSTR", &status.name);
            topic.show(NATIVE, true);
            read_over(&mut topic, &status);
            all.push(topic);
        }
        Ok(all)
    }

    /// `is_extended` lets an object that is named by its string be that very topic.
    pub fn check_topic(
        &mut self,
        new: &mut Object,
        old: Option<&Object>,
        is_extended: bool,
    ) -> Outcome<()> {
        let (name, string) = (new.name.clone(), new.get("TOPICSTR").to_owned());
        match old.filter(|old| old.is_stored || old.is_built_in()) {
            Some(old) if old.get("TOPICSTR") != string => {
                Err(Fault::invalid(&name, "TOPICSTR cannot change; delete the topic first"))
            }
            Some(old) => {
                new.status.clone_from(&old.status);
                Ok(())
            }
            None if is_extended && name == string => {
                new.show(NATIVE, true);
                Ok(())
            }
            None if string.is_empty() && !name.starts_with("SYSTEM.") => {
                Err(Fault::invalid(&name, "TOPICSTR is needed"))
            }
            None if string.is_empty() => Ok(()),
            None if TopicName::new(&string)?.has_wildcard() => {
                Err(Fault::invalid(&name, "a level of TOPICSTR would be a wildcard here"))
            }
            None => {
                if let Some(pattern) = subtree(new)
                    && self.defined_topic(&pattern)?.is_none()
                {
                    return Ok(());
                }
                let is_rival =
                    |it: &Object| !is_native(it) && is_same_topic(it.get("TOPICSTR"), &string);
                self.list_topics()?.into_iter().find(is_rival).map_or(Ok(()), |other| {
                    let cause = format!("the topic object {} has that TOPICSTR", other.name);
                    let refusal = Refusal::new(ReasonCode::OBJECT_ALREADY_EXISTS, &name, cause);
                    Err(refusal.with_remedy("").into())
                })
            }
        }
    }

    pub(super) fn save_topic(&mut self, new: &Object, old: Option<&Object>) -> Outcome<()> {
        if let Some(name) = subtree(new) {
            let attributes =
                changes(&old.map(native_topic).unwrap_or_default(), &native_topic(new));
            let alter =
                AdminRequest::TopicAlter { name: name.clone(), attributes: attributes.clone() };
            if if_found(self.manager.ask(alter))?.is_none() {
                self.tell(AdminRequest::TopicCreate { name, attributes })?;
            }
        } else if new.name == BASE_TOPIC {
            let text = "SYSTEM.BASE.TOPIC passes on only authority: outside --dev, a topic must \
                        lie under some other topic object";
            self.note(Verdict::Differs, "", text);
        } else if !new.is_built_in() {
            let text = "A topic object whose string is blank or begins with `$` is only kept";
            self.note(Verdict::Unsupported, &new.name, text);
        }
        if is_native(new) {
            let mut kept = new.to_keep();
            kept.retain(|keyword, _| !["TOPICSTR", "DESCR"].contains(&keyword.as_str()));
            return self.keep(EntryKind::TopicExtras, &new.name, &new.kept, kept);
        }
        self.manager.put_entry(EntryKind::TopicObject, &new.name, new.to_keep())?;
        if old.is_none() && subtree(new).is_some() {
            self.aim_aliases_at(new)?;
            self.follow_new_topic(new)?;
        }
        Ok(())
    }

    pub(super) fn remove_topic(&mut self, old: &Object) -> Outcome<()> {
        subtree(old)
            .into_iter()
            .try_for_each(|name| self.tell(AdminRequest::TopicDelete { name }))?;
        if !is_native(old) {
            self.manager.delete_entry(EntryKind::TopicObject, &old.name)?;
        }
        Ok(())
    }
}
