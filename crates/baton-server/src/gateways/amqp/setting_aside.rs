//! Dead-lettering an import that its destination will never take.
//!
//! Rejecting it would lose it at a far broker that has no dead-letter queue of its own.

use baton_amqp::{Message, Preamble};
use baton_engine::{Node, Target};
use baton_model::{ReasonCode, Refusal};
use bytes::Bytes;

use super::arrival::{Arrival, Setback};
use super::flow::Flow;
use crate::gateways::dead_letter::explain;
use crate::gateways::local::Producer;

/// Any other refusal is about the destination, and is waited out.
pub fn is_about_the_message(refusal: &Refusal) -> bool {
    use ReasonCode as Code;
    is_unreadable(refusal)
        || [Code::MSG_TOO_BIG_FOR_Q, Code::MISSING_REPLY_TO_Q, Code::OBJECT_NAME_ERROR]
            .contains(&refusal.code)
        || [Code::OPTIONS_ERROR, Code::TOO_MANY_HOPS].contains(&refusal.code)
}

/// No queue would take it as it is.
fn is_unreadable(refusal: &Refusal) -> bool {
    [ReasonCode::FORMAT_ERROR, ReasonCode::MSG_TOO_BIG_FOR_Q_MGR].contains(&refusal.code)
}

fn as_data_section(bytes: Bytes) -> Bytes {
    [&Preamble::data(bytes.len() as u32).encode()[..], &bytes].concat().into()
}

/// Returns once it is durable on the dead-letter queue. The inner error leaves the arrival fit to
/// be tried again, and the outer does not.
pub async fn set_aside(
    flow: &Flow<'_>,
    arrival: &mut Arrival,
    source: &str,
    why: &Refusal,
) -> Result<Result<(), Refusal>, Refusal> {
    let with_obstacle = |obstacle: Refusal| Refusal {
        cause: format!("{}, and it cannot be dead-lettered: {}", why.cause, obstacle.cause),
        remedy: obstacle.remedy,
        ..why.clone()
    };
    let queue = Target::Node(Node::Queue(flow.agent.dead_letter_queue()));
    let mut target = match Producer::open(flow.agent, queue).await {
        Ok(target) => target,
        Err(obstacle) => return Ok(Err(with_obstacle(obstacle))),
    };
    let put = match arrival.front().ok().filter(|_| !is_unreadable(why)) {
        Some(mut front) => {
            explain(&mut front.head, source, why);
            arrival.put(&mut target, None, &front.encode(), |rest| rest).await
        }
        // Its whole encoding becomes the body of another.
        None => {
            let (mut wrapper, mut front) = (Message::data(arrival.first_bytes.clone()), Vec::new());
            explain(&mut wrapper, source, why);
            wrapper.encode(&mut front);
            arrival.put(&mut target, None, &front, as_data_section).await
        }
    };
    match put {
        Ok(()) => {}
        Err(Setback::Refused(obstacle)) => return Ok(Err(with_obstacle(obstacle))),
        Err(Setback::RefusedLate(obstacle)) => return Err(with_obstacle(obstacle)),
        Err(Setback::Broken(refusal)) => return Err(refusal),
    }
    while target.unconfirmed() > 0 {
        target.changed().await?;
    }
    flow.note_dead_letter(why);
    Ok(Ok(()))
}
