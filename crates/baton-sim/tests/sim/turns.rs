//! The rules of ordered queues, one at a time.

use baton_engine::*;
use baton_model::ReasonCode;
use baton_model::admin::{AdminReply, AdminRequest, ResumeAction};
use baton_model::wire::DEAD_LETTER_QUEUE;
use baton_sim::{Node, Setup, SimDisk};

use crate::client::*;

const A: ConnectionId = ConnectionId(1);
const B: ConnectionId = ConnectionId(2);
const C: ConnectionId = ConnectionId(3);
const LINK: LinkId = LinkId(FREE_LINK);

/// Message n is in group `groups[n - 1]`.
fn filled(settings: &[(&str, &str)], groups: &[u64]) -> Node {
    let mut node = start(SimDisk::new(0));
    create(&mut node, "Q", settings).unwrap();
    for (number, group) in (1..).zip(groups) {
        put(&mut node, "Q", &Numbered::durable(number, 30).in_group(*group)).unwrap();
    }
    node
}

fn join(node: &mut Node, id: ConnectionId, limit: u32) -> Vec<Delivery> {
    connect(node, id);
    node.send(id, open_consumer(LINK, "Q", ConsumerOptions::default()));
    node.send(id, Command::Credit { link: LINK, limit, drain: false });
    deliveries(node, id)
}

fn answer(node: &mut Node, id: ConnectionId, delivery: &Delivery, outcome: Outcome) {
    node.send(
        id,
        Command::Settle { link: LINK, delivery: delivery.id, outcome, unit: None, tag: None },
    );
}

fn wait(node: &mut Node, millis: u64) {
    node.now += millis;
    node.step();
    node.settle().unwrap();
}

fn closed_for(node: &mut Node, id: ConnectionId) -> Option<ReasonCode> {
    node.settle().unwrap();
    take_effects(node, id).into_iter().find_map(|effect| match effect {
        Effect::Disconnected { refusal } | Effect::Closed { refusal, .. } => Some(refusal?.code),
        _ => None,
    })
}

fn resume(node: &mut Node, action: ResumeAction) -> AdminReply {
    admin(node, AdminRequest::QueueResume { name: "Q".into(), action, group: None }).unwrap()
}

#[test]
fn a_turn_passes_to_the_longest_waiter_once_its_acknowledgements_are_durable() {
    let mut node = filled(&[("order", "strict"), ("turn", "2")], &[0; 6]);
    let first = join(&mut node, A, 100);
    assert_eq!(numbers(&first), [1, 2]);
    assert!(join(&mut node, B, 100).is_empty() && join(&mut node, C, 100).is_empty());
    // A drain is answered empty, and does not cost B its place.
    node.send(B, Command::Credit { link: LINK, limit: 100, drain: true });
    assert!(matches!(take_effects(&mut node, B)[..], [Effect::Drained { count: 100, .. }]));
    node.send(B, Command::Credit { link: LINK, limit: 200, drain: false });
    answer(&mut node, A, &first[0], Outcome::Accepted);
    assert!(deliveries(&mut node, A).is_empty() && deliveries(&mut node, B).is_empty());
    answer(&mut node, A, &first[1], Outcome::Accepted);
    assert!(node.effects.is_empty(), "the turn passed before the disk had the acknowledgement");
    let second = deliveries(&mut node, B);
    assert_eq!(numbers(&second), [3, 4]);
    second.iter().for_each(|delivery| answer(&mut node, B, delivery, Outcome::Accepted));
    assert_eq!(numbers(&deliveries(&mut node, C)), [5, 6]);
}

#[test]
fn once_one_comes_back_the_rest_must_follow() {
    for ending in ["return", "accept", "sit"] {
        let mut node = filled(&[("order", "strict"), ("turn", "9")], &[0; 4]);
        let held = join(&mut node, A, 3);
        join(&mut node, B, 100);
        answer(&mut node, A, &held[1], Outcome::Failed);
        answer(&mut node, A, &held[0], Outcome::Accepted);
        node.send(A, Command::Credit { link: LINK, limit: 100, drain: false });
        wait(&mut node, 29_999);
        assert!(node.effects.is_empty());
        let expected = match ending {
            "return" => (answer(&mut node, A, &held[2], Outcome::Released), None).1,
            "accept" => {
                (answer(&mut node, A, &held[2], Outcome::Accepted), Some(ReasonCode::OUT_OF_ORDER))
                    .1
            }
            _ => (wait(&mut node, 1), Some(ReasonCode::HOLD_TIMEOUT)).1,
        };
        assert_eq!(closed_for(&mut node, A), expected);
        assert_eq!(numbers(&deliveries(&mut node, B)), [2, 3, 4], "{ending}");
    }
}

