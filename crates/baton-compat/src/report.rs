//! The migration report: what works, what differs and what is unsupported.

use std::collections::BTreeMap;
use std::fmt;

use baton_model::refusal::Printable;
use serde::Serialize;

/// More that share a finding are only counted.
const SUBJECTS_SHOWN: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Location {
    pub file: String,
    /// From 1; 0 for the whole file.
    pub line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", Printable(&self.file)),
            line => write!(f, "{}:{line}", Printable(&self.file)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Works,
    Differs,
    /// It is kept and displayed, and that is all.
    WithoutEffect,
    /// A security setting that cannot be enforced, so that access is refused instead.
    FailsClosed,
    Unsupported,
    /// Its own product would refuse it too, or it cannot be carried out here.
    Error,
}

impl Verdict {
    pub fn title(self) -> &'static str {
        match self {
            Self::Works => "Works",
            Self::Differs => "Differs",
            Self::WithoutEffect => "Kept, without effect",
            Self::FailsClosed => "Cannot be enforced, so fails closed",
            Self::Unsupported => "Unsupported",
            Self::Error => "Errors",
        }
    }
}

/// One statement, which may be true of many objects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub verdict: Verdict,
    pub text: String,
    /// Where it first came up.
    pub at: Location,
    pub count: usize,
    /// The first few.
    pub subjects: Vec<String>,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.at, Printable(&self.text))?;
        match (self.subjects.join(", "), self.count - self.subjects.len()) {
            (names, _) if names.is_empty() => Ok(()),
            (names, 0) => write!(f, " ({})", Printable(&names)),
            (names, more) => write!(f, " ({} and {more} more)", Printable(&names)),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    findings: Vec<Finding>,
    #[serde(skip)]
    places: BTreeMap<(Verdict, String), usize>,
}

impl Report {
    /// `text` must not name the `subject`, so that it is listed once however many share it. Every
    /// error is listed. Gives the finding if it is new.
    pub fn note(
        &mut self,
        verdict: Verdict,
        at: &Location,
        subject: &str,
        text: impl Into<String>,
    ) -> Option<&Finding> {
        let (text, next) = (text.into(), self.findings.len());
        let place = match verdict {
            Verdict::Error => next,
            _ => *self.places.entry((verdict, text.clone())).or_insert(next),
        };
        if place == next {
            let (at, subjects) = (at.clone(), Vec::new());
            self.findings.push(Finding { verdict, text, at, count: 0, subjects });
        }
        let finding = &mut self.findings[place];
        if finding.subjects.last().is_none_or(|last| last != subject) {
            finding.count += 1;
            if !subject.is_empty() && finding.subjects.len() < SUBJECTS_SHOWN {
                finding.subjects.push(subject.to_owned());
            }
        }
        (place == next).then_some(finding)
    }

    /// In the order in which they first came up.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub fn of(&self, verdict: Verdict) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.verdict == verdict)
    }

    pub fn has_errors(&self) -> bool {
        self.of(Verdict::Error).next().is_some()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut findings: Vec<_> = self.findings.iter().collect();
        findings.sort_by_key(|finding| finding.verdict);
        for (number, alike) in findings.chunk_by(|a, b| a.verdict == b.verdict).enumerate() {
            writeln!(f, "{}{}", if number == 0 { "" } else { "\n" }, alike[0].verdict.title())?;
            alike.iter().try_for_each(|finding| writeln!(f, "  {finding}"))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_is_listed_once_and_every_error_is_listed() {
        let mut report = Report::default();
        for line in 1..=5 {
            let (at, queue) = (Location { file: "a.mqsc".into(), line }, format!("Q{line}"));
            let is_new = report.note(Verdict::WithoutEffect, &at, &queue, "DEFBIND").is_some();
            assert_eq!(is_new, line == 1);
            if line > 3 {
                report.note(Verdict::Error, &at, "", "bad\u{1b}");
            }
        }
        let expected = "Kept, without effect\n  a.mqsc:1: DEFBIND (Q1, Q2, Q3 and 2 more)\n\n\
                        Errors\n  a.mqsc:4: bad\\u{1b}\n  a.mqsc:5: bad\\u{1b}\n";
        assert_eq!(report.to_string(), expected);
    }
}
