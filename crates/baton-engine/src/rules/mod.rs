//! What the engine does, one concept to a module.

mod cache;
mod dispatch;
mod expiry;
mod links;
mod outcomes;
mod puts;
mod queues;
mod stop;
mod units;

pub use links::Ending;
pub use stop::Phase;

use baton_model::{ReasonCode, Refusal};

/// Why a unit of work that answers a delivery which has already gone back must not commit.
pub fn lost_delivery() -> Refusal {
    let cause = "it answered a delivery that had already gone back to its queue";
    Refusal::new(ReasonCode::BACKED_OUT, "", cause)
}
