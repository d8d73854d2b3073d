//! The real engine, store and replication on a simulated clock, network and disk, replayable from a seed.
//!
//! This crate is internal to Baton, and has no stable interface.

mod directory;
mod disk;
pub mod group;
mod node;

pub use directory::Directory;
pub use disk::{Crash, SimDisk, Witness};
pub use node::{Node, Setup};

/// The seeds that a test should run: `quick` of them, or the range in `BATON_SEEDS`, such as
/// `0..10000` for a long run or `17..18` to replay a failure.
pub fn seeds(quick: u64) -> impl Iterator<Item = u64> {
    let range = std::env::var("BATON_SEEDS").map_or(0..quick, |text| {
        let bounds =
            text.split_once("..").and_then(|(a, b)| Some(a.parse().ok()?..b.parse().ok()?));
        bounds.expect("BATON_SEEDS is a range such as 0..1000")
    });
    // A failing test shows its output, and so its seed.
    range.inspect(|seed| println!("seed {seed}"))
}
