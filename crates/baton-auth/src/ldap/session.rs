//! One connection to a directory (RFC 4511): StartTLS, simple bind and search.
//!
//! The `ldap3` crate panics on a malformed answer, which would stop the broker, and reads an answer
//! of any size.

use std::{fmt, io};

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::ber::{self, BOOLEAN, ENUMERATED, INTEGER, OCTETS, Reader, SEQUENCE, SET, element};
use crate::endpoint::{Endpoint, Stream};

const BIND: u8 = 0x60;
const BIND_DONE: u8 = 0x61;
const UNBIND: u8 = 0x42;
const SEARCH: u8 = 0x63;
const SEARCH_ENTRY: u8 = 0x64;
const SEARCH_DONE: u8 = 0x65;
const SEARCH_REFERENCE: u8 = 0x73;
const EXTENDED: u8 = 0x77;
const EXTENDED_DONE: u8 = 0x78;
const FIRST_CHOICE: u8 = 0x80;

const VERSION: u8 = 3;
const START_TLS: &str = "1.3.6.1.4.1.1466.20037";
const WHOLE_SUBTREE: u8 = 2;
const MAX_ANSWER_BYTES: usize = 1024 * 1024;
const MALFORMED: &str = "its answer is not LDAP";

pub struct Session {
    stream: Box<dyn Stream>,
    /// A session makes only a handful of requests.
    message_id: u8,
    unspent_bytes: usize,
}

pub struct Entry {
    pub dn: String,
    /// Those of the one attribute that was asked for.
    pub values: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ResultCode(u32);

impl Session {
    pub async fn open(endpoint: &Endpoint, start_tls: bool) -> Result<Self, String> {
        let mut session = Self::over(endpoint.connect().await?);
        if start_tls {
            session.send(element(EXTENDED, element(FIRST_CHOICE, START_TLS))).await?;
            session.result(EXTENDED_DONE).await?.require_success("StartTLS")?;
        }
        // Nothing is read ahead, so nothing sent in clear can pass for a later answer.
        session.stream = endpoint.secure(session.stream).await?;
        Ok(session)
    }

    fn over(stream: Box<dyn Stream>) -> Self {
        Self { stream, message_id: 0, unspent_bytes: MAX_ANSWER_BYTES }
    }

    pub async fn bind(&mut self, dn: &str, password: &str) -> Result<ResultCode, String> {
        let fields =
            [element(INTEGER, [VERSION]), element(OCTETS, dn), element(FIRST_CHOICE, password)];
        self.send(element(BIND, fields.concat())).await?;
        self.result(BIND_DONE).await
    }

    /// A `limit` of 0 leaves it to the server. Referrals are not followed.
    pub async fn search(
        &mut self,
        base: &str,
        filter: Vec<u8>,
        attribute: &str,
        limit: u8,
    ) -> Result<(Vec<Entry>, ResultCode), String> {
        let (follow_aliases, time_limit, names_only) = ([0], [0], [0]);
        let fields = [
            element(OCTETS, base),
            element(ENUMERATED, [WHOLE_SUBTREE]),
            element(ENUMERATED, follow_aliases),
            element(INTEGER, [limit]),
            element(INTEGER, time_limit),
            element(BOOLEAN, names_only),
            filter,
            element(SEQUENCE, element(OCTETS, attribute)),
        ];
        self.send(element(SEARCH, fields.concat())).await?;
        let mut entries = Vec::new();
        loop {
            match self.receive().await? {
                (SEARCH_ENTRY, content) => entries.push(Entry::parse(&content).ok_or(MALFORMED)?),
                (SEARCH_REFERENCE, _) => {}
                (SEARCH_DONE, content) => return Ok((entries, ResultCode::parse(&content)?)),
                _ => return Err(MALFORMED.to_owned()),
            }
        }
    }

    /// Only a courtesy, so it does not matter if it fails.
    pub async fn close(mut self) {
        let _ = self.send(element(UNBIND, [])).await;
        let _ = self.stream.shutdown().await;
    }

    async fn send(&mut self, operation: Vec<u8>) -> Result<(), String> {
        self.message_id += 1;
        let message = element(SEQUENCE, [element(INTEGER, [self.message_id]), operation].concat());
        self.stream.write_all(&message).await.map_err(lost)?;
        self.stream.flush().await.map_err(lost)
    }

    async fn result(&mut self, expected: u8) -> Result<ResultCode, String> {
        match self.receive().await? {
            (tag, content) if tag == expected => ResultCode::parse(&content),
            _ => Err(MALFORMED.to_owned()),
        }
    }

    async fn receive(&mut self) -> Result<(u8, Vec<u8>), String> {
        let &[SEQUENCE, first] = &self.read(2).await?[..] else { return Err(MALFORMED.to_owned()) };
        let tail = self.read(ber::length_tail(first).ok_or(MALFORMED)?).await?;
        let message = self.read(ber::length(first, &tail)).await?;
        let mut fields = Reader(&message);
        match fields.number(INTEGER).zip(fields.any()) {
            Some((id, (tag, content))) if id == u32::from(self.message_id) => {
                Ok((tag, content.to_vec()))
            }
            Some((0, (EXTENDED_DONE, notice))) => {
                Err(format!("it ended the connection with {}", ResultCode::parse(notice)?))
            }
            _ => Err(MALFORMED.to_owned()),
        }
    }

