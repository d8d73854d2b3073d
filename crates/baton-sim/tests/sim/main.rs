//! The engine and store together, under seeded workloads and faults.

mod client;
mod crash_points;
mod damage;
mod model;
mod ordering;
mod reference;
mod selecting;
mod space;
mod token_workers;
mod topics;
mod workload;
