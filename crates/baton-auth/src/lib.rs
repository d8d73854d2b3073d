//! Who a client is: the server's side of SASL, and the sources of identity behind it.
//!
//! A server makes one [`Logins`]. For each connection it offers [`Logins::mechanisms`], calls
//! [`Logins::begin`] with the client's choice, and gives each response to [`Exchange::step`] until
//! that proves or refuses. What the user may then do is not decided here.
//!
//! This crate is internal to Baton, and has no stable interface.

mod built_in;
mod callout;
mod config;
mod endpoint;
mod exchange;
mod http;
mod identity;
mod jwt;
#[cfg_attr(not(feature = "kerberos"), path = "no_kerberos.rs")]
mod kerberos;
mod ldap;
mod logins;
mod recent;
mod scram;
mod throttle;
mod workers;

pub use config::AuthConfig;
pub use exchange::{Exchange, Step, Transport};
pub use identity::{Account, Accounts, Identity};
pub use logins::Logins;
pub use throttle::origin;
