//! Duplicate ids and numbered puts: nothing is stored twice, and nothing is wrongly dropped.

use baton_engine::*;
use baton_model::ReasonCode;
use baton_model::admin::AdminRequest;
use baton_model::limits::CHUNK_BYTES;
use baton_sim::{Node, Setup, SimDisk, seeds};
use fastrand::Rng;

use crate::client::*;

const A: ConnectionId = ConnectionId(1);
const B: ConnectionId = ConnectionId(2);

fn with_id(number: u64, id: u128) -> Numbered {
    Numbered::durable(number, 30).asking(Requests { dedup_id: Some(id), ..Requests::default() })
}

fn numbered(number: u64, size: usize) -> Numbered {
    let facts = Facts { sequence: Some(Sequence { session: 1, number }), ..Facts::default() };
    Numbered { facts, ..Numbered::durable(number, size) }
}

fn restart(node: &Node) -> Node {
    Node::start(node.disk.after_power_cut(), &Setup::cramped(), node.now, 0).unwrap()
}

#[test]
fn the_window_is_bounded_in_time_and_size_and_survives_crashes() {
    for seed in seeds(10) {
        let mut rng = Rng::with_seed(seed);
        let mut node = start(SimDisk::new(seed));
        create(&mut node, "Q", &[("dedup_window", "30s"), ("dedup_max_ids", "12")]).unwrap();
        let mut kept: Vec<(u64, u128, u64)> = Vec::new();
        for number in 1..=400 {
            node.now += rng.u64(..4000);
            if rng.u8(..20) == 0 {
                node = restart(&node);
            }
            let id = u128::MAX - rng.u128(..25);
            put(&mut node, "Q", &with_id(number, id)).unwrap();
            if !kept
                .iter()
                .rev()
                .take(12)
                .any(|(_, seen, at)| *seen == id && node.now < at + 30_000)
            {
                kept.push((number, id, node.now));
            }
        }
        assert_eq!(browse(&mut node, "Q").unwrap(), Vec::from_iter(kept.iter().map(|it| it.0)));
        assert_eq!(show(&mut node, "Q").unwrap().removed.duplicates, 400 - kept.len() as u64);
    }
}

#[test]
fn an_id_counts_only_once_its_unit_commits() {
    let mut node = start(SimDisk::new(0));
    [A, B].into_iter().for_each(|id| connect(&mut node, id));
    let send = |node: &mut Node, id, messages: &[Numbered]| {
        node.settle().unwrap();
        let unit = declare(node, id);
        messages.iter().flat_map(|it| it.puts("Q", Some(unit))).for_each(|put| node.send(id, put));
        unit
    };
    let unit = send(&mut node, A, &[with_id(1, 7)]);
    node.send(A, Command::Discharge { link: COORDINATOR, tag: 0, unit, commit: false });
    let slow = send(&mut node, A, &[with_id(2, 7), with_id(3, 8), with_id(4, 8)]);
    let quick = send(&mut node, B, &[with_id(5, 7)]);
    assert!(commits(&mut node, B, quick) && commits(&mut node, A, slow));
    assert_eq!(browse(&mut node, "Q").unwrap(), [5, 3]);
}

#[test]
fn a_resend_after_any_power_cut_leaves_exactly_one_copy() {
    for message in [with_id(1, 7), numbered(1, 30), numbered(1, 2 * CHUNK_BYTES + 9)] {
        let mut node = start(SimDisk::new(0));
        create(&mut node, "Q", &[("max_depth", "1")]).unwrap();
        node.disk.power_cuts();
        put(&mut node, "Q", &message).unwrap();
        for disk in node.disk.power_cuts() {
            let mut node = start(disk);
            put(&mut node, "Q", &message).unwrap();
            assert_eq!(browse(&mut node, "Q").unwrap(), [1]);
        }
    }
}

#[test]
fn a_repeat_is_not_confirmed_before_its_original_is_durable() {
    for message in [with_id(1, 7), numbered(1, 30)] {
        let mut node = start(SimDisk::new(0));
        create(&mut node, "Q", &[]).unwrap();
        [A, B].into_iter().for_each(|id| connect(&mut node, id));
        node.effects.clear();
        [A, B].into_iter().for_each(|id| node.send(id, message.puts("Q", None).remove(0)));
        assert!(node.effects.is_empty());
        node.settle().unwrap();
        assert_eq!(node.effects.len(), 2);
    }
}

