//! Turning an upload into the pieces of a message.

use baton_amqp::{Message as Sections, Preamble};
use baton_model::limits::{CHUNK_BYTES, MAX_MESSAGE_LENGTH};
use baton_model::utf8::Validator;
use baton_model::wire;
use bytes::{BufMut, Bytes, BytesMut};
use miniz_oxide::DataFormat;
use miniz_oxide::deflate::core::{CompressorOxide, TDEFLFlush, compress_to_output};
use tokio::io::AsyncReadExt;

use super::Upload;
use super::transfer::Pieces;
use crate::state::Piece;
use crate::{Body, Error, ErrorKind, ReasonCode, Refusal, Result, compression};

pub struct Encoder<'a> {
    /// Absent once it has gone out with the first piece.
    head: Option<Sections>,
    /// That of the only section. Without it, each piece is a section, and the broker joins them.
    preamble: Option<Preamble>,
    body: Source<'a>,
    deflater: Option<Deflater>,
}

impl<'a> Encoder<'a> {
    pub fn new(upload: Upload<'a>) -> Result<Self> {
        if let Some(length) = upload.length.filter(|length| *length > MAX_MESSAGE_LENGTH) {
            let cause =
                format!("the body has {length} bytes, and the most is {MAX_MESSAGE_LENGTH}");
            return Err(Error::refused(ReasonCode::MSG_TOO_BIG_FOR_Q_MGR, "", cause));
        }
        let mut head = Sections::clone(upload.head.clone().with_body(Body::None).sections());
        head.footer = Default::default();
        head.message_annotations.remove(wire::JOIN_SECTIONS);
        let is_text = upload.is_text;
        let mut preamble = upload.length.map(|length| Preamble { is_text, length: length as u32 });
        // The broker cannot join sections that are inside compressed data.
        let deflater = preamble.take_if(|_| compression::is_wanted(&head)).map(Deflater::new);
        if deflater.is_some() {
            compression::mark(&mut head);
        }
        let body = Source { upload, read: 0, text: Validator::default() };
        Ok(Self { head: Some(head), preamble, body, deflater })
    }

    async fn next_contents(&mut self) -> Result<(Bytes, bool)> {
        let Some(deflater) = &mut self.deflater else { return self.body.read().await };
        loop {
            if let Some(compressed) = deflater.take() {
                return Ok(compressed);
            }
            let (plain, is_last) = self.body.read().await?;
            deflater.push(&plain, is_last);
            tokio::task::yield_now().await;
        }
    }
}

impl Pieces for Encoder<'_> {
    async fn next(&mut self) -> Result<Piece> {
        let (contents, is_last) = self.next_contents().await?;
        let own = Preamble::data(contents.len() as u32);
        let mut before = Vec::new();
        if let Some(mut head) = self.head.take() {
            if self.preamble.is_none() && !is_last {
                head.message_annotations.insert(wire::JOIN_SECTIONS, true);
            }
            head.encode(&mut before);
            before.extend(self.preamble.unwrap_or(own).encode());
        } else if self.preamble.is_none() && !contents.is_empty() {
            before.extend(own.encode());
        }
        Ok(Piece { parts: [before.into(), contents], is_last })
    }
}

/// Reads a body, and holds it to what was said of it.
struct Source<'a> {
    upload: Upload<'a>,
    read: u64,
    text: Validator,
}

impl Source<'_> {
    /// A full chunk, or else the last bytes.
    async fn read(&mut self) -> Result<(Bytes, bool)> {
        let Upload { reader, length, is_text, observer, .. } = &mut self.upload;
        let mut chunk = BytesMut::with_capacity(CHUNK_BYTES).limit(CHUNK_BYTES);
        let failed = |error| Error::from_io("read", error);
        while chunk.has_remaining_mut() && reader.read_buf(&mut chunk).await.map_err(failed)? > 0 {}
        let is_last = chunk.has_remaining_mut();
        let chunk = chunk.into_inner().freeze();
        self.read += chunk.len() as u64;
        let read = self.read;
        if let Some(length) = length.filter(|length| read > *length || (is_last && read < *length))
        {
            let found = if read > length { "more".to_owned() } else { format!("only {read}") };
            let cause = format!("the body was to have {length} bytes, and has {found}");
            let refusal = Refusal::new(ReasonCode::DATA_LENGTH_ERROR, "", cause);
            return Err(Error::new(ErrorKind::Invalid, refusal));
        } else if *is_text && !(self.text.push(&chunk) && (!is_last || self.text.is_valid())) {
            let (cause, remedy) = ("the text is not valid UTF-8", "Put it as bytes.");
            return Err(Error::invalid(ReasonCode::FORMAT_ERROR, "", cause, remedy));
        }
        observer.iter_mut().for_each(|observer| observer(read));
        Ok((chunk, is_last))
    }
}

struct Deflater {
    compressor: Box<CompressorOxide>,
    output: BytesMut,
    has_ended: bool,
}

impl Deflater {
    fn new(preamble: Preamble) -> Self {
        let mut compressor = Box::<CompressorOxide>::default();
        compressor.set_format_and_level(DataFormat::Zlib, compression::LEVEL);
        let mut deflater = Self { compressor, output: BytesMut::new(), has_ended: false };
        deflater.push(&preamble.encode(), false);
        deflater
    }

    fn push(&mut self, plain: &[u8], is_last: bool) {
        let flush = if is_last { TDEFLFlush::Finish } else { TDEFLFlush::None };
        // It stops early only if its output is refused.
        let (_, taken) = compress_to_output(&mut self.compressor, plain, flush, |bytes| {
            self.output.extend_from_slice(bytes);
            true
        });
        assert_eq!(taken, plain.len());
        self.has_ended = is_last;
    }

    /// A full chunk or the last bytes, if either is ready.
    fn take(&mut self) -> Option<(Bytes, bool)> {
        match self.output.len() > CHUNK_BYTES {
            true => Some((self.output.split_to(CHUNK_BYTES).freeze(), false)),
            false => self.has_ended.then(|| (self.output.split().freeze(), true)),
        }
    }
}
