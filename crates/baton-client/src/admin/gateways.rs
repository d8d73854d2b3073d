//! Admin commands for gateways: routes, transports, and the channels that are not for clients.

use baton_model::gateway::{Family, GatewayStatus, Resolution};

use super::*;

/// The answer to [`Admin::gateway_ping`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ping {
    /// The queue manager that answered.
    pub manager: String,
    /// How long the question took there and back.
    pub round_trip: Duration,
}

#[doc(hidden)]
impl Admin {
    /// Creates a gateway, with attributes such as `[("type", "receiver")]`. It starts at once.
    pub async fn gateway_create(
        &self,
        family: Family,
        name: &str,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<GatewayStatus> {
        let (name, attributes) = (name.to_owned(), settings(attributes));
        self.gateway(AdminRequest::GatewayCreate { family, name, attributes }).await
    }

    /// Changes some of a gateway's attributes. Any connection that it has is made anew.
    pub async fn gateway_alter(
        &self,
        family: Family,
        name: &str,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<GatewayStatus> {
        let (name, attributes) = (name.to_owned(), settings(attributes));
        self.gateway(AdminRequest::GatewayAlter { family, name, attributes }).await
    }

    /// One gateway's state, counts and attributes.
    pub async fn gateway_show(&self, family: Family, name: &str) -> Result<GatewayStatus> {
        self.gateway(AdminRequest::GatewayShow { family, name: name.to_owned() }).await
    }

    /// Deletes a gateway. With `purge`, the messages that it keeps are discarded instead of
    /// preventing that.
    pub async fn gateway_delete(&self, family: Family, name: &str, purge: bool) -> Result<()> {
        let request = AdminRequest::GatewayDelete { family, name: name.to_owned(), purge };
        ask!(self, request, AdminReply::Done => ())
    }

    /// The gateways of one family, in name order.
    pub async fn gateway_list(&self, family: Family) -> Result<Vec<GatewayStatus>> {
        ask!(self, AdminRequest::GatewayList { family }, AdminReply::Gateways(all) => all)
    }

    /// Ends a stop, or the pause before a retry.
    pub async fn gateway_start(&self, family: Family, name: &str) -> Result<GatewayStatus> {
        self.gateway(AdminRequest::GatewayStart { family, name: name.to_owned() }).await
    }

    /// Stops a gateway until it is started, also through a restart. Its messages wait.
    pub async fn gateway_stop(&self, family: Family, name: &str) -> Result<GatewayStatus> {
        self.gateway(AdminRequest::GatewayStop { family, name: name.to_owned() }).await
    }

    /// Has a sender channel or a route dial its far end, and ask whether it would be taken.
    pub async fn gateway_ping(&self, family: Family, name: &str) -> Result<Ping> {
        let request = AdminRequest::GatewayPing { family, name: name.to_owned() };
        ask!(self, request, AdminReply::Pinged { manager, round_trip_us } => {
            Ping { manager, round_trip: Duration::from_micros(round_trip_us) }
        })
    }

    /// Has a sender or receiver channel accept a new partner, and give its next message this
    /// number, or else 1.
    pub async fn channel_reset(&self, name: &str, sequence: Option<u64>) -> Result<GatewayStatus> {
        self.gateway(AdminRequest::ChannelReset { name: name.to_owned(), sequence }).await
    }

    /// Settles the messages that a stopped sender channel has in doubt.
    pub async fn channel_resolve(&self, name: &str, action: Resolution) -> Result<GatewayStatus> {
        self.gateway(AdminRequest::ChannelResolve { name: name.to_owned(), action }).await
    }

    async fn gateway(&self, request: AdminRequest) -> Result<GatewayStatus> {
        ask!(self, request, AdminReply::Gateway(it) => *it)
    }
}
