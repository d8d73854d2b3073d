//! The command line, run as users run it.

#[path = "../support/mod.rs"]
mod support;

mod access;
mod admin;
mod backup;
mod consume;
mod damage;
mod demo;
mod encryption;
mod failover;
mod gateways;
mod get;
mod manual;
mod ordering;
mod postgres;
mod put;
mod readiness;
mod recovery;
mod replica;
mod request;
mod run;
mod selecting;
mod serve;
mod standby;
mod stores;
mod streams;
mod tls;
mod token;
mod topics;
mod transaction;
