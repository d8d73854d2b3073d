//! Arithmetic on 32-bit counters that wrap.

/// The furthest that one counter can be ahead of another.
pub const MAX_DISTANCE: u32 = i32::MAX as u32;

/// How far `to` is ahead of `from`; zero if it is behind.
#[inline]
pub fn ahead(from: u32, to: u32) -> u32 {
    match to.wrapping_sub(from) {
        distance @ ..=MAX_DISTANCE => distance,
        _ => 0,
    }
}
