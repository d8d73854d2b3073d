//! Admin commands that change queues.

use baton_model::address;
use baton_model::admin::{AdminReply, ResumeAction};
use baton_model::attribute::{QueueType, Settings, amend};
use baton_model::keys::GroupKey;
use baton_model::record::QueueId;
use baton_model::{QueueAttributes, QueueName, ReasonCode, Refusal};

use crate::Engine;
use crate::link::LinkKey;
use crate::queue::Kind;
use crate::rules::check_trigger_data;

/// A resume that may have to wait for pages.
pub struct Resumption {
    pub link: LinkKey,
    pub tag: u64,
    pub queue: QueueId,
    pub groups: Vec<GroupKey>,
    pub action: ResumeAction,
}

/// The name and attributes that `NAME@OWNER` is short for, or else those given.
pub fn spelled_out(text: &str, changes: &Settings) -> (String, Settings) {
    let mut changes = changes.clone();
    let Some((name, owner)) = text.rsplit_once('@').filter(|_| !changes.contains_key("type"))
    else {
        return (text.to_owned(), changes);
    };
    let routed = [("type", "remote"), ("remote_name", name), ("remote_manager", owner)];
    changes.extend(routed.map(|(name, value)| (name.to_owned(), value.to_owned())));
    (name.to_owned(), changes)
}

impl Engine {
    pub(super) fn define_queue(
        &mut self,
        text: &str,
        changes: &Settings,
    ) -> Result<QueueId, Refusal> {
        let (text, changes) = &spelled_out(text, changes);
        let name = QueueName::or_pattern(text)?;
        let mut own = amend((address::Kind::Queue, text), &Settings::new(), changes)?;
        self.check_store_of(&own)?;
        self.check_gateways_of(&own)?;
        check_trigger_data(text, &own)?;
        if QueueName::is_pattern(text) {
            if own
                .insert("type".into(), QueueType::Model.to_string())
                .is_some_and(|it| it == "alias" || it == "remote")
                || own.contains_key("usage")
            {
                let cause = "a wildcard entry cannot be an alias, a remote or a transmission queue";
                return Err(Refusal::new(ReasonCode::OPTIONS_ERROR, name, cause));
            }
        } else if let Some(id) = self.names.get(text.as_str())
            && matches!(self.queues[id].kind, Kind::Dynamic { .. })
        {
            return self.alter_queue(text, changes);
        }
        if self.names.contains_key(&name) {
            return Err(Refusal::new(ReasonCode::OBJECT_ALREADY_EXISTS, name, "the queue exists"));
        }
        self.check_room_to_define(&name)?;
        let id = self.create_queue(name, own, Kind::Local);
        self.pass_on(id);
        Ok(id)
    }

    /// A dynamic queue becomes static.
    pub(super) fn alter_queue(
        &mut self,
        name: &str,
        changes: &Settings,
    ) -> Result<QueueId, Refusal> {
        let id = self.check_addressable(self.find_queue(name)?)?;
        let own = self.check_alteration(id, changes)?;
        let queue = self.queue_mut(id);
        if matches!(queue.kind, Kind::Dynamic { .. }) {
            queue.kind = Kind::Local;
        }
        queue.own = own;
        self.write_definition(id);
        self.refresh(id);
        // A temporary queue goes with a consumer that its new order refuses.
        self.pass_on(self.find_queue(name)?);
        Ok(id)
    }

