//! What stands between a socket and the engine: TLS, logins, the lobby, and the audit log.

mod audit;
mod config;
mod lobby;
mod local;
mod tls;

pub use audit::Audit;
pub use config::{SecurityConfig, SecurityOverrides};
pub(crate) use config::{SecurityFile, TlsFile};
pub use lobby::{Lobby, Ticket};
pub use local::LocalUrl;
pub use tls::Tls;
