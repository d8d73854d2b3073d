//! Protocol headers and the envelope around a frame's body.
//!
//! A [`Connection`](crate::Connection) does its own framing. These functions also serve tools and
//! tests that speak the protocol a frame at a time.

use crate::codec::writer;
use crate::{DecodeError, Encode};

/// Starts the AMQP layer.
pub const AMQP_HEADER: [u8; 8] = *b"AMQP\x00\x01\x00\x00";
/// Starts the SASL layer.
pub const SASL_HEADER: [u8; 8] = *b"AMQP\x03\x01\x00\x00";
/// The frame size that every peer must accept.
pub(crate) const MIN_MAX_FRAME_SIZE: u32 = 512;
/// An empty frame, which only shows that its sender is alive.
pub const HEARTBEAT: [u8; ENVELOPE_LEN] = [0, 0, 0, 8, 2, 0, 0, 0];

pub(crate) const ENVELOPE_LEN: usize = 8;

/// The layer that a frame belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layer {
    /// The body is a [`Performative`](crate::Performative) and its payload.
    Amqp = 0,
    /// The body is a [`SaslFrame`](crate::SaslFrame).
    Sasl = 1,
}

/// A frame whose body is still encoded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Frame<'a> {
    /// The layer it belongs to.
    pub layer: Layer,
    /// The session it belongs to.
    pub channel: u16,
    /// Empty in a heartbeat.
    pub body: &'a [u8],
}

/// The size of the frame that `input` starts with, once its first four bytes are there.
#[inline]
pub fn size(input: &[u8]) -> Option<usize> {
    input.first_chunk().map(|size| u32::from_be_bytes(*size) as usize)
}

/// Opens the envelope of exactly one frame.
#[inline]
pub fn parse(frame: &[u8]) -> Result<Frame<'_>, DecodeError> {
    let &[_, _, _, _, offset_words, layer, high, low] =
        frame.first_chunk().ok_or(DecodeError::Invalid("a frame is shorter than 8 bytes"))?;
    let layer = match layer {
        0 => Layer::Amqp,
        1 => Layer::Sasl,
        _ => return Err(DecodeError::Invalid("a frame's type is neither AMQP nor SASL")),
    };
    let body = (frame.get(usize::from(offset_words) * 4..).filter(|_| offset_words >= 2))
        .ok_or(DecodeError::Invalid("a frame's data offset is out of range"))?;
    Ok(Frame { layer, channel: u16::from_be_bytes([high, low]), body })
}

/// Appends a whole frame.
pub fn write(out: &mut Vec<u8>, layer: Layer, channel: u16, body: &impl Encode, payload: &[u8]) {
    let start = begin(out, layer, channel, body);
    out.extend_from_slice(payload);
    finish(out, start);
}

/// Appends a frame up to its payload, and returns where it starts.
#[inline]
pub(crate) fn begin(out: &mut Vec<u8>, layer: Layer, channel: u16, body: &impl Encode) -> usize {
    let start = out.len();
    let [high, low] = channel.to_be_bytes();
    out.extend_from_slice(&[0, 0, 0, 0, 2, layer as u8, high, low]);
    body.encode(out);
    start
}

/// Fills in the size of the frame that runs from `start` to the end of `out`.
#[inline]
pub(crate) fn finish(out: &mut [u8], start: usize) {
    let size = writer::wide(out.len() - start);
    out[start..start + 4].copy_from_slice(&size);
}
