//! Takes the place of `kerberos.rs` in a build without that feature. Its types have no values.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use bytes::Bytes;

use crate::config::KerberosConfig;
use crate::identity::{Failure, Identity};
use crate::ldap::Directory;
use crate::workers::Workers;

pub enum Kerberos {}
pub struct Negotiation(Infallible);

impl Kerberos {
    pub fn new(_: &KerberosConfig, _: Arc<Workers>) -> Result<Self, String> {
        Err("this baton was built without Kerberos; build it with --features kerberos".to_owned())
    }

    pub fn begin(&self) -> Negotiation {
        match *self {}
    }
}

impl Negotiation {
    pub async fn step(
        self,
        _: Bytes,
        _: Option<&Directory>,
    ) -> Result<ControlFlow<Identity, (Self, Bytes)>, Failure> {
        match self.0 {}
    }
}
