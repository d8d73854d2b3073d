//! AMQP 1.0 clients: frames become engine commands, and effects become frames.

mod admin;
mod assembler;
mod attach;
mod client;
mod errors;
mod fields;
mod filters;
mod handshake;
mod inbound;
mod outbound;
mod socket;

use std::sync::Arc;

pub use fields::read_field;
pub use socket::serve;

use crate::auth::Authenticator;
use crate::hub::Hub;

/// What every connection has in common.
pub struct Shared {
    pub hub: Arc<Hub>,
    pub auth: Authenticator,
    /// The queue manager's.
    pub name: String,
    pub epoch: u64,
}
