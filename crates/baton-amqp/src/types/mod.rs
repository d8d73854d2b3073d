//! The composite types that travel in frames.

mod error;
mod link;
mod performative;
mod sasl;
mod state;
mod terminus;
mod transaction;

pub use error::{Error, condition};
pub use link::{
    Attach, Detach, Disposition, Flow, ReceiverSettleMode, Role, SenderSettleMode, Transfer,
};
pub use performative::{Begin, Close, End, Open, Performative};
pub use sasl::{
    SaslChallenge, SaslCode, SaslFrame, SaslInit, SaslMechanisms, SaslOutcome, SaslResponse,
};
pub use state::{DeliveryState, Modified, Outcome, Received};
pub use terminus::{
    AnyTarget, Coordinator, Durability, ExpiryPolicy, LifetimePolicy, Source, Target,
};
pub use transaction::{Control, TxnId};
