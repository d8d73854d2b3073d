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
