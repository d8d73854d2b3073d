//! One connection to a daemon.
//!
//! The daemon speaks first. The two swap a version and options, the client describes its session
//! twice, and from then on either sends packets when it likes. Nothing is acknowledged.

use std::collections::BTreeSet;

use bytes::{Buf, Bytes, BytesMut};

use crate::echoes::Echoes;
use crate::packet::{self, Packet, Splitter};
use crate::{Advisory, Failure, FormatError, Message, Publication, Subject, Value, advisory};

const VERSION: [u32; 3] = [0, 4, 0];
/// The first word is the step: the daemon offers, the client answers, the daemon agrees.
const OPTIONS: [u32; 16] = [3, 2, 0, 1, 0, 4 << 24, 4 << 24, 0, 0, 0, 0, 0, 0, 0, 0, 0];
const OFFER: u32 = 2;
const AGREEMENT: u32 = 1;
/// The release whose clients name their own sessions.
const RELEASE: [(&str, i32); 3] = [("vmaj", 5), ("vmin", 4), ("vupd", 2)];

const CONTROL_INBOX: u64 = 1;
const RECEIPT_INBOX: u64 = 2;
const FIRST_REPLY_INBOX: u64 = 3;
const RECEIPT_FIELD: &str = "receipt";

#[derive(Clone, Debug, Default)]
pub struct Login {
    pub user: String,
    pub service: String,
    pub network: String,
    /// Tells this session from every other on the daemon's host.
    pub nonce: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The session has begun.
    Connected,
    /// Another client's, on a subject that is listened to.
    Message(Publication),
    /// A message for the [`Client::reply_inbox`] of this number.
    Reply(u64, Publication),
    /// The daemon has read everything before the [`Client::ask_receipt`] of this number.
    Receipt(u64),
    Advisory(Advisory),
    /// `packet` is absent if it was too long to keep.
    Unreadable {
        subject: Option<Subject>,
        packet: Option<Bytes>,
        error: FormatError,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Awaiting {
    Version,
    Offer,
    Agreement,
    Host,
    Welcome,
    Messages,
}

/// Give it what the socket reads with [`next_event`](Self::next_event), and write its
/// [`output`](Self::output). Everything else must wait for [`Event::Connected`].
#[derive(Debug)]
pub struct Client {
    login: Login,
    awaiting: Awaiting,
    session: String,
    splitter: Splitter,
    output: BytesMut,
    listening: BTreeSet<Subject>,
    echoes: Echoes,
    receipts_asked: u64,
}

impl Client {
    pub fn new(login: Login) -> Self {
        Self {
            login,
            awaiting: Awaiting::Version,
            session: String::new(),
            splitter: Splitter::default(),
            output: BytesMut::new(),
            listening: BTreeSet::new(),
            echoes: Echoes::default(),
            receipts_asked: 0,
        }
    }

    /// What is to be sent. The caller removes what it has written.
    pub fn output(&mut self) -> &mut BytesMut {
        &mut self.output
    }

    /// The session's name, which no other has.
    pub fn session(&self) -> &str {
        &self.session
    }

    pub fn listen(&mut self, subject: &Subject) -> Result<(), FormatError> {
        if self.listening.insert(subject.clone()) {
            self.output.extend_from_slice(&packet::about(packet::LISTEN, subject)?);
        }
        Ok(())
    }

    pub fn cancel(&mut self, subject: &Subject) -> Result<(), FormatError> {
        if self.listening.remove(subject) {
            self.output.extend_from_slice(&packet::about(packet::CANCEL, subject)?);
        }
        Ok(())
    }

    /// Gives the number of the next receipt, until which it may take 32 bytes. It never comes back
    /// as an event.
    pub fn publish(&mut self, publication: &Publication) -> Result<u64, FormatError> {
        self.output.extend_from_slice(&publication.encode()?);
        if self.listening.iter().any(|it| it.matches(&publication.subject)) {
            self.echoes.expect(publication, self.receipts_asked + 1);
        }
        Ok(self.receipts_asked + 1)
    }

    /// Sends a message to this session's own inbox. The daemon reads in order, so its return shows
    /// that all before it were read. Numbers count from 1, and a later receipt implies the earlier.
    pub fn ask_receipt(&mut self) -> Result<u64, FormatError> {
        self.receipts_asked += 1;
        let message = Message::default().with(RECEIPT_FIELD, Value::U64(self.receipts_asked));
        let request = Publication::new(self.inbox(RECEIPT_INBOX)?, None, &message)?;
        self.output.extend_from_slice(&request.encode()?);
        Ok(self.receipts_asked)
    }

    /// A subject on which only this session listens.
    pub fn reply_inbox(&self, number: u64) -> Result<Subject, FormatError> {
        self.inbox(FIRST_REPLY_INBOX.saturating_add(number))
    }

    fn inbox(&self, last_word: impl std::fmt::Display) -> Result<Subject, FormatError> {
        Subject::new(&format!("_INBOX.{}.{last_word}", self.session))
    }

    fn inbox_number(&self, subject: &Subject) -> Option<u64> {
        let rest = subject.as_str().strip_prefix("_INBOX.")?.strip_prefix(&self.session)?;
        rest.strip_prefix('.')?.parse().ok()
    }

    /// Takes bytes from `input` up to the next event. `None` means that it needs more.
    pub fn next_event(&mut self, input: &mut BytesMut) -> Result<Option<Event>, Failure> {
        while matches!(self.awaiting, Awaiting::Version | Awaiting::Offer | Awaiting::Agreement) {
            if !self.greet(input)? {
                return Ok(None);
            }
        }
        while let Some(packet) = self.splitter.next(input)? {
            let event = match self.awaiting {
                Awaiting::Messages => self.classify(packet),
                _ => self.begin_session(packet)?,
            };
            if event.is_some() {
                return Ok(event);
            }
        }
        Ok(None)
    }

    /// Takes the next record of the greeting, if it has come.
    fn greet(&mut self, input: &mut BytesMut) -> Result<bool, Failure> {
        let words = if self.awaiting == Awaiting::Version { VERSION.len() } else { OPTIONS.len() };
        if input.len() < words * 4 {
            return Ok(false);
        }
        let mut record = input.split_to(words * 4);
        let (answer, next): (&[u32], _) = match (self.awaiting, record.get_u32()) {
            (Awaiting::Version, 0) => (&VERSION, Awaiting::Offer),
            (Awaiting::Offer, OFFER) => (&OPTIONS, Awaiting::Agreement),
            (Awaiting::Offer | Awaiting::Agreement, AGREEMENT) => {
                self.describe_session()?;
                (&[], Awaiting::Host)
            }
            _ => return Err(Failure::Protocol("its greeting is of another kind")),
        };
        self.output.extend(answer.iter().flat_map(|word| word.to_be_bytes()));
        self.awaiting = next;
        Ok(true)
    }

    /// The first time it has no name yet, since that begins with the daemon's address.
    fn describe_session(&mut self) -> Result<(), FormatError> {
        let Login { user, service, network, .. } = &self.login;
        let mut packet = packet::of_type(packet::INITIALISE).with("userid", user.as_str().into());
        if !self.session.is_empty() {
            packet.push("session", self.session.as_str().into());
        }
        packet.push("service", service.as_str().into());
        packet.push("network", network.as_str().into());
        if !self.session.is_empty() {
            packet.push("control", self.inbox(CONTROL_INBOX)?.as_str().into());
        }
        RELEASE.into_iter().for_each(|(name, number)| packet.push(name, Value::I32(number)));
        self.output.extend_from_slice(&packet.encode()?);
        Ok(())
    }

    fn begin_session(&mut self, packet: Packet) -> Result<Option<Event>, Failure> {
        let unexpected = || Failure::Protocol("its answer to a new session is of another kind");
        let Packet::Whole(packet) = packet else { return Err(unexpected()) };
        let answer = Publication::decode(&packet).map_err(|_| unexpected())?;
        let fields = answer.message().map_err(|_| unexpected())?;
        match (self.awaiting, answer.subject.as_str(), fields.get("ipaddr")) {
            (_, "RVD.INITREFUSED", _) => {
                let code = fields.get("error").and_then(Value::as_u64).unwrap_or(0);
                Err(Failure::Refused { code })
            }
            (Awaiting::Host, "RVD.INITRESP", Some(Value::Address(host))) => {
                self.session = format!("{:08X}.{:016X}", host.to_bits(), self.login.nonce);
                self.describe_session()?;
                self.awaiting = Awaiting::Welcome;
                Ok(None)
            }
            (Awaiting::Welcome, "_RV.INFO.SYSTEM.RVD.CONNECTED", _) => {
                self.listen(&self.inbox('>')?)?;
                advisory::SUBJECTS.iter().try_for_each(|it| self.listen(&Subject::new(it)?))?;
                self.awaiting = Awaiting::Messages;
                Ok(Some(Event::Connected))
            }
            _ if answer.subject.is_system() => Ok(Advisory::of(&answer).map(Event::Advisory)),
            _ => Err(unexpected()),
        }
    }

    fn classify(&mut self, packet: Packet) -> Option<Event> {
        let (subject, packet, error) = match packet {
            Packet::TooLong(subject) => (subject, None, FormatError::TooLong),
            Packet::Whole(packet) => match Publication::decode(&packet) {
                Ok(publication) => return self.hear(publication),
                Err(error) => (packet::subject_in(&packet), Some(packet), error),
            },
        };
        Some(Event::Unreadable { subject, packet, error })
    }

    fn hear(&mut self, publication: Publication) -> Option<Event> {
        if publication.subject.is_system() {
            return Advisory::of(&publication).map(Event::Advisory);
        }
        if self.echoes.take(&publication) {
            return None;
        }
        match self.inbox_number(&publication.subject) {
            None => Some(Event::Message(publication)),
            Some(RECEIPT_INBOX) => {
                let number = publication.message().ok()?.get(RECEIPT_FIELD)?.as_u64()?;
                (number <= self.receipts_asked).then(|| {
                    self.echoes.forget_up_to(number);
                    Event::Receipt(number)
                })
            }
            Some(number) => Some(Event::Reply(number.checked_sub(FIRST_REPLY_INBOX)?, publication)),
        }
    }
}