#[test]
fn a_holder_that_sits_on_its_turn_is_logged_and_then_closed() {
    let mut node = filled(&[("order", "strict"), ("hold_timeout", "15s")], &[0; 2]);
    join(&mut node, A, 100);
    wait(&mut node, 10_000);
    assert!(
        matches!(&node.notices[..], [Notice::Warning { text, .. }] if text.contains("raise `turn`"))
    );
    assert_eq!(closed_for(&mut node, A), None);
    wait(&mut node, 5000);
    assert_eq!(closed_for(&mut node, A), Some(ReasonCode::HOLD_TIMEOUT));
}

#[test]
fn a_redelivery_delay_pauses_an_ordered_queue_but_only_the_message_on_another() {
    for (order, meanwhile, afterwards) in [("strict", &[][..], 1), ("priority", &[2], 1)] {
        let mut node = filled(&[("order", order), ("redelivery_delay", "15s")], &[0; 2]);
        let held = join(&mut node, A, 1);
        answer(&mut node, A, &held[0], Outcome::Failed);
        node.send(A, Command::Credit { link: LINK, limit: 100, drain: false });
        wait(&mut node, 14_999);
        assert_eq!(numbers(&deliveries(&mut node, A)), meanwhile);
        wait(&mut node, 1);
        assert_eq!(numbers(&deliveries(&mut node, A)), [afterwards]);
    }
}

#[test]
fn a_halt_survives_a_crash_and_resumes_in_order() {
    let mut node =
        filled(&[("order", "strict"), ("turn", "5"), ("backout_threshold", "1")], &[0; 30]);
    let held = join(&mut node, A, 2);
    answer(&mut node, A, &held[0], Outcome::Failed);
    answer(&mut node, A, &held[1], Outcome::Released);
    node.settle().unwrap();

    let mut node = start(node.disk.after_power_cut());
    assert!(join(&mut node, B, 100).is_empty());
    let halts = show(&mut node, "Q").unwrap().halts;
    assert!(halts.len() == 1 && halts[0].last_consumer.starts_with("connection 1 "));
    resume(&mut node, ResumeAction::Retry);
    let retried = deliveries(&mut node, B);
    assert_eq!(numbers(&retried), [1], "a suspect has a turn to itself");
    answer(&mut node, B, &retried[0], Outcome::Failed);
    node.settle().unwrap();

    // With its page on disk.
    let mut node = start(node.disk.after_power_cut());
    assert!(
        matches!(resume(&mut node, ResumeAction::DeadLetter), AdminReply::Queue(it) if it.halts.is_empty())
    );
    assert!(matches!(resume(&mut node, ResumeAction::Retry), AdminReply::Refused(_)));
    let mut node = start(node.disk.after_power_cut());
    assert_eq!(numbers(&join(&mut node, C, 100)), [2, 3, 4, 5, 6]);
    assert_eq!(browse(&mut node, DEAD_LETTER_QUEUE).unwrap(), [1]);
}

#[test]
fn a_poison_message_may_step_aside() {
    let settings = [("order", "strict"), ("max_redelivery", "2"), ("on_poison", "dead_letter")];
    let mut node = filled(&settings, &[0; 2]);
    let mut held = join(&mut node, A, 100);
    for expected in [1, 2] {
        answer(&mut node, A, &held[0], Outcome::Failed);
        held = deliveries(&mut node, A);
        assert_eq!(numbers(&held), [expected]);
    }
}

