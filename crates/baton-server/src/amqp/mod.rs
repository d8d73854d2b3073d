//! AMQP 1.0 clients: frames become engine commands, and effects become frames.

mod admin;
mod assembler;
mod attach;
mod backup;
mod challenge;
mod client;
mod direct;
pub mod errors;
mod facts;
pub mod fields;
pub mod filters;
mod handshake;
mod inbound;
mod joining;
mod login;
mod notices;
mod outbound;
mod partner;
mod reports;
mod resolution;
mod roles;
mod socket;
mod xa;

use std::sync::Arc;

pub use admin::{MAX_REQUEST_BYTES, attributes_of_user, check_urls, take_password};
pub use assembler::{Assembler, Origin};
use baton_engine::Encoding;
pub use direct::Direct;
pub use inbound::PutContext;
pub use joining::Joiner;
pub use login::Proof;
pub use notices::log;
pub use outbound::first_parts;
pub use partner::attach_to_partner;
pub use socket::{serve, serve_dialled};

use crate::auth::Authenticator;
use crate::board::Board;
use crate::front_desk::FindActive;
use crate::hub::Hub;

pub const ENCODING: Encoding = Encoding {
    read_field: fields::read_field,
    render_report: reports::render_report,
    render_trigger: crate::programs::trigger::render,
    render_event: baton_compat::messages::render_event,
    for_retry: baton_compat::dlq::for_retry,
    body_length: baton_compat::messages::body_length,
    // An amqp-value section with null.
    empty_message: &[0x00, 0x53, 0x77, 0x40],
};

/// What every connection to one engine has in common.
pub struct Shared {
    pub hub: Arc<Hub>,
    pub auth: Arc<Authenticator>,
    /// The queue manager's.
    pub name: String,
    pub epoch: u64,
    pub backups: crate::backup::Backups,
    pub board: Arc<Board>,
    /// Only the front desk of a standby has this.
    pub find_active: Option<FindActive>,
}
