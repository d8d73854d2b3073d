//! Authority records become grants, and channel authentication records become channels' rules.
//!
//! Both are kept as they were given. What was derived from them is noted too, so that it can be
//! taken back without touching what was made natively. Nothing is derived that gives more than MQ
//! would.

mod addresses;
mod authorities;
mod enforcing;
mod grants;
mod holder;
mod partners;
mod profiles;
mod records;
mod rules;
mod subjects;

pub use authorities::Authorities;
pub use enforcing::{Policy, may_lack_rules, native_rules};
pub use partners::{Partners, without_binding};