#[test]
fn a_put_that_was_refused_is_never_taken_for_stored() {
    let mut node = start(SimDisk::new(0));
    create(&mut node, "Q", &[("max_length", "50")]).unwrap();
    let message = |number| numbered(number, if number % 2 == 0 { 99 } else { 30 });
    (1..=41).for_each(|number| {
        assert_eq!(put(&mut node, "Q", &message(number)).is_ok(), number % 2 == 1)
    });
    let mut node = restart(&node);
    let mut resend = |number| put(&mut node, "Q", &message(number)).map_err(|refusal| refusal.code);
    assert_eq!(
        [39, 40, 3].map(&mut resend),
        [Ok(()), Err(ReasonCode::BACKED_OUT), Err(ReasonCode::CALL_INTERRUPTED)]
    );
    assert_eq!(show(&mut node, "Q").unwrap().depth, 21);
}

fn ask(node: &mut Node, session: u128, age: u64) -> Option<ReasonCode> {
    node.send(
        A,
        Command::Resolve { link: COORDINATOR, tag: 0, name: Sequence { session, number: 1 }, age },
    );
    node.settle().unwrap();
    let Some(Effect::Confirmed { refusal, .. }) = take_effects(node, A).pop() else { panic!() };
    refusal.map(|refusal| refusal.code)
}

#[test]
fn a_forgotten_commit_is_unknown_and_never_backed_out() {
    let mut node = start(SimDisk::new(0));
    let attributes = [("outcome_retention".to_owned(), "10m".to_owned())].into();
    admin(&mut node, AdminRequest::ManagerAlter { attributes }).unwrap();
    connect(&mut node, A);
    let unit = declare(&mut node, A);
    node.send(A, Numbered::durable(1, 30).puts("Q", Some(unit)).remove(0));
    node.send(
        A,
        Command::NameUnit {
            link: COORDINATOR,
            tag: None,
            unit,
            name: Sequence { session: 1, number: 1 },
        },
    );
    assert!(commits(&mut node, A, unit));

    // A step of the wall clock ages nothing much.
    node.now += 86_400_000;
    assert_eq!([ask(&mut node, 2, 5), ask(&mut node, 1, 5)], [Some(ReasonCode::BACKED_OUT), None]);
    for _ in 0..10 {
        node.now += 60_000;
        node.step();
    }
    assert_eq!(ask(&mut node, 3, 5), Some(ReasonCode::BACKED_OUT));
    let mut node = restart(&node);
    connect(&mut node, A);
    // Even if the question was nearly a minute on its way.
    assert_eq!(
        [550_000, 600_000].map(|age| ask(&mut node, 1, age)),
        [Some(ReasonCode::CALL_INTERRUPTED); 2]
    );
}

#[test]
fn a_persistent_put_is_not_dropped_for_one_that_a_crash_would_lose() {
    let mut node = start(SimDisk::new(0));
    put(&mut node, "Q", &Numbered { durable: false, ..with_id(1, 7) }).unwrap();
    put(&mut node, "Q", &with_id(2, 7)).unwrap();
    assert_eq!(browse(&mut restart(&node), "Q").unwrap(), [2]);
}

#[test]
fn a_repeat_stays_one_though_its_id_lapses_before_the_commit() {
    let mut node = start(SimDisk::new(0));
    create(&mut node, "Q", &[("max_depth", "1"), ("dedup_window", "1s")]).unwrap();
    put(&mut node, "Q", &with_id(1, 7)).unwrap();
    connect(&mut node, A);
    let unit = declare(&mut node, A);
    node.send(A, with_id(2, 7).puts("Q", Some(unit)).remove(0));
    node.now += 1000;
    assert!(commits(&mut node, A, unit));
    assert_eq!(browse(&mut node, "Q").unwrap(), [1]);
    assert_eq!(restart(&node).engine.next_deadline(), None, "the lapsed id is gone from the disk");
}

#[test]
fn a_persistent_publication_that_nobody_stores_is_still_known_to_have_committed() {
    let mut node = start(SimDisk::new(0));
    admin(&mut node, AdminRequest::TopicCreate { name: "news".into(), attributes: [].into() })
        .unwrap();
    connect(&mut node, A);
    let (unit, name) = (declare(&mut node, A), Sequence { session: 1, number: 1 });
    node.send(A, Numbered::durable(1, 30).puts("news", Some(unit)).remove(0));
    node.send(A, Command::NameUnit { link: COORDINATOR, tag: None, unit, name });
    assert!(commits(&mut node, A, unit));
    let mut node = restart(&node);
    connect(&mut node, A);
    assert_eq!(ask(&mut node, 1, 0), None);
}
