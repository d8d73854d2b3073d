//! Turning the pieces of a message's body sections into its bytes or text.

use baton_amqp::{Contents, Preamble};
use bytes::{Buf, Bytes};
use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZError, MZFlush, MZStatus};

use crate::compression::MAX_INFLATED_BYTES;
use crate::{Error, ReasonCode, Refusal, Result};

/// How much is inflated at a time.
const INFLATED_BYTES: usize = 64 << 10;

pub struct Decoder {
    sections: Layer,
    inflater: Option<Inflater>,
}

/// Body sections on their way to being contents.
#[derive(Default)]
struct Layer {
    input: Bytes,
    contents: Contents,
}

struct Inflater {
    state: Box<InflateState>,
    input: Bytes,
    /// The original body sections.
    sections: Layer,
    inflated: usize,
    has_ended: bool,
}

fn unreadable(why: impl std::fmt::Display) -> Error {
    Refusal::new(ReasonCode::FORMAT_ERROR, "", format!("the body cannot be streamed: {why}"))
        .with_remedy("Take it whole, or forward it.")
        .into()
}

impl Layer {
    fn next(&mut self) -> Result<Option<Bytes>> {
        self.contents.next(&mut self.input).map_err(unreadable)
    }
}

impl Decoder {
    pub fn new(start: Bytes, is_compressed: bool) -> Self {
        let inflater = is_compressed.then(|| Inflater {
            state: InflateState::new_boxed(DataFormat::Zlib),
            input: Bytes::new(),
            sections: Layer::default(),
            inflated: 0,
            has_ended: false,
        });
        Self { sections: Layer { input: start, ..Layer::default() }, inflater }
    }

    /// Called once [`next`](Self::next) has given `None`.
    pub fn push(&mut self, input: Bytes) {
        self.sections.input = input;
    }

    /// The next bytes of the body, or `None` if that needs more input.
    pub fn next(&mut self) -> Result<Option<Bytes>> {
        let Some(inflater) = &mut self.inflater else { return self.sections.next() };
        loop {
            if let Some(contents) = inflater.next()? {
                return Ok(Some(contents));
            }
            let Some(compressed) = self.sections.next()? else { return Ok(None) };
            inflater.input = compressed;
        }
    }

    /// What the body begins with, once that has been read.
    pub fn first(&self) -> Option<Preamble> {
        self.inflater.as_ref().map_or(&self.sections, |it| &it.sections).contents.first()
    }

    /// Fails if the message may not end here.
    pub fn finish(&self) -> Result<()> {
        self.sections.contents.finish().map_err(unreadable)?;
        match &self.inflater {
            Some(inflater) if !inflater.has_ended => Err(unreadable("its zlib data is cut short")),
            Some(inflater) => inflater.sections.contents.finish().map_err(unreadable),
            None => Ok(()),
        }
    }
}

impl Inflater {
    fn next(&mut self) -> Result<Option<Bytes>> {
        loop {
            let contents = self.sections.next()?;
            if contents.is_some() || self.has_ended {
                return Ok(contents);
            }
            let mut output = vec![0; INFLATED_BYTES];
            let step = inflate(&mut self.state, &self.input, &mut output, MZFlush::None);
            self.input.advance(step.bytes_consumed);
            self.inflated += step.bytes_written;
            match step.status {
                Ok(MZStatus::StreamEnd) => self.has_ended = true,
                Ok(MZStatus::Ok) | Err(MZError::Buf) => {}
                _ => return Err(unreadable("its zlib data is damaged")),
            }
            if self.inflated > MAX_INFLATED_BYTES {
                return Err(unreadable("it inflates to more than any message may hold"));
            } else if step.bytes_consumed + step.bytes_written == 0 {
                return Ok(None);
            }
            output.truncate(step.bytes_written);
            self.sections.input = output.into();
        }
    }
}

#[cfg(test)]
mod tests {
    use miniz_oxide::deflate::compress_to_vec_zlib;

    use super::*;

    fn section(contents: &[u8]) -> Vec<u8> {
        [&Preamble::data(contents.len() as u32).encode(), contents].concat()
    }

    fn inflated(compressed: &[u8], piece: usize) -> Result<Vec<u8>> {
        let (mut decoder, mut body) = (Decoder::new(Bytes::new(), true), Vec::new());
        for piece in section(compressed).chunks(piece) {
            decoder.push(Bytes::copy_from_slice(piece));
            while let Some(contents) = decoder.next()? {
                body.extend_from_slice(&contents);
            }
        }
        decoder.finish().map(|()| body)
    }

    #[test]
    fn compressed_data_inflates_in_any_pieces_and_only_if_it_is_intact() {
        let body: Vec<u8> = (0..300_000_u32).map(|index| (index / 1000) as u8).collect();
        let mut compressed = compress_to_vec_zlib(&section(&body), 6);
        for piece in [1, 100, usize::MAX] {
            assert!(inflated(&compressed, piece).unwrap() == body);
            assert!(inflated(&compressed[..compressed.len() - 1], piece).is_err());
        }
        *compressed.last_mut().unwrap() ^= 1;
        assert_eq!(inflated(&compressed, 100).unwrap_err().reason_code(), ReasonCode::FORMAT_ERROR);
    }
}
