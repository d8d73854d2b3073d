//! The command line, run as users run it.

#[path = "../support/mod.rs"]
mod support;

mod admin;
mod consume;
mod demo;
mod get;
mod put;
mod run;
mod serve;
mod token;
