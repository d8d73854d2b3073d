//! EMS's scripts and files, on a real engine that has no disk and no clients.

mod files;
mod round_trip;
mod scripts;
mod security;
mod site;
