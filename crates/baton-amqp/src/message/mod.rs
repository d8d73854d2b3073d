//! Messages: owned for applications, scanned and spliced in place for a broker.

mod header;
mod owned;
mod scan;
mod section;
mod splice;
mod walk;

pub use header::{EncodedHeader, Header};
pub use owned::{Body, Message, Properties};
pub use scan::{Encoded, Id, Keyed, Scan, scan};
pub use splice::{Spliced, splice};
pub use walk::SectionWalk;
