//! A client's established connection, without I/O of its own.

use std::io::{self, BufRead, Write};

use bytes::BytesMut;
use rustls::ClientConnection;

use crate::error::Kind;
use crate::explain::Scene;
use crate::trust::TrustFiles;
use crate::{Certificate, Result, TlsError};

/// The most that waits, encrypted, for room in the socket.
const UNSENT_BYTES: usize = 256 << 10;

/// Encrypts and decrypts for a caller that reads and writes the socket itself.
pub struct ClientSession {
    connection: ClientConnection,
    ours: Option<Certificate>,
    theirs: Option<Certificate>,
}

impl ClientSession {
    pub(crate) fn new(mut connection: ClientConnection, scene: &Scene<'_>) -> Self {
        connection.set_buffer_limit(Some(UNSENT_BYTES));
        Self { connection, ours: scene.ours.cloned(), theirs: scene.theirs.cloned() }
    }

    /// Takes all of `received`, and appends to `plain` what is then whole.
    pub fn decrypt(&mut self, mut received: &[u8], plain: &mut BytesMut) -> Result<()> {
        loop {
            let mut reader = self.connection.reader();
            while let Ok(chunk @ [_, ..]) = reader.fill_buf() {
                let length = chunk.len();
                plain.extend_from_slice(chunk);
                reader.consume(length);
            }
            if received.is_empty() {
                return Ok(());
            }
            let taken = self.connection.read_tls(&mut received);
            // After the server's close_notify it takes nothing more.
            if taken.map_err(|error| TlsError::new(Kind::Broken, error))? == 0 {
                return Ok(());
            }
            if let Err(error) = self.connection.process_new_packets() {
                let (ours, theirs) = (self.ours.as_ref(), self.theirs.as_ref());
                let trust = &TrustFiles::default();
                return Err(Scene { peer: "server", theirs, ours, trust }.explain(&error));
            }
        }
    }

    /// Takes as much of `plain` as there is room for, and says how much. It awaits
    /// [`flush`](Self::flush).
    pub fn encrypt(&mut self, plain: &[u8]) -> io::Result<usize> {
        self.connection.writer().write(plain)
    }

    /// Whether anything awaits [`flush`](Self::flush).
    pub fn has_unsent(&self) -> bool {
        self.connection.wants_write()
    }

    /// Writes all that has been encrypted. After an error, such as `WouldBlock`, the rest stays.
    pub fn flush(&mut self, socket: &mut dyn Write) -> io::Result<()> {
        while self.has_unsent() {
            if self.connection.write_tls(socket)? == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
        }
        Ok(())
    }

    /// Tells the server, at the next flush, that nothing more will come.
    pub fn close(&mut self) {
        self.connection.send_close_notify();
    }
}
