//! Limits that no setting changes.

/// The longest message body, in bytes.
pub const MAX_MESSAGE_LENGTH: u64 = 512 << 20;

/// A longer message is stored and moved in chunks of exactly this size, the last one excepted.
/// Everything before the body must fit in the first chunk.
pub const CHUNK_BYTES: usize = 256 << 10;

/// The most puts and gets in a connection's units of work, which keeps a commit to one bounded record.
pub const MAX_UNIT_MESSAGES: usize = 100_000;

/// The most units of work that one connection may have open.
pub const MAX_UNITS_PER_CONNECTION: usize = 4096;

/// The most links on one connection.
pub const MAX_LINKS: usize = 16_384;

/// The most rules of one client channel.
pub const MAX_CHANNEL_RULES: usize = 1000;

/// The most branches of global transactions, those settled by hand included.
pub const MAX_BRANCHES: usize = 4096;

/// The most gets and puts in all branches together, which keeps a checkpoint's manifest bounded.
/// A put counts once for each queue that it goes to.
pub const MAX_BRANCH_MESSAGES: usize = 100_000;

/// The most duplicate ids that one queue may be set to remember.
pub(crate) const MAX_DEDUP_IDS: usize = 10_000_000;

/// The longest name of a client's session, in bytes.
pub const MAX_SESSION_BYTES: usize = 64;

/// The longest queue name, in characters.
pub const MAX_NAME_CHARS: usize = 249;
