//! The events of channels, routes and transports.

use baton_model::admin::Event;
use baton_model::attribute::ChannelEvents;
use baton_model::gateway::{Family, GatewayState};
use baton_model::record::QueueId;
use baton_model::wire::CHANNEL_EVENT_QUEUE;

use super::events::{Address, Detailed};
use crate::store_id::StoreSet;
use crate::{Engine, StoreId};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Started,
    /// It was idle or altered, or the far end went.
    Ended,
    Retrying,
    Failed,
    StoppedByUser,
}

impl Engine {
    /// Follows whatever may have changed a gateway's state.
    pub(crate) fn announce_gateway(&mut self, id: QueueId) {
        let Some(gateway) = self.network.gateways.by_id.get_mut(&id) else { return };
        let before = std::mem::replace(&mut gateway.announced, gateway.state);
        let change = match gateway.state {
            state if state == before => return,
            GatewayState::Running => Change::Started,
            GatewayState::Retrying => Change::Retrying,
            GatewayState::Stopped if gateway.problem.is_some() => Change::Failed,
            GatewayState::Stopped => Change::StoppedByUser,
            _ if before == GatewayState::Running => Change::Ended,
            _ => return,
        };
        let gateway = &self.network.gateways.by_id[&id];
        let mut event = self
            .channel_event(&gateway.name, change)
            .with("channel_type", gateway.attributes.kind)
            .with("partner", gateway.partner.as_deref().unwrap_or_default());
        if let Some(problem) = gateway.problem.as_ref().filter(|_| change != Change::Started) {
            event = event.with("cause_code", problem.code.0).with("cause", &problem.cause);
        }
        if gateway.family() == Family::Route {
            let topic = match change {
                Change::Started => "route.connect",
                _ if before == GatewayState::Running => "route.disconnect",
                Change::StoppedByUser => "route.disconnect",
                _ => "route.error",
            };
            self.monitor(topic, |_| event.clone());
        }
        self.raise_for_channel(event, change);
    }

    pub(crate) fn announce_client_channel(&mut self, name: &str, is_stopped: bool) {
        let change = if is_stopped { Change::StoppedByUser } else { Change::Started };
        self.raise_for_channel(
            self.channel_event(name, change).with("channel_type", "client"),
            change,
        );
    }

    fn channel_event(&self, name: &str, change: Change) -> Event {
        let (kind, reason_code, qualifier) = match change {
            Change::Started => ("channel_started", 2282, ""),
            Change::Ended => ("channel_stopped", 2283, "ok"),
            Change::Retrying => ("channel_stopped", 2283, "retry"),
            Change::Failed => ("channel_stopped", 2283, "error"),
            Change::StoppedByUser => ("channel_stopped_by_user", 2279, ""),
        };
        self.event(kind, name).with("reason_code", reason_code).with("qualifier", qualifier)
    }

    fn raise_for_channel(&mut self, event: Event, change: Change) {
        let is_routine = matches!(change, Change::Started | Change::Ended);
        let least = if is_routine { ChannelEvents::Enabled } else { ChannelEvents::Exception };
        if self.manager.channel_events >= least {
            // Being stopped is part of a channel's definition.
            let to = Address::Queue(CHANNEL_EVENT_QUEUE, None);
            self.send_event(event.clone(), to, StoreSet::of(StoreId::JOURNAL));
        }
        self.keep_event(event);
    }
}
