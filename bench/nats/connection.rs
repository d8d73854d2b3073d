//! As much of the NATS protocol as the load needs. Messages are read where they lie in the buffer,
//! which a general client cannot offer, so that the client is not what is measured.

use std::net::SocketAddr;

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::Result;

pub const SUBJECT: &str = "bench";
const INPUT_BYTES: usize = 256 << 10;
const LINE_END: &[u8] = b"\r\n";

pub struct Connection {
    socket: TcpStream,
    input: BytesMut,
}

#[derive(Debug, PartialEq)]
enum Frame<'a> {
    /// Its body, and where to reply if anywhere.
    Message(&'a [u8], &'a [u8]),
    Ping,
    Pong,
    Info,
}

impl Connection {
    /// Returns once the server has dealt with `commands`.
    pub async fn open(server: SocketAddr, commands: &str) -> Result<Self> {
        let socket = TcpStream::connect(server).await?;
        socket.set_nodelay(true)?;
        let mut connection = Self { socket, input: BytesMut::with_capacity(INPUT_BYTES) };
        let greeting = format!("CONNECT {{\"verbose\":false}}\r\n{commands}PING\r\n");
        connection.write(greeting.as_bytes()).await?;
        while !connection.read(|_, _| Err("a message came before any was sent".into())).await? {}
        Ok(connection)
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.socket.write_all(bytes).await?)
    }

    /// Reads once, passes on each whole message with its reply subject, and tells whether a pong came.
    pub async fn read(
        &mut self,
        mut on_message: impl FnMut(&[u8], &[u8]) -> Result<()>,
    ) -> Result<bool> {
        self.input.reserve(INPUT_BYTES / 2);
        if self.socket.read_buf(&mut self.input).await? == 0 {
            return Err("the server closed the connection".into());
        }
        let mut has_pong = false;
        while let Some((frame, length)) = parse(&self.input)? {
            match frame {
                Frame::Message(body, reply_to) => on_message(body, reply_to)?,
                Frame::Ping => self.write(b"PONG\r\n").await?,
                Frame::Pong => has_pong = true,
                Frame::Info => {}
            }
            self.input.advance(length);
        }
        Ok(has_pong)
    }
}

/// The first frame and its length, if all of it has come.
fn parse(input: &[u8]) -> Result<Option<(Frame<'_>, usize)>> {
    let Some(last) = input.iter().position(|byte| *byte == b'\n') else { return Ok(None) };
    let (line, start) = (input[..last].trim_ascii_end(), last + 1);
    let frame = match line {
        b"PING" => Frame::Ping,
        b"PONG" => Frame::Pong,
        _ if line.starts_with(b"INFO ") => Frame::Info,
        _ if line.starts_with(b"MSG ") => {
            let mut words = line.rsplit(|byte| *byte == b' ');
            let size = words.next().unwrap_or_default();
            // Every subscription here has the id 1.
            let reply_to = words.next().filter(|word| *word != b"1").unwrap_or_default();
            let end = start + str::from_utf8(size)?.parse::<usize>()?;
            let is_whole = input.len() >= end + LINE_END.len();
            let message = || (Frame::Message(&input[start..end], reply_to), end + LINE_END.len());
            return Ok(is_whole.then(message));
        }
        _ => return Err(format!("the server said {}", line.escape_ascii()).into()),
    };
    Ok(Some((frame, start)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_counts_only_once_it_is_whole() {
        let input = b"MSG bench 1 4\r\na\r\nb\r\nPING\r\n";
        assert!((0..21).all(|length| parse(&input[..length]).unwrap().is_none()));
        assert_eq!(parse(input).unwrap(), Some((Frame::Message(b"a\r\nb", b""), 21)));
        let answerable = parse(b"MSG bench 1 ack.7 0\r\n\r\n").unwrap();
        assert_eq!(answerable, Some((Frame::Message(b"", b"ack.7"), 23)));
        assert_eq!(parse(&input[21..]).unwrap(), Some((Frame::Ping, 6)));
        assert!(parse(b"-ERR 'Slow Consumer'\r\n").is_err());
    }
}
