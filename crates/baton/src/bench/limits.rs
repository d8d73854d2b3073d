//! `baton bench limits`: the rates that this disk and network allow any broker that syncs.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use super::Result;
use super::probe::{self, Disk, ScratchFile};
use super::scenario::Scenario;

#[derive(Serialize)]
struct Limits {
    buffered: Disk,
    direct: Option<Disk>,
    /// The better of the two, figure by figure.
    #[serde(flatten)]
    best: Disk,
    round_trip_seconds: f64,
    /// Messages a second.
    rates: BTreeMap<Scenario, f64>,
}

pub fn report(directory: &Path, size: usize, json: bool) -> Result<()> {
    let limits = Limits::measure(directory, size)
        .map_err(|error| format!("cannot measure in {}: {error}", directory.display()))?;
    let mut out = io::stdout();
    if json {
        writeln!(out, "{}", serde_json::to_string_pretty(&limits)?)?;
    } else {
        limits.print(&mut out)?;
    }
    Ok(())
}

impl Limits {
    fn measure(directory: &Path, size: usize) -> io::Result<Self> {
        let file = ScratchFile::create(directory)?;
        let (buffered, direct) = (file.buffered()?, file.direct()?);
        let other = direct.unwrap_or(buffered);
        let best = Disk {
            sync_seconds: buffered.sync_seconds.min(other.sync_seconds),
            sync_p99_seconds: buffered.sync_p99_seconds.min(other.sync_p99_seconds),
            bytes_per_second: buffered.bytes_per_second.max(other.bytes_per_second),
        };
        let round_trip_seconds = probe::round_trip_seconds(size)?;
        let serial = |trips: f64| 1.0 / (best.sync_seconds + trips * round_trip_seconds);
        let rates = BTreeMap::from([
            (Scenario::A, serial(1.0)),
            (Scenario::B, best.bytes_per_second / size as f64),
            (Scenario::E1, serial(1.0)),
            (Scenario::E8, 8.0 * serial(1.0)),
            // The token, the message and the commit each cost a round trip.
            (Scenario::T, serial(3.0)),
        ]);
        Ok(Self { buffered, direct, best, round_trip_seconds, rates })
    }

    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        for (name, disk) in [("Buffered", Some(self.buffered)), ("Direct", self.direct)] {
            let Some(Disk { sync_seconds, sync_p99_seconds, bytes_per_second }) = disk else {
                continue;
            };
            let (micros, megabytes) = (sync_seconds * 1e6, bytes_per_second / 1e6);
            let p99 = sync_p99_seconds * 1e6;
            writeln!(
                out,
                "{name} writes: {micros:.0} µs to sync 4 KiB (p99 {p99:.0}), {megabytes:.0} MB/s synced"
            )?;
        }
        writeln!(out, "Loopback round trip: {:.0} µs\n", self.round_trip_seconds * 1e6)?;
        writeln!(out, "{:<8}  {:>10}  LOAD", "SCENARIO", "LIMIT/S")?;
        for (scenario, rate) in &self.rates {
            writeln!(out, "{scenario:<8}  {rate:>10.0}  {}", scenario.description())?;
        }
        Ok(())
    }
}
