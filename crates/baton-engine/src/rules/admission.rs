//! Whether the queues that a message is routed to will take it.

use baton_model::attribute::OverflowPolicy;
use baton_model::limits::{CHUNK_BYTES, MAX_MESSAGE_LENGTH};
use baton_model::{QueueAttributes, ReasonCode, Refusal};

use crate::connection::{Route, Routes};
use crate::queue::Queue;
use crate::{ConnectionId, Engine, Put};

/// The checks that do not depend on what a destination holds.
pub fn check_rules(name: &str, rules: &QueueAttributes, put: &Put) -> Result<(), Refusal> {
    if !rules.put {
        Err(Refusal::new(ReasonCode::PUT_INHIBITED, name, "puts are disabled"))
    } else if put.length > rules.max_length {
        let cause =
            format!("the body has {} bytes, and max_length is {}", put.length, rules.max_length);
        Err(Refusal::new(ReasonCode::MSG_TOO_BIG_FOR_Q, name, cause))
    } else {
        Ok(())
    }
}

/// Why `max_depth` or `max_bytes` refuses a message of `size`.
fn overflow(
    queue: &Queue,
    route: &Route,
    put: &Put,
    size: u64,
    leaving: impl Fn() -> u64,
) -> Option<Refusal> {
    let rules = route.rules(queue);
    let (depth, bytes) = match rules.overflow_policy {
        // Room will be made for it, if any can be.
        OverflowPolicy::DiscardOld if !rules.token => (0, 0),
        // As in EMS, a full subscriber is skipped, unless the message is delayed.
        OverflowPolicy::Default if route.is_subscription && put.delayed_until.is_none() => {
            return None;
        }
        _ => (
            queue.backlog.depth + queue.uncommitted_puts,
            queue.backlog.bytes + queue.uncommitted_bytes,
        ),
    };
    let cause = if rules.max_depth > 0
        && depth >= rules.max_depth
        && depth - rules.max_depth >= leaving()
    {
        format!("it is at its max_depth of {}", rules.max_depth)
    } else if rules.max_bytes > 0 && bytes + size > rules.max_bytes {
        format!("the message would take it past its max_bytes of {}", rules.max_bytes)
    } else {
        return None;
    };
    let refusal = Refusal::new(ReasonCode::Q_FULL, queue.label(), cause);
    Some(match route.is_subscription {
        true => refusal.with_remedy("Have this subscriber catch up, or raise the topic's limit."),
        false => refusal,
    })
}

impl Engine {
    /// Decides whether a message, or its next chunk, may go on. `size` counts its bytes so far.
    pub(crate) fn admit(
        &self,
        from: ConnectionId,
        routes: &Routes,
        put: &Put,
        size: u64,
        is_admin_reply: bool,
    ) -> Result<(), Refusal> {
        let unit = put.unit.map(|unit| self.unit_with_room(from, unit, size)).transpose()?;
        let longest = if is_admin_reply { MAX_MESSAGE_LENGTH } else { self.manager.max_length };
        if put.length > longest || size > MAX_MESSAGE_LENGTH + 2 * CHUNK_BYTES as u64 {
            let cause = format!("the message is longer than {longest} bytes");
            let queue = routes.first().and_then(|route| self.queues.get(&route.queue));
            return Err(Refusal::new(
                ReasonCode::MSG_TOO_BIG_FOR_Q_MGR,
                queue.map_or("", |q| q.label()),
                cause,
            ));
        }
        let chunked = put.more || size > put.bytes.len() as u64;
        for route in routes {
            let queue = match self.queues.get(&route.queue) {
                Some(queue) => queue,
                None if route.is_subscription => continue,
                None => {
                    return Err(Refusal::new(ReasonCode::Q_DELETED, "", "the queue was deleted"));
                }
            };
            // A unit that gets a message may put one back, as a token's holder does.
            let leaving = || {
                let branch = unit.and_then(|it| self.branches.by_xid.get(it.branch.as_deref()?));
                let work = unit.into_iter().chain(branch.map(|branch| &branch.work));
                work.map(|work| work.consumes_from(route.queue)).sum()
            };
            // The first of its kind may be what filled the queue.
            if !route.is_repeat {
                check_rules(queue.label(), route.rules(queue), put)?;
                overflow(queue, route, put, size, leaving).map_or(Ok(()), Err)?;
            }
            let no_room = if route.store.is_durable() {
                // Without its token going back, a worker could not drain the queue that filled the disk.
                self.stores.is_full(route.store)
                    && !(queue.attributes.token && !chunked && leaving() > 0)
            } else {
                let in_memory = self.pages.bytes + self.inline_bytes + put.bytes.len();
                !self.may_spill()
                    && (chunked || (in_memory > self.config.cache_bytes && !is_admin_reply))
            };
            if no_room {
                let cause = "the disk is full";
                return Err(Refusal::new(ReasonCode::Q_SPACE_NOT_AVAILABLE, queue.label(), cause));
            }
        }
        Ok(())
    }
}
