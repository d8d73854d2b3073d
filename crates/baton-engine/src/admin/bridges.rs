//! Admin commands for bridges.

use baton_model::address::Kind;
use baton_model::admin::BridgeStatus;
use baton_model::attribute::QueueType;
use baton_model::record::{ObjectKind, QueueId};
use baton_model::{ReasonCode, Refusal};

use crate::Engine;
use crate::bridges::{Bridge, End};
use crate::rules::wrong_type;

impl Engine {
    fn find_bridge(&self, Bridge { source, target, .. }: &Bridge) -> Option<QueueId> {
        let same = |a: &End, b: &End| a.is(b.kind, b.name.as_str());
        self.bridges.with_source(&source.name).iter().copied().find(|id| {
            let other = &self.bridges.defined[id];
            same(&other.source, source) && same(&other.target, target)
        })
    }

    pub(super) fn define_bridge(&mut self, bridge: Bridge) -> Result<(), Refusal> {
        let Bridge { source, target, .. } = &bridge;
        let refuse = |code, cause| {
            Err(Refusal::new(code, target, cause).with_remedy("Name another target."))
        };
        if target.has_wildcard() {
            return refuse(
                ReasonCode::OBJECT_NAME_ERROR,
                "a bridge's target cannot have a wildcard",
            );
        } else if source.is(target.kind, target.name.as_str()) {
            return refuse(ReasonCode::OPTIONS_ERROR, "a bridge cannot lead back to its source");
        } else if self.find_bridge(&bridge).is_some() {
            let cause = format!("there is a bridge to it from {source}");
            return Err(Refusal::new(ReasonCode::OBJECT_ALREADY_EXISTS, target, cause)
                .with_remedy("To change its selector, delete it first."));
        }
        self.check_room_to_define(source)?;
        self.check_end(source, &[QueueType::Local])?;
        self.check_end(target, &[QueueType::Local, QueueType::Alias, QueueType::Remote])?;
        let (id, source) = (self.new_object(), source.clone());
        self.write_object(id, ObjectKind::Bridge, source.to_string(), bridge.settings());
        self.bridges.add(id, bridge);
        self.refresh_sources(&source);
        Ok(())
    }

    /// One that exists takes the new selector.
    pub(super) fn define_or_replace_bridge(&mut self, bridge: Bridge) -> Result<(), Refusal> {
        let Some(id) = self.find_bridge(&bridge) else { return self.define_bridge(bridge) };
        let source = self.bridges.remove(id).source;
        self.write_object(id, ObjectKind::Bridge, bridge.source.to_string(), bridge.settings());
        self.bridges.add(id, bridge);
        self.refresh_sources(&source);
        Ok(())
    }

    fn check_end(&mut self, end: &End, allowed: &[QueueType]) -> Result<(), Refusal> {
        match end.kind {
            _ if end.has_wildcard() => Ok(()),
            Kind::Topic => self.check_topic(&end.name),
            Kind::Queue => {
                let id = self.find_or_create_queue(end.name.as_str())?;
                match &self.queues[&id] {
                    queue
                        if queue.is_system()
                            || queue.is_xmit()
                            || !allowed.contains(&queue.attributes.kind) =>
                    {
                        Err(wrong_type(queue, "that end of a bridge"))
                    }
                    _ => Ok(()),
                }
            }
        }
    }

    pub(super) fn delete_bridge(&mut self, like: &Bridge) -> Result<(), Refusal> {
        let id = self.find_bridge(like).ok_or_else(|| {
            let cause = format!("there is no bridge to it from {}", like.source);
            Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, &like.target, cause)
                .with_remedy("See those that exist with `baton bridge list`.")
        })?;
        self.erase_object(id);
        let bridge = self.bridges.remove(id);
        self.refresh_sources(&bridge.source);
        Ok(())
    }

    fn refresh_sources(&mut self, source: &End) {
        if source.kind == Kind::Queue {
            self.refresh_under(source.name.as_str());
        } else {
            self.note_interest(Some(&source.name));
        }
    }

    pub(super) fn list_bridges(&self) -> Vec<BridgeStatus> {
        let status = |bridge: &Bridge| BridgeStatus {
            source: bridge.source.to_string(),
            target: bridge.target.to_string(),
            selector: bridge.selector.as_ref().map(|selector| selector.as_str().to_owned()),
        };
        let mut list: Vec<_> = self.bridges.defined.values().map(status).collect();
        list.sort_by(|a, b| (&a.source, &a.target).cmp(&(&b.source, &b.target)));
        list
    }
}