    /// Gives the settings that the queue would have.
    pub(super) fn check_alteration(
        &self,
        id: QueueId,
        changes: &Settings,
    ) -> Result<Settings, Refusal> {
        let queue = &self.queues[&id];
        let name = queue.name.as_str();
        self.check_not_multicast(id, "altered")?;
        let own = amend((address::Kind::Queue, name), &queue.own, changes)?;
        self.check_store_of(&own)?;
        self.check_gateways_of(&own)?;
        check_trigger_data(name, &own)?;
        let attributes = QueueAttributes::resolve(&own, &[]);
        let refuse = |cause, remedy| {
            Err(Refusal::new(ReasonCode::OPTIONS_ERROR, name, cause).with_remedy(remedy))
        };
        if attributes.token && queue.is_system() {
            return refuse(
                "a queue for dead letters cannot be a token queue",
                "Use another queue.",
            );
        } else if attributes.kind != queue.attributes.kind {
            return refuse("a queue's type cannot change", "Delete it, and create it again.");
        } else if attributes.usage != queue.attributes.usage
            && (!queue.is_idle() || name.starts_with('$') || queue.is_system())
        {
            return refuse(
                "its usage cannot change while it is in use",
                "Empty it, and close its handles.",
            );
        } else if attributes.kind == QueueType::Remote
            && attributes.remote_manager != queue.attributes.remote_manager
            && queue.backlog.depth > 0
        {
            return refuse(
                "it holds messages of its owner",
                "Consume them, or wait until they have gone back.",
            );
        }
        Ok(own)
    }

    /// Brings a definition to bear on those who use it at second hand.
    fn pass_on(&mut self, id: QueueId) {
        let queue = &self.queues[&id];
        if queue.is_pattern() {
            self.refresh_under(queue.name.clone().as_str());
        } else if let Some(refusal) = self.get_refusal(queue).filter(|_| !queue.attributes.get) {
            let through_it =
                self.consumers.iter().filter(|(_, consumer)| consumer.alias == Some(id));
            let mut links: Vec<LinkKey> = through_it.map(|(key, _)| *key).collect();
            links.sort_unstable();
            links.into_iter().for_each(|key| self.close_link(key, refusal.clone()));
        }
    }

    pub(super) fn undefine_queue(
        &mut self,
        name: &str,
        purge: bool,
        force: bool,
    ) -> Result<(), Refusal> {
        let queue = &self.queues[&self.check_addressable(self.find_queue(name)?)?];
        let in_use = |cause: String| {
            Refusal::new(ReasonCode::OBJECT_IN_USE, name, cause).with_remedy(
                "Find its users with `baton connection list`, or delete it anyway with --force.",
            )
        };
        let (handles, depth) = (queue.links().count(), queue.backlog.depth);
        self.check_not_in_doubt(queue.id, name)?;
        if queue.is_system() || self.is_needed_by_gateway(queue) {
            return Err(Refusal::new(
                ReasonCode::OBJECT_IN_USE,
                name,
                "the queue manager needs it",
            )
            .with_remedy("To empty it, use `baton queue purge`."));
        } else if handles > 0 && !force {
            return Err(in_use(format!("it has {handles} open handles")));
        } else if queue.held() + queue.uncommitted_puts > 0 && !force {
            return Err(in_use("a unit of work is using it".to_owned()));
        } else if depth > 0 && !purge {
            return Err(Refusal::new(
                ReasonCode::Q_NOT_EMPTY,
                name,
                format!("its depth is {depth}"),
            ));
        }
        self.bridges.check_not_an_end(address::Kind::Queue, name)?;
        self.delete_queue(queue.id);
        if QueueName::is_pattern(name) {
            self.refresh_under(name);
        }
        Ok(())
    }

    /// Carries on with every resume, and answers those that are finished.
    pub(crate) fn advance_resumptions(&mut self) {
        for mut resumption in std::mem::take(&mut self.resumptions) {
            let (id, action) = (resumption.queue, resumption.action);
            let progress = match self.queues.contains_key(&id) {
                true => self.resume(id, &mut resumption.groups, action),
                false => Err(Refusal::new(ReasonCode::Q_DELETED, "", "the queue was deleted")),
            };
            let reply = match progress {
                Ok(()) if !resumption.groups.is_empty() => {
                    self.resumptions.push(resumption);
                    continue;
                }
                Ok(()) => self.show_queue(id),
                Err(refusal) => AdminReply::Refused(refusal),
            };
            let resumed = self.queues.get(&id).map_or(self.outbox.last_definition, |it| it.barrier);
            let after = self.outbox.join(resumed, self.outbox.latest());
            self.reply(resumption.link, resumption.tag, after, reply);
        }
    }
}
