//! The two ends of a connection's socket, with TLS or without.

use std::io::{self, ErrorKind, IoSlice, Write};
use std::sync::Arc;
use std::task::{Context, Poll};

use baton_tls::ClientSession;
use bytes::BytesMut;
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

const ENCRYPTED_BYTES: usize = 128 << 10;

pub fn split(socket: TcpStream, session: Option<ClientSession>) -> (Reader, Writer) {
    let (reading, writing) = socket.into_split();
    let session = session.map(|session| Arc::new(Mutex::new(session)));
    let encrypted = Vec::with_capacity(if session.is_some() { ENCRYPTED_BYTES } else { 0 });
    (
        Reader { socket: reading, session: session.clone(), encrypted },
        Writer { socket: writing, session },
    )
}

/// A failure of TLS comes as an [`io::Error`] around a [`baton_tls::TlsError`].
pub struct Reader {
    socket: OwnedReadHalf,
    session: Option<Arc<Mutex<ClientSession>>>,
    encrypted: Vec<u8>,
}

impl Reader {
    /// Adds to `input`, and gives 0 at the end of the stream. Under TLS the count is not that of
    /// the bytes added, which may be none. Dropping the future loses nothing.
    pub async fn read(&mut self, input: &mut BytesMut) -> io::Result<usize> {
        if self.session.is_none() {
            return self.socket.read_buf(input).await;
        }
        let count = self.socket.read_buf(&mut self.encrypted).await?;
        self.decrypt(input).map(|()| count)
    }

    pub fn poll_ready(&self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket.as_ref().poll_read_ready(context)
    }

    pub fn peer_address(&self) -> io::Result<std::net::SocketAddr> {
        self.socket.peer_addr()
    }

    /// [`read`](Self::read) without waiting.
    pub fn try_read(&mut self, input: &mut BytesMut) -> io::Result<usize> {
        if self.session.is_none() {
            return self.socket.try_read_buf(input);
        }
        let count = self.socket.try_read_buf(&mut self.encrypted)?;
        self.decrypt(input).map(|()| count)
    }

    /// Adds what TLS has received, which includes anything that came with its handshake.
    pub fn decrypt(&mut self, input: &mut BytesMut) -> io::Result<()> {
        let Some(session) = &self.session else { return Ok(()) };
        let decrypted = session.lock().decrypt(&self.encrypted, input);
        self.encrypted.clear();
        decrypted.map_err(io::Error::other)
    }
}

pub struct Writer {
    socket: OwnedWriteHalf,
    session: Option<Arc<Mutex<ClientSession>>>,
}

impl Writer {
    /// How many bytes it took. They may leave from now on, though TLS can still hold some: call
    /// again, with or without more, while it [`has_unsent`](Self::has_unsent).
    pub fn try_write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(session) = &self.session else { return self.socket.try_write(bytes) };
        let (mut session, socket) = (session.lock(), &mut NeverWaiting(&self.socket));
        session.flush(socket)?;
        let count = session.encrypt(bytes)?;
        // The bytes are taken whatever happens here, and the next call meets the same error.
        let _ = session.flush(socket);
        Ok(count)
    }

    pub fn has_unsent(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.lock().has_unsent())
    }

    pub fn poll_ready(&self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket.as_ref().poll_write_ready(context)
    }

    pub async fn write_all(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() || self.has_unsent() {
            self.socket.writable().await?;
            match self.try_write(bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some(session) = self.session.as_ref().filter(|_| !self.has_unsent()) {
            let mut session = session.lock();
            session.close();
            let _ = session.flush(&mut NeverWaiting(&self.socket));
        }
    }
}

struct NeverWaiting<'a>(&'a OwnedWriteHalf);

impl Write for NeverWaiting<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.try_write(bytes)
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        self.0.try_write_vectored(slices)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
