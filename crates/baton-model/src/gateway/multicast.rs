//! The attributes of a multicast channel.

use super::GatewayAttribute;
use super::attributes::catalogue;
use crate::attribute::values::*;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MulticastAttributes {
    pub address: String,
}

pub(super) const CATALOGUE: &[GatewayAttribute] = catalogue! {
    multicast.address [] (Multicast) "GROUP:PORT", parse_text, plain, "Where it sends.";
};

impl MulticastAttributes {
    pub(super) fn contradiction(&self) -> Option<&'static str> {
        self.address.is_empty().then_some("a multicast channel needs an address")
    }
}
