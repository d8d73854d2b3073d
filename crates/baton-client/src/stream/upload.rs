//! A message to put, whose body is still to be read.

use std::fmt;
use std::pin::Pin;

use tokio::io::AsyncRead;

use super::Observer;
use crate::{Body, Message};

/// A message whose body is read while it is put, 256 KiB at a time.
///
/// ```no_run
/// # use baton_client::{Body, Client, Message, Upload};
/// # async fn example(client: Client, scan: &[u8]) -> baton_client::Result<()> {
/// let head = Message::new(Body::None).with_property("page", 1);
/// client.put_stream("SCANS", Upload::bytes(scan).with_head(head)).await
/// # }
/// ```
#[must_use]
pub struct Upload<'a> {
    pub(super) head: Message,
    pub(super) reader: Pin<Box<dyn AsyncRead + Send + 'a>>,
    pub(super) length: Option<u64>,
    pub(super) is_text: bool,
    pub(super) observer: Option<Observer<'a>>,
}

impl<'a> Upload<'a> {
    /// All that `reader` gives, as a persistent message of bytes.
    pub fn bytes(reader: impl AsyncRead + Send + 'a) -> Self {
        let (head, reader) = (Message::new(Body::None), Box::pin(reader));
        Self { head, reader, length: None, is_text: false, observer: None }
    }

    /// A persistent text message. AMQP needs its length in bytes first. If it turns out not to be
    /// UTF-8, the put fails with 2110.
    pub fn text(reader: impl AsyncRead + Send + 'a, length: u64) -> Self {
        Self { is_text: true, ..Self::bytes(reader).with_length(length) }
    }

    /// States the body's length, so that one that is too long is refused at once. If the reader
    /// gives more or less, the put fails with 2010.
    pub fn with_length(self, bytes: u64) -> Self {
        Self { length: Some(bytes), ..self }
    }

    /// Takes everything but the body from this message: persistence, priority, ids and properties.
    /// [Compression](Message::with_compression) takes effect only if the length is stated.
    pub fn with_head(self, head: Message) -> Self {
        Self { head, ..self }
    }

    /// Has `observer` told how many bytes have been read so far.
    pub fn on_progress(self, observer: impl FnMut(u64) + Send + Sync + 'a) -> Self {
        Self { observer: Some(Box::new(observer)), ..self }
    }
}

impl fmt::Debug for Upload<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Upload");
        shown.field("head", &self.head).field("length", &self.length).finish_non_exhaustive()
    }
}
