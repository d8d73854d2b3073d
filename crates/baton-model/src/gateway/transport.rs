//! The attributes that only transports have.

use super::GatewayAttribute;
use super::attributes::catalogue;
use crate::attribute::values::*;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TransportAttributes {
    pub daemon: String,
}

pub(super) const CATALOGUE: &[GatewayAttribute] = catalogue! {
    transport.daemon [] (Tibrv) "[tcp:][HOST:]PORT", parse_text, plain, "The Rendezvous daemon.";
};
