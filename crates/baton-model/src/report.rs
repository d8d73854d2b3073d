//! MQ's reports: messages that tell a producer what became of one of its own.

use crate::ReasonCode;

/// The bits of MQ's report field, which are the values of the `JMS_IBM_Report_*` properties.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReportOptions(pub u32);

/// How much of the original's body a report has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReportData {
    None,
    /// The first [`ReportData::START_BYTES`].
    Start,
    Full,
}

impl ReportData {
    pub const START_BYTES: usize = 100;
}

impl ReportOptions {
    /// The report that this event calls for, if any. Any other reason is an exception.
    pub fn data_for(self, feedback: ReasonCode) -> Option<ReportData> {
        let first_bit = match feedback {
            ReasonCode::COA => 8,
            ReasonCode::COD => 11,
            ReasonCode::EXPIRED => 21,
            _ => 24,
        };
        match self.0 >> first_bit & 7 {
            1 => Some(ReportData::None),
            3 => Some(ReportData::Start),
            7 => Some(ReportData::Full),
            _ => None,
        }
    }

    pub fn asks_for_any(self) -> bool {
        let events = [ReasonCode::COA, ReasonCode::COD, ReasonCode::EXPIRED, ReasonCode::REJECTED];
        events.into_iter().any(|feedback| self.data_for(feedback).is_some())
    }

    #[must_use]
    pub fn without_arrival(self) -> Self {
        Self(self.0 & !(7 << 8))
    }

    pub fn passes_correlation_id(self) -> bool {
        self.0 & 0x40 != 0
    }

    pub(crate) fn passes_message_id(self) -> bool {
        self.0 & 0x80 != 0
    }

    /// The message is to be discarded rather than dead-lettered.
    pub fn discards(self) -> bool {
        self.0 & 0x800_0000 != 0
    }
}

/// What a producer wants to be told, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReportRequest {
    pub options: ReportOptions,
    /// A queue's name, and its queue manager if the address had one.
    pub reply_to: String,
    pub manager: Option<String>,
}

/// Makes a report of a message's bytes, which it shares with the original.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report {
    pub feedback: ReasonCode,
    pub options: ReportOptions,
    /// Unique to this report.
    pub serial: u64,
}

impl Report {
    pub fn data(&self) -> ReportData {
        self.options.data_for(self.feedback).unwrap_or(ReportData::None)
    }

    /// Its own message id, unless it takes the original's.
    pub fn message_id(&self) -> Option<String> {
        (!self.options.passes_message_id()).then(|| format!("ID:report-{:x}", self.serial))
    }
}
