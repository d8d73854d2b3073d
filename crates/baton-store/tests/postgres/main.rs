//! The database store, against a real PostgreSQL.

mod damage;
mod differential;
mod faults;
mod opening;
mod pair;
mod proxy;
mod server;
mod tls;
mod workload;
