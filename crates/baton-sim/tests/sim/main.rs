//! The engine and store together, under seeded workloads and faults.

mod branches;
mod client;
mod crash_points;
mod damage;
mod encryption;
mod export;
mod labels;
mod limits;
mod links;
mod model;
mod ordered_workers;
mod ordering;
mod reference;
mod repeats;
mod returning;
mod selecting;
mod space;
mod stepping;
mod stores;
mod takeover;
mod token_workers;
mod topics;
mod turns;
mod upkeep;
mod wires;
mod workload;