#[test]
fn consumers_that_cannot_keep_order_are_refused_or_closed() {
    let mut node = filled(&[], &[]);
    connect(&mut node, A);
    let presettled = ConsumerOptions { presettled: true, ..Default::default() };
    node.send(A, open_consumer(LINK, "Q", presettled.clone()));
    assert_eq!(closed_for(&mut node, A), None);
    let attributes = [("order".to_owned(), "group".to_owned())].into();
    admin(&mut node, AdminRequest::QueueAlter { name: "Q".into(), attributes }).unwrap();
    assert_eq!(closed_for(&mut node, A), Some(ReasonCode::OPTIONS_ERROR));
    node.send(A, open_consumer(LinkId(99), "Q", presettled));
    assert_eq!(closed_for(&mut node, A), Some(ReasonCode::OPTIONS_ERROR));
}

#[test]
fn a_halted_group_with_a_long_backlog_holds_up_no_other() {
    let groups: Vec<u64> = (0..200).map(|index| if index < 198 { 1 } else { index }).collect();
    let mut node = filled(&[("order", "group"), ("backout_threshold", "1")], &groups);
    let held = join(&mut node, A, 100);
    assert_eq!(numbers(&held), [1, 199, 200]);
    answer(&mut node, A, &held[0], Outcome::Failed);
    put(&mut node, "Q", &Numbered::durable(201, 30).in_group(2)).unwrap();
    assert_eq!(numbers(&deliveries(&mut node, A)), [201]);
    let flagged = fetch(&mut start(node.disk.after_power_cut()), "Q", true, 999).unwrap();
    assert!(
        flagged[197] == (198, 0) && flagged[198] == (199, 1),
        "only what was near delivery is flagged"
    );
}

#[test]
fn a_million_live_groups_take_no_memory_of_their_own() {
    const GROUPS: u64 = 1_000_000;
    let mut node = Node::start(SimDisk::new(0), &Setup::roomy(), START, 0).unwrap();
    create(&mut node, "Q", &[("order", "group")]).unwrap();
    fill(
        &mut node,
        "Q",
        (1..=GROUPS + 1).map(|n| Numbered::durable(n, 8).in_group(n % GROUPS + 1)),
    );
    let held = join(&mut node, A, 1000);
    assert_eq!(numbers(&held), (1..=1000).collect::<Vec<_>>());
    let AdminReply::Status(status) = admin(&mut node, AdminRequest::Status).unwrap() else {
        panic!()
    };
    assert!(status.messages > GROUPS && status.cache_bytes < 8 << 20);
}

#[test]
fn many_busy_groups_on_whole_pages_each_keep_their_order() {
    let mut node = Node::start(SimDisk::new(0), &Setup::roomy(), START, 0).unwrap();
    create(&mut node, "Q", &[("order", "group")]).unwrap();
    // They share their lower bits in threes.
    let group_of = |number: u64| ((number % 3) << 16) + number % 50 + 1;
    let message = |number| Numbered::durable(number, 8).in_group(group_of(number));
    fill(&mut node, "Q", (0..1000).map(message));
    let (mut held, mut expected) = (join(&mut node, A, 9999), Vec::from_iter(0..150));
    for later in 1000..1900 {
        assert_eq!(numbers(&held), expected);
        message(later).puts("Q", None).into_iter().for_each(|put| node.send(A, put));
        let at = later as usize * 7 % 40;
        answer(&mut node, A, &held.remove(at), Outcome::Accepted);
        let next = expected.remove(at) + 150;
        expected.push(next);
        held.extend(deliveries(&mut node, A));
    }
    assert!(expected.iter().any(|number| *number > 1000));
}

/// P17 and P18.
#[test]
fn on_any_queue_a_group_waits_for_its_consumer_while_others_go_on() {
    let mut node = filled(&[], &[1, 1, 1, 2, 0, 2]);
    let first = join(&mut node, A, 1);
    assert_eq!(numbers(&join(&mut node, B, 100)), [4, 5, 6]);
    answer(&mut node, A, &first[0], Outcome::Accepted);
    assert!(deliveries(&mut node, B).is_empty() && node.engine.next_deadline().is_none());
    node.send(A, Command::Credit { link: LINK, limit: 2, drain: false });
    assert_eq!(numbers(&deliveries(&mut node, A)), [2]);
    node.send(A, Command::Disconnect { lost: true });
    assert_eq!(numbers(&deliveries(&mut node, B)), [2, 3]);
}

