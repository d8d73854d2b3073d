//! Times the engine alone on one thread, and prints a line of JSON for each window.

mod mixes;
mod rig;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use mixes::{Mix, Stream, Units};
use rig::Rig;

#[global_allocator]
static ALLOCATOR: baton_memory::Allocator = baton_memory::Allocator;

const USAGE: &str = "usage: engine-load B|E WINDOWS MILLISECONDS BYTES";

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    match run(&Vec::from_iter(std::env::args().skip(1))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("engine-load: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[String]) -> Result<()> {
    let [name, windows, millis, size] = arguments else { return Err(USAGE.into()) };
    let (Ok(windows), Ok(millis), Ok(size)) = (windows.parse(), millis.parse(), size.parse())
    else {
        return Err(USAGE.into());
    };
    let mut rig = Rig::new(size)?;
    let mut mix: Box<dyn Mix> = match name.as_str() {
        "B" => Box::new(Stream::open(&mut rig)?),
        "E" => Box::new(Units::open(&mut rig)?),
        _ => return Err(USAGE.into()),
    };
    for _ in 0..windows {
        let (began, commands, before) = (Instant::now(), rig.commands(), rig.accepted);
        while began.elapsed() < Duration::from_millis(millis) {
            mix.round(&mut rig)?;
        }
        let (commands, messages) = (rig.commands() - commands, rig.accepted - before);
        let seconds = began.elapsed().as_secs_f64();
        println!(r#"{{"commands": {commands}, "messages": {messages}, "seconds": {seconds}}}"#);
    }
    Ok(())
}
