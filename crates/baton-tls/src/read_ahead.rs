//! Fewer system calls under load: rustls asks its socket for only 4 KiB at a time.

use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

const BUFFER_BYTES: usize = 64 << 10;

/// Has a buffer only while input comes faster than it is asked for, so an idle one costs nothing.
#[derive(Debug)]
pub struct ReadAhead {
    socket: TcpStream,
    buffer: BytesMut,
    /// The latest read took all that it could, so more is likely to be waiting.
    is_behind: bool,
}

impl ReadAhead {
    pub(crate) fn new(socket: TcpStream) -> Self {
        Self { socket, buffer: BytesMut::new(), is_behind: false }
    }
}

impl AsyncRead for ReadAhead {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { socket, buffer, is_behind } = self.get_mut();
        if buffer.is_empty() && *is_behind {
            buffer.reserve(BUFFER_BYTES);
            match pin!(socket.read_buf(buffer)).poll(context)? {
                Poll::Ready(count) => *is_behind = count >= BUFFER_BYTES,
                Poll::Pending => {
                    (*buffer, *is_behind) = (BytesMut::new(), false);
                    return Poll::Pending;
                }
            }
        } else if buffer.is_empty() {
            *buffer = BytesMut::new();
            ready!(Pin::new(socket).poll_read(context, out))?;
            *is_behind = out.remaining() == 0;
            return Poll::Ready(Ok(()));
        }
        let count = buffer.len().min(out.remaining());
        out.put_slice(&buffer[..count]);
        buffer.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for ReadAhead {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
