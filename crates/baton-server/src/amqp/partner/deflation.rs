//! A link's payloads as one deflate stream, so that short messages gain from those before them.

use bytes::Bytes;
use miniz_oxide::deflate::core::{CompressorOxide, TDEFLFlush, compress_to_output};
use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZError, MZFlush};

/// No sender puts more in a frame: a message's first chunk, with what is spliced into it.
const MAX_FRAME_BYTES: usize = 1 << 20;
const FASTEST: u8 = 1;

pub struct Deflater(Box<CompressorOxide>);

pub struct Inflater(Box<InflateState>);

impl Deflater {
    pub fn new() -> Self {
        let mut compressor = Box::<CompressorOxide>::default();
        compressor.set_format_and_level(DataFormat::Raw, FASTEST);
        Self(compressor)
    }

    /// The far end can read all of these from the result.
    pub fn deflate(&mut self, parts: impl IntoIterator<Item = Bytes>) -> Bytes {
        let mut out = Vec::new();
        let parts = parts.into_iter().map(|part| (part, TDEFLFlush::None));
        for (part, flush) in parts.chain([(Bytes::new(), TDEFLFlush::Sync)]) {
            compress_to_output(&mut self.0, &part, flush, |bytes| {
                out.extend_from_slice(bytes);
                true
            });
        }
        out.into()
    }
}

impl Inflater {
    pub fn new() -> Self {
        Self(InflateState::new_boxed(DataFormat::Raw))
    }

    /// `None` for a frame that is malformed, or holds too much.
    pub fn inflate(&mut self, mut frame: &[u8]) -> Option<Vec<u8>> {
        let (mut out, mut length) = (vec![0; (4 * frame.len()).clamp(2048, MAX_FRAME_BYTES)], 0);
        loop {
            let step = inflate(&mut self.0, frame, &mut out[length..], MZFlush::None);
            (frame, length) = (&frame[step.bytes_consumed..], length + step.bytes_written);
            let is_stuck = step.bytes_consumed + step.bytes_written == 0;
            if step.status.is_err_and(|error| error != MZError::Buf) || length > MAX_FRAME_BYTES {
                return None;
            } else if length == out.len() {
                out.resize(2 * length, 0);
            } else if is_stuck {
                out.truncate(length);
                return frame.is_empty().then_some(out);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_message_is_whole_at_its_last_frame_however_it_is_cut() {
        let (mut deflater, mut inflater) = (Deflater::new(), Inflater::new());
        for (length, frame) in [(1, 9), (300, 1), (2048, 999), (300_000, 7), (500_000, 1 << 16)] {
            let message: Vec<u8> = (0..length).map(|at: usize| (at * at / 1000) as u8).collect();
            let deflated =
                deflater.deflate([message[..1].to_vec().into(), message[1..].to_vec().into()]);
            let read = deflated.chunks(frame).flat_map(|frame| inflater.inflate(frame).unwrap());
            assert!(read.eq(message), "{length}");
        }
    }

    #[test]
    fn a_bomb_or_junk_is_refused() {
        let bomb = Deflater::new().deflate([vec![0; 8 * MAX_FRAME_BYTES].into()]);
        assert_eq!(Inflater::new().inflate(&bomb), None);
        assert_eq!(Inflater::new().inflate(&[0xff; 20]), None);
    }
}
