//! Exports that await the far broker's answer, and what each answer means for its message.

use std::collections::VecDeque;

use baton_client::{Answer, Confirmation, Error, ErrorKind};
use baton_engine::{DeliveryId, Outcome};
use baton_model::{ReasonCode, Refusal};

use super::flow::from_far;

/// These say nothing against the message itself, so it is worth waiting for them to pass.
const STATES_OF_A_DESTINATION: [ReasonCode; 12] = [
    ReasonCode::Q_FULL,
    ReasonCode::PUT_INHIBITED,
    ReasonCode::Q_SPACE_NOT_AVAILABLE,
    ReasonCode::RESOURCE_PROBLEM,
    ReasonCode::NOT_AUTHORIZED,
    ReasonCode::UNKNOWN_OBJECT_NAME,
    ReasonCode::UNKNOWN_ALIAS_BASE_Q,
    ReasonCode::UNKNOWN_REMOTE_Q_MGR,
    ReasonCode::CHANNEL_NOT_AVAILABLE,
    ReasonCode::Q_DELETED,
    ReasonCode::Q_MGR_QUIESCING,
    ReasonCode::Q_MGR_STOPPING,
];

pub struct Parcel {
    pub id: DeliveryId,
    /// The local name of its queue or topic.
    pub destination: String,
}

pub enum Verdict {
    Taken,
    /// No retry would help.
    Rejected(Refusal),
    Released(Refusal),
    NotTaken(Refusal),
    InDoubt(Refusal),
}

impl Verdict {
    pub fn of(result: Result<(), Error>) -> Self {
        let Err(error) = result else { return Self::Taken };
        let refusal = from_far(error.underlying().unwrap_or(&error).clone());
        match error.answer() {
            Some(Answer::Released) => Self::Released(refusal),
            Some(Answer::Rejected) if !STATES_OF_A_DESTINATION.contains(&refusal.code) => {
                Self::Rejected(refusal)
            }
            _ if error.kind() == ErrorKind::OutcomeUnknown => Self::InDoubt(refusal),
            _ => Self::NotTaken(refusal),
        }
    }
}

/// A message that is to be sent again.
pub struct Failure {
    pub parcel: Parcel,
    pub refusal: Refusal,
    pub may_have_arrived: bool,
}

#[derive(Default)]
pub struct Outstanding {
    sent: VecDeque<(Parcel, Confirmation)>,
    /// Oldest first.
    pub failed: Vec<Failure>,
    /// For the caller to settle, in this order.
    pub outcomes: Vec<(DeliveryId, Outcome)>,
    /// The far broker answers `released` to a publication that has no subscriber.
    pub releases_unrouted: bool,
    /// How many of the accepted outcomes are for those.
    pub unrouted: u64,
}

impl Outstanding {
    pub fn add(&mut self, parcel: Parcel, confirmation: Confirmation) {
        self.sent.push_back((parcel, confirmation));
    }

    pub fn is_answered(&self) -> bool {
        self.sent.is_empty()
    }

    pub fn failure_at(&self, destination: &str) -> Option<&Failure> {
        self.failed.iter().find(|failure| failure.parcel.destination == destination)
    }

    /// Waits for the oldest answer, and concludes all that have come in order. Safe to cancel.
    pub async fn take_answers(&mut self) {
        if self.sent.is_empty() {
            return std::future::pending().await;
        }
        let mut is_first = true;
        while let Some((_, confirmation)) = self.sent.front_mut()
            && (std::mem::take(&mut is_first) || confirmation.is_ready())
        {
            // Were it made to yield here, the answers before it would wait for the next.
            let result = tokio::task::coop::unconstrained(confirmation).await;
            let (parcel, _) = self.sent.pop_front().expect("seen above");
            self.conclude(parcel, Verdict::of(result));
        }
    }

    /// Every earlier message must have been concluded.
    pub fn conclude(&mut self, parcel: Parcel, verdict: Verdict) {
        let (refusal, may_have_arrived) = match verdict {
            Verdict::Taken => return self.conclude_taken(parcel),
            Verdict::Rejected(why) => return self.outcomes.push((parcel.id, rejected("", &why))),
            Verdict::Released(_) if self.releases_unrouted => {
                self.unrouted += 1;
                return self.outcomes.push((parcel.id, Outcome::Accepted));
            }
            Verdict::Released(refusal) | Verdict::NotTaken(refusal) => (refusal, false),
            Verdict::InDoubt(refusal) => (refusal, true),
        };
        self.failed.push(Failure { parcel, refusal, may_have_arrived });
    }

    fn conclude_taken(&mut self, parcel: Parcel) {
        let is_earlier = |failure: &Failure| failure.parcel.destination == parcel.destination;
        if let Some(doubt) = self.failed.iter().find(|it| is_earlier(it) && it.may_have_arrived) {
            // It goes again, so that it also arrives after that one.
            let refusal = doubt.refusal.clone();
            return self.failed.push(Failure { parcel, refusal, may_have_arrived: true });
        }
        // AMQP cannot take this one back, so those that were refused could only arrive late.
        let overtaken = self.failed.extract_if(.., |failure| is_earlier(failure));
        let prefix = "a later message was taken, after ";
        self.outcomes.extend(overtaken.map(|it| (it.parcel.id, rejected(prefix, &it.refusal))));
        self.outcomes.push((parcel.id, Outcome::Accepted));
    }
}

fn rejected(prefix: &str, why: &Refusal) -> Outcome {
    Outcome::Rejected(format!("{prefix}{}: {}", why.code, why.cause).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a destination, and each sign what became of a message for it.
    fn conclude(answers: &str) -> (String, Vec<u64>) {
        let (mut all, why) = (Outstanding::default(), || Refusal::new(ReasonCode::Q_FULL, "", ""));
        for (id, answer) in (1..).zip(answers.split(' ')) {
            let verdict = match &answer[1..] {
                "+" => Verdict::Taken,
                "-" => Verdict::NotTaken(why()),
                "?" => Verdict::InDoubt(why()),
                _ => Verdict::Rejected(why()),
            };
            all.conclude(Parcel { id: DeliveryId(id), destination: answer[..1].into() }, verdict);
        }
        let sign = |outcome: &Outcome| if *outcome == Outcome::Accepted { '+' } else { '!' };
        let settled = all.outcomes.iter().map(|(id, it)| format!("{}{}", id.0, sign(it)));
        let again = all.failed.iter().map(|failure| failure.parcel.id.0);
        (settled.collect::<Vec<_>>().join(" "), again.collect())
    }

    #[test]
    fn no_message_is_sent_again_behind_a_later_one() {
        assert_eq!(conclude("a+ a! a+"), ("1+ 2! 3+".into(), vec![]));
        assert_eq!(conclude("a+ a- a-"), ("1+".into(), vec![2, 3]));
        assert_eq!(conclude("a- a+ a-"), ("1! 2+".into(), vec![3]));
        assert_eq!(conclude("a? a+ b+"), ("3+".into(), vec![1, 2]));
        assert_eq!(conclude("a- b+"), ("2+".into(), vec![1]));
    }
}
