//! Everything that is defined, as the commands that would define it again.

use baton_model::access::{DEFAULT_CHANNEL, PASSWORD, VERIFIER};
use baton_model::admin::{AdminRequest, Definitions, EntryKind};
use baton_model::attribute::{Settings, StoreType};

use crate::Engine;
use crate::queue::Kind;

fn without(mut settings: Settings, is_left_out: impl Fn(&str, &str) -> bool) -> Settings {
    settings.retain(|name, value| !is_left_out(name, value));
    settings
}

impl Engine {
    /// Each comes after those that it needs. Passwords are left out.
    pub(super) fn all_definitions(&self) -> Definitions {
        let mut commands = vec![AdminRequest::ManagerAlter { attributes: self.manager.settings() }];
        self.add_stores(&mut commands);
        self.add_gateways(&mut commands);
        self.add_destinations(&mut commands);
        self.add_access(&mut commands);
        let entries = EntryKind::ALL.iter().flat_map(|kind| self.entries_of(*kind));
        commands.extend(entries.map(|entry| AdminRequest::EntryPut { entry }));
        Definitions {
            manager: self.config.name.clone(),
            dev: self.config.create_on_use,
            replicated: self.config.replicated,
            commands,
        }
    }

    fn add_stores(&self, commands: &mut Vec<AdminRequest>) {
        let mut specs: Vec<_> = self.stores.defined().map(|(_, store)| &store.spec).collect();
        specs.sort_by_key(|spec| &spec.name);
        for spec in specs {
            let is_database = spec.attributes.kind == StoreType::Dbstore;
            let attributes = without(spec.attributes.shown(), |name, value| {
                name == PASSWORD || (value.is_empty() && !is_database)
            });
            commands.push(AdminRequest::StoreCreate { name: spec.name.clone(), attributes });
        }
    }

    fn add_gateways(&self, commands: &mut Vec<AdminRequest>) {
        let mut gateways: Vec<_> = self.network.gateways.by_id.values().collect();
        gateways.sort_by_key(|gateway| (gateway.family(), &gateway.name));
        for gateway in gateways {
            let (family, name) = (gateway.family(), || gateway.name.clone());
            let attributes = without(gateway.own.clone(), |name, _| name == PASSWORD);
            commands.push(AdminRequest::GatewayCreate { family, name: name(), attributes });
            commands.extend(
                gateway.is_stopped().then(|| AdminRequest::GatewayStop { family, name: name() }),
            );
        }
    }

    fn add_destinations(&self, commands: &mut Vec<AdminRequest>) {
        let queues = || self.names.values().map(|id| &self.queues[id]);
        for queue in queues().filter(|queue| matches!(queue.kind, Kind::Local)) {
            let (name, attributes) = (queue.name.to_string(), queue.own.clone());
            // The others of the queue manager's own come and go with their gateways.
            if !name.starts_with('$') || queue.is_system() || queue.is_pattern() {
                commands.push(AdminRequest::QueueCreate { name, attributes });
            }
        }
        let mut topics: Vec<_> =
            self.topics.defined.values().filter(|topic| topic.creator.is_none()).collect();
        topics.sort_by_key(|topic| &topic.name);
        commands.extend(topics.into_iter().map(|topic| AdminRequest::TopicCreate {
            name: topic.name.to_string(),
            attributes: topic.own.clone(),
        }));
        commands.extend(self.list_bridges().into_iter().map(|it| AdminRequest::BridgeCreate {
            source: it.source,
            target: it.target,
            selector: it.selector,
        }));
        let durables = self.topics.named.iter().filter(|(key, _)| key.durable);
        commands.extend(durables.filter_map(|(key, id)| {
            let subscription = self.queues[id].subscription()?;
            Some(AdminRequest::SubscriptionCreate {
                name: key.name.clone(),
                client_id: key.client_id.clone(),
                topic: subscription.topic.to_string(),
                selector: subscription.selector.as_ref().map(|it| it.as_str().to_owned()),
                no_local: subscription.no_local.is_some(),
                shared: subscription.shared,
            })
        }));
    }

    fn add_access(&self, commands: &mut Vec<AdminRequest>) {
        commands.extend(self.access.users.iter().map(|(name, (_, user))| {
            let attributes = without(user.settings(), |name, _| name == VERIFIER);
            AdminRequest::UserCreate { name: name.clone(), attributes }
        }));
        commands.extend(self.access.groups.iter().map(|(name, (_, group))| {
            AdminRequest::GroupCreate { name: name.clone(), attributes: group.settings() }
        }));
        let grants = self.access.grants.list().into_iter();
        commands.extend(grants.map(|grant| AdminRequest::Grant { grant }));
        for named in self.access.channels.values() {
            let (name, channel) = (|| named.name.clone(), &named.channel);
            if named.name == DEFAULT_CHANNEL && *channel == Default::default() {
                continue;
            }
            let is_apart = |name: &str, _: &str| name == "stopped" || name.starts_with("rule.");
            let attributes = without(channel.settings(), is_apart);
            commands.push(AdminRequest::ChannelCreate { name: name(), attributes });
            commands
                .push(AdminRequest::ChannelRulesSet { name: name(), rules: channel.rules.clone() });
            commands.extend(channel.stopped.then(|| AdminRequest::ChannelStop { name: name() }));
        }
    }
}
