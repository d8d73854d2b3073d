//! Protocol headers, SASL, open and close.

use std::time::Duration;

use bytes::Bytes;

use super::{
    CallError, Connection, Event, IdleTimeout, Inbound, Outbound, ProtocolError, SaslStep,
};
use crate::frame::{AMQP_HEADER, Layer, MIN_MAX_FRAME_SIZE, SASL_HEADER};
use crate::{
    Close, Encode, Error, Open, SaslChallenge, SaslCode, SaslFrame, SaslInit, SaslMechanisms,
    SaslOutcome, SaslResponse, condition,
};

/// Tells a client that the open it is reading only makes way for a close.
const ESTABLISHMENT_FAILED: &str = "amqp:connection-establishment-failed";

impl Connection {
    /// As a client, chooses a mechanism.
    pub fn sasl_init(&mut self, init: SaslInit) -> Result<(), CallError> {
        self.take_sasl_step(SaslStep::Init, &init, SaslStep::Verdict)
    }

    /// As a client, answers a challenge.
    pub fn sasl_response(&mut self, response: Bytes) -> Result<(), CallError> {
        self.take_sasl_step(SaslStep::Response, &SaslResponse { response }, SaslStep::Verdict)
    }

    /// As a server, asks for another step.
    pub fn sasl_challenge(&mut self, challenge: Bytes) -> Result<(), CallError> {
        self.take_sasl_step(SaslStep::Verdict, &SaslChallenge { challenge }, SaslStep::Response)
    }

    /// As a server, ends authentication. Any code but `Ok` finishes the connection.
    pub fn sasl_outcome(&mut self, code: SaslCode, data: Option<Bytes>) -> Result<(), CallError> {
        self.write_sasl(SaslStep::Verdict, &SaslOutcome { code, additional_data: data })?;
        self.end_sasl_layer(code);
        Ok(())
    }

    /// Sends our open. Its max-frame-size and channel-max are taken from the configuration, and its
    /// idle-time-out from `idle`.
    pub fn open(
        &mut self,
        mut open: Open,
        idle: IdleTimeout,
        now: Duration,
    ) -> Result<(), CallError> {
        match self.outbound {
            Outbound::HeaderSent => {}
            Outbound::Negotiating => return Err(CallError::WrongState("SASL is not complete")),
            Outbound::Open => return Err(CallError::WrongState("the connection is already open")),
            Outbound::Closed => return Err(CallError::Gone),
        }
        open.max_frame_size = self.config.max_frame_size;
        open.channel_max = self.config.channel_max;
        open.idle_time_out = idle.advertised_millis();
        let limit = match self.inbound {
            Inbound::Frames => self.output.frame_limit,
            _ => self.config.max_handshake_frame_size as usize,
        };
        self.output.frame_within(limit, Layer::Amqp, 0, &open)?;
        self.outbound = Outbound::Open;
        self.timers.silence_limit = idle.limit;
        (self.timers.now, self.timers.last_heard, self.timers.last_written) = (now, now, now);
        Ok(())
    }

    /// Closes the connection, or answers the peer's close. Every session and link is gone at once,
    /// without events, and anything but the peer's close is ignored from here on.
    ///
    /// Before our open this refuses the connection, and does not wait for the peer's close.
    pub fn close(&mut self, error: Option<Error>) {
        if matches!(self.outbound, Outbound::Negotiating | Outbound::HeaderSent) {
            // A login that is under way gets no outcome. Qpid JMS and Proton would take one for a
            // refusal of their password, and stop reconnecting.
            self.inbound = Inbound::Done;
        }
        if self.outbound == Outbound::HeaderSent {
            let mut open = Open::default();
            open.properties.insert(ESTABLISHMENT_FAILED, true);
            self.output.small_frame(0, &open);
        }
        if matches!(self.outbound, Outbound::HeaderSent | Outbound::Open) {
            self.output.frame_with_error(0, Close { error }, |close| &mut close.error);
        }
        self.outbound = Outbound::Closed;
        self.sessions.clear();
        self.links.clear();
        self.deferred_event = None;
    }

    /// Tells the peer what it did wrong, and finishes the connection.
    #[cold]
    pub(super) fn fail(&mut self, error: ProtocolError) -> ProtocolError {
        self.close(Some(Error::new(error.condition, error.description.as_str())));
        self.inbound = Inbound::Done;
        error
    }

    pub(super) fn start_amqp_layer(&mut self) {
        self.output.buffer().extend_from_slice(&AMQP_HEADER);
        self.inbound = Inbound::AmqpHeader;
        self.outbound = Outbound::HeaderSent;
    }

