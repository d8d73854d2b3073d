//! What the engine does, one concept to a module.

mod admission;
mod branches;
mod cache;
mod credit;
mod dead_letters;
mod delivery;
mod dispatch;
mod expiry;
mod halts;
mod inheritance;
mod links;
mod locks;
mod naming;
mod notices;
mod opening;
mod ordering;
mod outcomes;
mod overflow;
mod placing;
mod preparing;
mod puts;
mod queues;
mod relocation;
mod reports;
mod resolution;
mod routing;
mod stop;
mod subscriptions;
mod timers;
mod units;

pub use links::Ending;
pub use naming::wrong_type;
pub use puts::PutAnswer;
pub use relocation::Relocations;
pub use stop::Phase;