#[test]
fn only_the_message_that_kills_its_consumers_is_dead_lettered() {
    let mut node = filled(&[("backout_threshold", "3")], &[0; 20]);
    let mut done = Vec::new();
    for id in (1..10).map(ConnectionId) {
        let mut held = std::collections::VecDeque::from(join(&mut node, id, 1000));
        while let Some(delivery) = held.pop_front().filter(|it| number_of(&it.head) != 5) {
            done.push(number_of(&delivery.head));
            answer(&mut node, id, &delivery, Outcome::Accepted);
            held.extend(deliveries(&mut node, id));
        }
        node.send(id, Command::Disconnect { lost: true });
    }
    assert_eq!(done, (1..=20).filter(|number| *number != 5).collect::<Vec<_>>());
    assert_eq!(browse(&mut node, DEAD_LETTER_QUEUE).unwrap(), [5]);
}

#[test]
fn that_holds_for_batches_in_units_of_work_too() {
    for order in ["priority", "strict"] {
        let settings = [
            ("order", order),
            ("turn", "9"),
            ("backout_threshold", "2"),
            ("on_poison", "dead_letter"),
        ];
        let mut node = filled(&settings, &[0; 8]);
        for id in (1..6).map(ConnectionId) {
            let mut batch = join(&mut node, id, 1000);
            while !batch.is_empty() {
                let unit = declare(&mut node, id);
                batch.iter().for_each(|it| node.send(id, accept(LINK, it.id, Some(unit))));
                if numbers(&batch).contains(&5) {
                    break;
                }
                node.send(id, Command::Discharge { link: COORDINATOR, tag: 0, unit, commit: true });
                batch = deliveries(&mut node, id);
            }
            node.send(id, Command::Disconnect { lost: true });
        }
        assert_eq!(browse(&mut node, DEAD_LETTER_QUEUE).unwrap(), [5], "{order}");
        assert_eq!(show(&mut node, "Q").unwrap().dequeued, 7);
    }
}

#[test]
fn a_rejection_with_nowhere_to_go_cannot_be_overtaken() {
    let mut node = filled(&[("order", "strict"), ("turn", "2")], &[0; 2]);
    let attributes = [("put".to_owned(), "disabled".to_owned())].into();
    admin(&mut node, AdminRequest::QueueAlter { name: DEAD_LETTER_QUEUE.into(), attributes })
        .unwrap();
    let held = join(&mut node, A, 2);
    let unit = declare(&mut node, A);
    for (delivery, outcome) in held.iter().zip([Outcome::Rejected("no".into()), Outcome::Accepted])
    {
        node.send(
            A,
            Command::Settle {
                link: LINK,
                delivery: delivery.id,
                outcome,
                unit: Some(unit),
                tag: None,
            },
        );
    }
    node.send(A, Command::Discharge { link: COORDINATOR, tag: 0, unit, commit: true });
    assert_eq!(closed_for(&mut node, A), Some(ReasonCode::OUT_OF_ORDER));
    assert_eq!(browse(&mut node, "Q").unwrap(), [1, 2]);
}

#[test]
fn a_halt_ends_when_its_message_expires_or_the_order_changes() {
    let mut node = filled(&[("order", "strict"), ("backout_threshold", "1")], &[]);
    put(&mut node, "Q", &Numbered { time_to_live: Some(1000), ..Numbered::durable(1, 30) })
        .unwrap();
    put(&mut node, "Q", &Numbered::durable(2, 30).in_group(7)).unwrap();
    let held = join(&mut node, A, 100);
    answer(&mut node, A, &held[0], Outcome::Failed);
    wait(&mut node, 1000);
    let held = deliveries(&mut node, A);
    assert_eq!(numbers(&held), [2]);

    let attributes = [("order".to_owned(), "group".to_owned())].into();
    admin(&mut node, AdminRequest::QueueAlter { name: "Q".into(), attributes }).unwrap();
    answer(&mut node, A, &held[0], Outcome::Failed);
    put(&mut node, "Q", &Numbered::durable(3, 30)).unwrap();
    assert_eq!(show(&mut node, "Q").unwrap().halts, []);
}