    pub(super) fn on_header(&mut self, header: [u8; 8]) -> Result<(), ProtocolError> {
        match &mut self.inbound {
            Inbound::FirstHeader(offer) => {
                let has_sasl = offer.required || !offer.mechanisms.is_empty();
                if header == AMQP_HEADER && !offer.required {
                    self.start_amqp_layer();
                    self.inbound = Inbound::Open;
                    return Ok(());
                }
                let ours = if has_sasl { SASL_HEADER } else { AMQP_HEADER };
                let out = self.output.buffer();
                out.extend_from_slice(&ours);
                expect_header(header, ours)?;
                let mechanisms = std::mem::take(&mut offer.mechanisms);
                crate::frame::write(out, Layer::Sasl, 0, &SaslMechanisms { mechanisms }, &[]);
                self.inbound = Inbound::Sasl(SaslStep::Init);
            }
            Inbound::SaslHeader => {
                expect_header(header, SASL_HEADER)?;
                self.inbound = Inbound::Sasl(SaslStep::Mechanisms);
            }
            _ => {
                // A peer that speaks another protocol could not read a close.
                expect_header(header, AMQP_HEADER)
                    .inspect_err(|_| self.outbound = Outbound::Closed)?;
                self.inbound = Inbound::Open;
            }
        }
        Ok(())
    }

    pub(super) fn on_sasl(
        &mut self,
        due: SaslStep,
        frame: SaslFrame,
    ) -> Result<Event, ProtocolError> {
        let (owed, event) = match (due, frame) {
            (SaslStep::Mechanisms, SaslFrame::Mechanisms(offer)) => {
                (SaslStep::Init, Event::SaslMechanisms(offer.mechanisms))
            }
            (SaslStep::Init, SaslFrame::Init(init)) => (SaslStep::Verdict, Event::SaslInit(init)),
            (SaslStep::Verdict, SaslFrame::Challenge(step)) => {
                (SaslStep::Response, Event::SaslChallenge(step.challenge))
            }
            (SaslStep::Response, SaslFrame::Response(step)) => {
                (SaslStep::Verdict, Event::SaslResponse(step.response))
            }
            (SaslStep::Verdict, SaslFrame::Outcome(outcome)) => {
                self.end_sasl_layer(outcome.code);
                return Ok(Event::SaslOutcome(outcome));
            }
            _ => return Err(ProtocolError::illegal("a SASL frame arrived out of turn")),
        };
        self.inbound = Inbound::Owed(owed);
        Ok(event)
    }

    pub(super) fn on_open(&mut self, open: Box<Open>) -> Result<Event, ProtocolError> {
        if open.max_frame_size < MIN_MAX_FRAME_SIZE {
            let size = open.max_frame_size;
            return Err(ProtocolError::new(
                condition::INVALID_FIELD,
                format!("max-frame-size {size} is below the minimum of {MIN_MAX_FRAME_SIZE}"),
            ));
        }
        self.output.frame_limit = open.max_frame_size as usize;
        self.sessions.peer_channel_max = open.channel_max;
        self.timers.set_peer_idle_time_out(open.idle_time_out);
        self.inbound = Inbound::Frames;
        Ok(Event::Opened(open))
    }

    fn take_sasl_step(
        &mut self,
        step: SaslStep,
        body: &impl Encode,
        next: SaslStep,
    ) -> Result<(), CallError> {
        self.write_sasl(step, body)?;
        self.inbound = Inbound::Sasl(next);
        Ok(())
    }

    fn write_sasl(&mut self, step: SaslStep, body: &impl Encode) -> Result<(), CallError> {
        if self.outbound == Outbound::Closed {
            return Err(CallError::Gone);
        }
        if self.inbound != Inbound::Owed(step) {
            return Err(CallError::WrongState("that SASL step is not due"));
        }
        // The specification says 512 bytes, which no bearer token fits and peers do not hold to.
        let limit = self.config.max_handshake_frame_size as usize;
        self.output.frame_within(limit, Layer::Sasl, 0, body)
    }

    fn end_sasl_layer(&mut self, code: SaslCode) {
        if code == SaslCode::Ok {
            self.start_amqp_layer();
        } else {
            self.inbound = Inbound::Done;
            self.outbound = Outbound::Closed;
        }
    }
}

fn expect_header(header: [u8; 8], expected: [u8; 8]) -> Result<(), ProtocolError> {
    let (condition, description) = match header {
        _ if header == expected => return Ok(()),
        AMQP_HEADER => (condition::NOT_ALLOWED, "SASL is needed, but the peer skipped it".into()),
        SASL_HEADER => (condition::NOT_ALLOWED, "the peer wants SASL, which is not in use".into()),
        [0x15 | 0x16, 0x03, ..] => {
            (condition::FRAMING_ERROR, "the peer speaks TLS where AMQP was expected".into())
        }
        _ => (
            condition::FRAMING_ERROR,
            format!(
                "the peer does not speak AMQP 1.0: it began with \"{}\"",
                header.escape_ascii()
            ),
        ),
    };
    Err(ProtocolError { condition, description })
}
