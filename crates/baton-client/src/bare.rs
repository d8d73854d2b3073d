//! A connection that has been dialled and opened, for a queue manager to speak on itself.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use baton_amqp::{Connection, SessionId};
use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::Instant;

use crate::socket::{Reader, Writer};
use crate::{ClientBuilder, Error, Refusal};

const READ_BYTES: usize = 64 << 10;

pub struct Bare {
    pub amqp: Connection,
    pub session: SessionId,
    /// The origin of the times given to `amqp`.
    pub started: Instant,
    /// The far end's container id.
    pub name: String,
    pub address: SocketAddr,
    pub is_tls: bool,
    pub stream: Stream,
}

pub struct Stream {
    pub(crate) reader: Reader,
    pub(crate) writer: Writer,
    /// Read, and not yet taken.
    pub(crate) input: BytesMut,
}

/// What an error on the wire says.
pub fn refusal_in(error: &baton_amqp::Error) -> Refusal {
    Error::from_wire(Some(error), "").refusal().clone()
}

/// Why the far end closed, and whether dialling again would defy a decision of a person's.
pub fn ending_in(error: Option<&baton_amqp::Error>) -> (Refusal, bool) {
    let error = Error::from_close(error);
    (error.refusal().clone(), error.forbids_reconnecting())
}

/// What a builder would log in with.
pub struct Proofs {
    pub has_user: bool,
    pub has_certificate: bool,
}

/// Fails if the URL or the certificates are unusable.
pub fn proofs(builder: &ClientBuilder) -> Result<Proofs, Error> {
    let (url, security) = (builder.url.clone()?, &builder.settings.security);
    security.connector(url.is_tls)?;
    let has_certificate = security.files.certificate.is_some();
    Ok(Proofs { has_user: url.credentials.is_some(), has_certificate })
}

fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        other => other.map(Some),
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { reader, input, .. } = &mut *self;
        while input.is_empty() {
            ready!(reader.poll_ready(context))?;
            input.reserve(READ_BYTES);
            if unless_blocked(reader.try_read(input))? == Some(0) {
                break;
            }
        }
        let count = input.len().min(into.remaining());
        into.put_slice(&input[..count]);
        input.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        loop {
            ready!(self.writer.poll_ready(context))?;
            if let Some(count) = unless_blocked(self.writer.try_write(bytes))? {
                return Poll::Ready(Ok(count));
            }
        }
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.writer.has_unsent() {
            ready!(self.as_mut().poll_write(context, &[]))?;
        }
        Poll::Ready(Ok(()))
    }

    /// The socket is shut when it is dropped.
    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
