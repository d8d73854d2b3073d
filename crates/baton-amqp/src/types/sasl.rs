//! The frames of the SASL layer.

use std::fmt;

use bytes::Bytes;

use crate::codec::composite::{choices, composite};
use crate::codec::{descriptor, writer};
use crate::{Decode, DecodeError, Encode, Reader, Symbol};

composite! {
    /// The server's offer.
    pub struct SaslMechanisms = SASL_MECHANISMS {
        /// Mechanism names, most preferred first.
        mechanisms: Vec<Symbol> => required,
    }
}

/// The client's choice of mechanism.
#[derive(Clone, Default, PartialEq)]
pub struct SaslInit {
    /// The mechanism's name.
    pub mechanism: Symbol,
    /// The mechanism's first message.
    pub initial_response: Option<Bytes>,
    /// The host that the client means to reach.
    pub hostname: Option<String>,
}

/// Leaves out the response, which for PLAIN is the password.
impl fmt::Debug for SaslInit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SaslInit")
            .field("mechanism", &self.mechanism)
            .field("hostname", &self.hostname)
            .finish_non_exhaustive()
    }
}

impl SaslInit {
    /// The choice of ANONYMOUS.
    pub fn anonymous() -> Self {
        Self { mechanism: "ANONYMOUS".into(), ..Self::default() }
    }

    /// The choice of PLAIN, with no separate authorisation identity.
    pub fn plain(user: &str, password: &str) -> Self {
        let initial_response = Some(format!("\0{user}\0{password}").into());
        Self { mechanism: "PLAIN".into(), initial_response, hostname: None }
    }

    fn read_list(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        crate::codec::composite::read_fields(reader, |fields| {
            Ok(Self {
                mechanism: fields.required("SaslInit.mechanism")?,
                initial_response: fields.optional()?,
                hostname: fields.optional()?,
            })
        })
    }
}

impl Encode for SaslInit {
    fn encode(&self, out: &mut Vec<u8>) {
        writer::composite(out, descriptor::SASL_INIT, |fields| {
            fields.value(&self.mechanism);
            fields.optional(self.initial_response.as_ref());
            fields.optional(self.hostname.as_ref());
        });
    }
}

composite! {
    /// A further step that the server asks for.
    pub struct SaslChallenge = SASL_CHALLENGE {
        /// The mechanism's data.
        challenge: Bytes => required,
    }
}

composite! {
    /// The client's answer to a challenge.
    pub struct SaslResponse = SASL_RESPONSE {
        /// The mechanism's data.
        response: Bytes => required,
    }
}

choices! {
    /// How authentication ended.
    pub enum SaslCode: u8 {
        /// The client is authenticated.
        Ok = 0,
        /// The credentials are wrong.
        #[default]
        Auth = 1,
        /// The server failed.
        Sys = 2,
        /// The server failed, and trying again will not help.
        SysPerm = 3,
        /// The server failed, and trying again may help.
        SysTemp = 4,
    }
}

composite! {
    /// The server's verdict.
    pub struct SaslOutcome = SASL_OUTCOME {
        /// Success or the kind of failure.
        code: SaslCode => required,
        /// The mechanism's last message, on success.
        additional_data: Option<Bytes>,
    }
}

/// The body of a SASL frame.
#[derive(Debug, Clone, PartialEq)]
pub enum SaslFrame {
    /// The server's offer.
    Mechanisms(SaslMechanisms),
    /// The client's choice.
    Init(SaslInit),
    /// A further step that the server asks for.
    Challenge(SaslChallenge),
    /// The client's answer to it.
    Response(SaslResponse),
    /// The server's verdict.
    Outcome(SaslOutcome),
}

impl Encode for SaslFrame {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Mechanisms(mechanisms) => mechanisms.encode(out),
            Self::Init(init) => init.encode(out),
            Self::Challenge(challenge) => challenge.encode(out),
            Self::Response(response) => response.encode(out),
            Self::Outcome(outcome) => outcome.encode(out),
        }
    }
}

impl Decode for SaslFrame {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        match reader.descriptor()? {
            descriptor::SASL_MECHANISMS => SaslMechanisms::read_list(reader).map(Self::Mechanisms),
            descriptor::SASL_INIT => SaslInit::read_list(reader).map(Self::Init),
            descriptor::SASL_CHALLENGE => SaslChallenge::read_list(reader).map(Self::Challenge),
            descriptor::SASL_RESPONSE => SaslResponse::read_list(reader).map(Self::Response),
            descriptor::SASL_OUTCOME => SaslOutcome::read_list(reader).map(Self::Outcome),
            _ => Err(DecodeError::Expected("a SASL frame body")),
        }
    }
}
