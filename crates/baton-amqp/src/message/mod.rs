//! Messages: owned for applications, scanned and spliced in place for a broker.

mod contents;
mod header;
mod owned;
mod scan;
mod section;
mod splice;
mod walk;

pub use contents::{Contents, PREAMBLE_BYTES, Preamble};
pub use header::{EncodedHeader, Header};
pub use owned::{Body, Message, Properties};
pub use scan::{Encoded, Id, Keyed, Scan, scan, scan_front};
pub use splice::{Spliced, splice, with_reply_to};
pub use walk::{SectionShape, SectionWalk};
