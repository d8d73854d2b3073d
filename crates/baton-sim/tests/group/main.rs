//! Replicated groups, under seeded workloads and faults. `docs/faults.md` lists the faults.

mod client;
mod disks;
mod encrypted;
mod group;
mod history;
mod members;
mod message;
mod nemesis;
mod partitions;
mod scene;
mod seeded;
mod sites;
mod units;
mod workload;
