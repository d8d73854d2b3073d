//! IBM MQ's report messages.

use baton_model::wire::{FEEDBACK, MSG_TYPE};

use crate::{Message, ReasonCode};

const REPORT_TYPE: i64 = 4;
const ARRIVED: ReasonCode = ReasonCode(259);
const DELIVERED: ReasonCode = ReasonCode(260);

/// An event that the broker can report to a message's reply-to queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Report {
    /// The message reached its queue (MQ's COA).
    Arrival,
    /// It was consumed (MQ's COD).
    Delivery,
    /// It expired.
    Expiry,
    /// It was set aside, for the reason in [`Message::feedback`].
    Exception,
}

/// How much of the original's body a report carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReportData {
    /// None of it.
    None,
    /// The first 100 bytes.
    Start,
    /// All of it.
    Full,
}

impl Message {
    /// Asks for a report, whose correlation id will be this message's id. The put is refused
    /// (2027) unless the message has a [reply-to](Self::with_reply_to).
    #[must_use]
    pub fn with_report(self, report: Report, data: ReportData) -> Self {
        // Each of MQ's options is three bits: the report, some data and full data.
        let (property, lowest_bit) = match report {
            Report::Arrival => ("JMS_IBM_Report_COA", 8),
            Report::Delivery => ("JMS_IBM_Report_COD", 11),
            Report::Expiry => ("JMS_IBM_Report_Expiration", 21),
            Report::Exception => ("JMS_IBM_Report_Exception", 24),
        };
        let bits: i32 = match data {
            ReportData::None => 0b001,
            ReportData::Start => 0b011,
            ReportData::Full => 0b111,
        };
        self.with_property(property, bits << lowest_bit)
    }

    /// What this message reports, if it is a report.
    pub fn report(&self) -> Option<Report> {
        self.feedback().map(|feedback| match feedback {
            ARRIVED => Report::Arrival,
            DELIVERED => Report::Delivery,
            ReasonCode::EXPIRED => Report::Expiry,
            _ => Report::Exception,
        })
    }

    /// A report's feedback code, which for an exception is the reason.
    pub fn feedback(&self) -> Option<ReasonCode> {
        self.property(MSG_TYPE).filter(|kind| kind.as_i64() == Some(REPORT_TYPE))?;
        self.property(FEEDBACK)?.as_u64()?.try_into().ok().map(ReasonCode)
    }
}
