//! Logins through the public interface. Real directories, realms and clients are in `tests/interop`.

mod built_in;
mod callout;
mod certificates;
mod settings;
mod support;
mod tokens;
