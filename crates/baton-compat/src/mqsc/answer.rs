//! What a command answers, under IBM's message numbers.

use std::fmt;

use baton_model::refusal::Printable;
use baton_model::{ReasonCode, Refusal};
use unicode_width::UnicodeWidthStr;

const COLUMN_WIDTH: usize = 40;
const LINE_WIDTH: usize = 80;
const INDENT: &str = "   ";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub refusal: Option<Refusal>,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// The AMQ line.
    pub message: String,
    /// A blank value is one space, and a flag such as `NOSHARE` has an empty one.
    pub attributes: Vec<(String, String)>,
}

impl Block {
    pub(super) fn saying(message: impl Into<String>) -> Self {
        Self { message: message.into(), attributes: Vec::new() }
    }
}

/// Without a final newline.
impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.message.lines().map(|it| Printable(it).to_string()).collect();
        f.write_str(&lines.join("\n"))?;
        let mut room_after = None;
        for (keyword, value) in &self.attributes {
            let cell = match value.is_empty() {
                true => keyword.clone(),
                false => format!("{keyword}({})", Printable(value)),
            };
            match room_after.take() {
                Some(gap) if INDENT.len() + COLUMN_WIDTH + cell.width() <= LINE_WIDTH => {
                    write!(f, "{}{cell}", " ".repeat(gap))?;
                }
                _ => {
                    write!(f, "\n{INDENT}{cell}")?;
                    room_after = COLUMN_WIDTH.checked_sub(cell.width()).filter(|gap| *gap > 0);
                }
            }
        }
        Ok(())
    }
}

pub type Outcome<T = Vec<Block>> = Result<T, Fault>;

pub fn done(message: impl Into<String>) -> Outcome {
    Ok(vec![Block::saying(message)])
}

/// Why a command failed.
#[derive(Debug)]
pub struct Fault {
    pub refusal: Refusal,
    /// The AMQ line, and any that `runmqsc` prints after it.
    pub message: String,
    pub is_syntax: bool,
}

pub const SYNTAX: &str =
    "AMQ8405I: Syntax error detected at or near end of command segment below:-";
pub const TOO_LONG: &str = "AMQ8413E: String Length Error.";
pub const BAD_NAME: &str = "AMQ8424E: Error detected in a name keyword.";
pub const BAD_VALUE: &str = "AMQ8425E: Attribute value error.";
const BROKEN: &str = "AMQ8145E: Connection broken.";

impl Fault {
    pub fn new(message: &str, code: ReasonCode, object: &str, cause: impl Into<String>) -> Self {
        let refusal = Refusal::new(code, object, cause).with_remedy("");
        Self { refusal, message: message.to_owned(), is_syntax: false }
    }

    /// `segment` is the command up to the mistake.
    pub fn syntax(message: &str, segment: &str, cause: impl Into<String>) -> Self {
        let (segment, cause) = (super::words::without_secrets(segment), cause.into());
        let help = "AMQ8427I: Valid syntax for the MQSC command:";
        let message = format!("{message}\n{}\n\n{help}\n  {cause}", segment.trim());
        Self { is_syntax: true, ..Self::new(&message, ReasonCode::OPTIONS_ERROR, "", cause) }
    }

    pub fn invalid(object: &str, cause: impl Into<String>) -> Self {
        Self::new(BAD_VALUE, ReasonCode::OPTIONS_ERROR, object, cause)
    }

    pub fn not_found(object: &str) -> Self {
        Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, object, "it is not defined")
            .with_remedy("A name that is not in quotes is read in upper case.")
            .into()
    }

    pub fn in_use(object: &str, cause: &str) -> Self {
        Refusal::new(ReasonCode::OBJECT_IN_USE, object, cause).with_remedy("").into()
    }

    pub fn wrong_type(object: &str, actual: &str) -> Self {
        let message = "AMQ8151E: IBM MQ object has different type.";
        Self::new(message, ReasonCode::Q_TYPE_ERROR, object, format!("it is a {actual}"))
    }

    pub fn unsupported(object: &str, cause: impl Into<String>) -> Self {
        Refusal::new(ReasonCode::OPTIONS_ERROR, object, cause).with_remedy("").into()
    }

    /// No later command could succeed.
    pub fn is_fatal(&self) -> bool {
        self.message == BROKEN
    }

    pub fn block(&self) -> Block {
        Block::saying(&*self.message)
    }

    /// On one line, for a report.
    pub fn summary(&self) -> String {
        let Refusal { object, cause, remedy, .. } = &self.refusal;
        let number = self.message.split(':').next().unwrap_or_default();
        let parts = [number, object.as_str(), cause.as_str()];
        let said: Vec<&str> = parts.into_iter().filter(|it| !it.is_empty()).collect();
        format!("{}. {remedy}", said.join(": ")).trim_end().to_owned()
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        let Refusal { code, object, cause, .. } = &refusal;
        let message = match *code {
            ReasonCode::UNKNOWN_OBJECT_NAME => {
                format!("AMQ8147E: IBM MQ object {} not found.", Printable(object))
            }
            ReasonCode::OBJECT_ALREADY_EXISTS => "AMQ8150E: IBM MQ object already exists.".into(),
            ReasonCode::Q_NOT_EMPTY => "AMQ8143E: IBM MQ queue not empty.".into(),
            ReasonCode::OBJECT_IN_USE | ReasonCode::SUBSCRIPTION_IN_USE => {
                "AMQ8148E: IBM MQ object in use.".into()
            }
            ReasonCode::NOT_AUTHORIZED => "AMQ8135E: Not authorized.".into(),
            ReasonCode::CONNECTION_BROKEN
            | ReasonCode::CONNECTION_QUIESCING
            | ReasonCode::Q_MGR_STOPPING => BROKEN.into(),
            code => format!("AMQ8101E: The command failed with {code}: {}.", Printable(cause)),
        };
        Self { refusal, message, is_syntax: false }
    }
}

/// What `runmqsc` says when it cannot connect.
pub fn unavailable(refusal: &Refusal) -> &'static str {
    match refusal.code {
        ReasonCode::NOT_AUTHORIZED => "AMQ8135E: Not authorized.",
        _ => "AMQ8146E: IBM MQ queue manager not available.",
    }
}

/// Gives `None` in place of the refusal that says there is no such object.
pub fn if_found<T>(result: Result<T, Refusal>) -> Result<Option<T>, Refusal> {
    match result {
        Err(refusal) if refusal.code == ReasonCode::UNKNOWN_OBJECT_NAME => Ok(None),
        found => found.map(Some),
    }
}
