//! TLS for Baton's listeners and clients, on rustls.
//!
//! An [`Acceptor`] is the server's end and a [`Connector`] the client's. Both take their
//! certificates from files, PEM or PKCS#12, and can take new ones while they run. An [`Authority`]
//! makes such files. Every failure is a [`TlsError`] that names its cause.
//!
//! Sessions are never resumed, so each connection's certificate meets the current revocation lists.
//!
//! This crate is internal to Baton, and has no stable interface.

#![warn(missing_docs)]

mod acceptor;
mod authority;
mod certificate;
mod connector;
mod error;
mod explain;
mod formats;
mod identity;
mod name;
mod read_ahead;
mod session;
mod trust;
mod watched;
mod witness;

use std::sync::{Arc, LazyLock};

use rustls::crypto::CryptoProvider;

pub use acceptor::{Acceptor, ServerFiles, ServerStream};
pub use authority::{Authority, Issued, is_host, layout};
pub use certificate::Certificate;
pub use connector::{ClientFiles, Connector};
pub use error::TlsError;
pub use formats::{DEFAULT_PASSWORD, read_password, read_secret};
pub use session::ClientSession;

type Result<T, E = TlsError> = std::result::Result<T, E>;

fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but builds in seconds")]
    static PROVIDER: LazyLock<Arc<CryptoProvider>> =
        LazyLock::new(|| Arc::new(rustls::crypto::ring::default_provider()));
    PROVIDER.clone()
}
