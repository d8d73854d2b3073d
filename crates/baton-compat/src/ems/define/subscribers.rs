//! Bridges and durables.

use baton_model::address::Kind;
use baton_model::admin::{AdminRequest, EntryKind};
use baton_model::units::parse_switch;

use super::{Answer, Definer, invalid, is_monitor, ours};
use crate::Verdict;
use crate::ems::definition::{Bridge, Object};
use crate::ems::words::Property;

const DURABLE_PROPERTIES: [&str; 4] = ["clientid", "nolocal", "selector", "route"];

impl Definer<'_> {
    /// Tells whether it is one here, rather than only a note.
    pub(super) fn create_bridge(&mut self, bridge: &Bridge) -> Answer<bool> {
        let ((kind, name), (source, target)) = (&bridge.source, bridge.ends());
        self.check_name(*kind, name)?;
        self.check_name(bridge.target.0, &bridge.target.1)?;
        if is_monitor(*kind, name) {
            return self.keep_on_monitor(name, format!("bridge {target}"), &bridge.selector);
        }
        let selector = bridge.selector.clone();
        self.send(AdminRequest::BridgeCreate { source, target, selector }).map(|()| true)
    }

    /// Likewise.
    pub(super) fn create_durable(&mut self, topic: &str, durable: &Object) -> Answer<bool> {
        let is_known = |it: &&Property| DURABLE_PROPERTIES.iter().any(|name| it.is(name));
        if let Some(other) = durable.properties.iter().find(|it| !is_known(it)) {
            return Err(invalid(format!("Invalid property '{:.64}' for a durable", other.name)));
        }
        self.check_name(Kind::Topic, topic)?;
        let has = |name| durable.get(name).is_some_and(|it| parse_switch(it) != Ok(false));
        let text = |name| durable.get(name).filter(|it| !it.is_empty()).map(str::to_owned);
        let (name, client_id, selector) =
            (durable.name.clone(), text("clientid"), text("selector"));
        if has("route") {
            let text = "a route needs no durable: it keeps what the far server's durables want";
            self.note(Verdict::Differs, &name, text);
            return Ok(false);
        }
        let shared = client_id.is_none();
        self.send(AdminRequest::SubscriptionCreate {
            name,
            client_id,
            topic: topic.to_owned(),
            selector,
            no_local: has("nolocal"),
            shared,
        })?;
        if shared {
            let text = "a durable without a clientid is shared: use createSharedDurableConsumer";
            self.note(Verdict::Differs, &durable.name, text);
        }
        Ok(true)
    }

    fn keep_on_monitor(
        &mut self,
        topic: &str,
        name: String,
        selector: &Option<String>,
    ) -> Answer<bool> {
        let mut kept = self.kept(EntryKind::TopicExtras, topic)?;
        kept.insert(name, selector.clone().unwrap_or_default());
        self.keep_monitor(topic, kept).map(|()| false)
    }

    /// Forgets what was only kept, and tells whether there was one.
    pub fn forget_on_monitor(&mut self, topic: Option<&str>, name: &str) -> Answer<bool> {
        for entry in self.manager.entries(EntryKind::TopicExtras)? {
            let mut kept = ours(entry.attributes);
            if topic.is_none_or(|topic| topic == entry.name) && kept.remove(name).is_some() {
                return self.keep(EntryKind::TopicExtras, &entry.name, kept).map(|()| true);
            }
        }
        Ok(false)
    }
}