    async fn read(&mut self, length: usize) -> Result<Vec<u8>, String> {
        let too_long = || format!("its answers are longer than {MAX_ANSWER_BYTES} bytes");
        self.unspent_bytes = self.unspent_bytes.checked_sub(length).ok_or_else(too_long)?;
        let mut bytes = vec![0; length];
        self.stream.read_exact(&mut bytes).await.map_err(lost)?;
        Ok(bytes)
    }
}

fn lost(error: io::Error) -> String {
    format!("the connection was lost: {error}")
}

impl Entry {
    fn parse(content: &[u8]) -> Option<Self> {
        let text = |bytes| str::from_utf8(bytes).ok().map(str::to_owned);
        let mut fields = Reader(content);
        let mut entry = Self { dn: text(fields.take(OCTETS)?)?, values: Vec::new() };
        let mut attributes = Reader(fields.take(SEQUENCE)?);
        while !attributes.0.is_empty() {
            let mut attribute = Reader(attributes.take(SEQUENCE)?);
            attribute.take(OCTETS)?;
            let mut values = Reader(attribute.take(SET)?);
            while !values.0.is_empty() {
                entry.values.extend(text(values.take(OCTETS)?));
            }
        }
        Some(entry)
    }
}

impl ResultCode {
    pub const SUCCESS: Self = Self(0);

    /// The server's own words are left unread, since they could quote a password.
    fn parse(result: &[u8]) -> Result<Self, String> {
        Ok(Self(Reader(result).number(ENUMERATED).ok_or(MALFORMED)?))
    }

    pub fn require_success(self, action: &str) -> Result<(), String> {
        (self == Self::SUCCESS).then_some(()).ok_or_else(|| format!("{action} got {self}"))
    }

    /// Servers differ in the code that they give for a locked or disabled account.
    pub fn blames_the_user(self) -> bool {
        matches!(self.0, 19 | 48 | 49 | 50 | 53)
    }
}

impl fmt::Display for ResultCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let meaning = match self.0 {
            1 => "operations error",
            2 => "protocol error",
            4 => "size limit exceeded",
            8 => "stronger authentication required",
            10 => "referral",
            13 => "confidentiality required",
            19 => "constraint violation",
            32 => "no such object",
            34 => "invalid DN",
            48 => "inappropriate authentication",
            49 => "invalid credentials",
            50 => "insufficient access",
            51 => "busy",
            52 => "unavailable",
            53 => "unwilling to perform",
            other => return write!(f, "result {other}"),
        };
        write!(f, "result {} ({meaning})", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(id: u8, tag: u8, content: &[u8]) -> Vec<u8> {
        element(SEQUENCE, [element(INTEGER, [id]), element(tag, content)].concat())
    }

    fn entry() -> Vec<u8> {
        message(
            1,
            SEARCH_ENTRY,
            b"\x04\x04cn=a\x30\x0e\x30\x0c\x04\x02cn\x31\x06\x04\x01a\x04\x01b",
        )
    }

    fn answer() -> Vec<u8> {
        let done = message(1, SEARCH_DONE, b"\x0a\x01\x00\x04\x00\x04\x00");
        [entry(), message(1, SEARCH_REFERENCE, b"\x04\x01x"), done].concat()
    }

    async fn search(answer: Vec<u8>) -> Result<Vec<Entry>, String> {
        let stream = tokio::io::join(io::Cursor::new(answer), tokio::io::sink());
        Ok(Session::over(Box::new(stream)).search("", Vec::new(), "cn", 0).await?.0)
    }

    #[tokio::test]
    async fn entries_are_read_and_references_passed_over() {
        let [Entry { dn, values }] = &search(answer()).await.unwrap()[..] else { panic!() };
        assert_eq!(dn, "cn=a");
        assert_eq!(values, &["a", "b"]);
    }

    #[tokio::test]
    async fn a_damaged_answer_never_panics_and_a_cut_one_is_an_error() {
        for at in 0..answer().len() {
            assert!(search(answer()[..at].to_vec()).await.is_err());
            for byte in 0..=u8::MAX {
                let mut damaged = answer();
                damaged[at] = byte;
                assert!(search(damaged).await.map_or(0, |entries| entries.len()) <= 1);
            }
        }
    }

    #[tokio::test]
    async fn an_endless_or_stray_answer_is_an_error() {
        let cases = [
            (b"\x30\x84\xff\xff\xff\xff".to_vec(), "longer than"),
            (entry().repeat(MAX_ANSWER_BYTES / 20), "longer than"),
            (message(2, SEARCH_DONE, b"\x0a\x01\x00"), MALFORMED),
            (message(0, EXTENDED_DONE, b"\x0a\x01\x34"), "result 52 (unavailable)"),
        ];
        for (answer, words) in cases {
            assert!(search(answer).await.err().unwrap().contains(words), "{words}");
        }
    }
}
