//! What the engine does, one concept to a module.

mod cache;
mod dispatch;
mod expiry;
mod links;
mod outcomes;
mod placing;
mod puts;
mod queues;
mod routing;
mod stop;
mod subscriptions;
mod units;

pub use links::Ending;
pub use stop::Phase;
