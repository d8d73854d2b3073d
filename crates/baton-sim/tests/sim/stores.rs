//! Named stores: what waits for which, and what a crash leaves when they ran ahead unevenly.

use baton_engine::{
    Command, ConnectionId, ConsumerOptions, Effect, LinkId, Requests, Sequence, StoreId,
};
use baton_model::ReasonCode;
use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::limits::CHUNK_BYTES;
use baton_sim::{Node, Setup, SimDisk, seeds};
use baton_store::{StoreConfig, StoreError};
use fastrand::Rng;

use crate::client::*;

const CLIENT: ConnectionId = ConnectionId(1);
const OTHER: ConnectionId = ConnectionId(2);
const LINK: LinkId = LinkId(FREE_LINK);
const QUEUES: [(&str, &str); 4] =
    [("SAFE", "$sys.failsafe"), ("FAST", "$sys.nonfailsafe"), ("A", "a"), ("B", "b")];

/// The store of one of [`QUEUES`], until a restart.
fn store_of(queue: &str) -> StoreId {
    let mut stores = [StoreId::JOURNAL].into_iter().chain(StoreId::named()).zip(QUEUES);
    stores.find(|(_, (name, _))| *name == queue).unwrap().0
}

fn with_queues(seed: u64) -> Node {
    let mut node = Node::start(SimDisk::new(seed), &Setup::cramped(), START, seed).unwrap();
    ["a", "b"].into_iter().for_each(|store| create_store(&mut node, store, &[]).unwrap());
    QUEUES
        .into_iter()
        .for_each(|(queue, store)| create(&mut node, queue, &[("store", store)]).unwrap());
    node
}

fn send_put(node: &mut Node, from: ConnectionId, queue: &str, message: &Numbered) {
    message.puts(queue, None).into_iter().for_each(|put| node.send(from, put));
}

fn confirmations(node: &mut Node, of: ConnectionId) -> Vec<u32> {
    node.settle().unwrap();
    let tag = |effect| match effect {
        Effect::Confirmed { tag, refusal: None, .. } => tag,
        _ => None,
    };
    take_effects(node, of).into_iter().filter_map(tag).collect()
}

fn refusal(reply: AdminReply) -> (ReasonCode, String) {
    let AdminReply::Refused(refusal) = reply else { panic!("{reply:?}") };
    (refusal.code, refusal.cause)
}

#[test]
fn a_stalled_store_holds_up_only_what_needs_it() {
    for (stalled, _) in QUEUES.into_iter().filter(|(queue, _)| *queue != "FAST") {
        let mut node = with_queues(1);
        node.stalled.insert(store_of(stalled));
        for (client, (queue, _)) in (1..).zip(QUEUES) {
            connect(&mut node, ConnectionId(client));
            Numbered::durable(7, 100)
                .puts(queue, None)
                .into_iter()
                .for_each(|put| node.engine.handle(ConnectionId(client), put, START));
        }
        node.step();
        for (client, (queue, _)) in (1..).zip(QUEUES) {
            let confirmed = confirmations(&mut node, ConnectionId(client));
            assert_eq!(confirmed.is_empty(), queue == stalled, "{queue} while {stalled} stalls");
        }
    }
}

#[test]
fn an_asynchronous_store_confirms_at_once_and_loses_only_a_suffix_of_whole_units() {
    let mut lost = 0;
    for seed in seeds(20) {
        let (mut node, mut rng) = (with_queues(seed), Rng::with_seed(seed));
        create(&mut node, "FAST2", &[("store", "$sys.nonfailsafe")]).unwrap();
        connect(&mut node, CLIENT);
        for number in 0..40 {
            let unit = declare(&mut node, CLIENT);
            for queue in ["FAST", "FAST2"] {
                let puts = Numbered::durable(number, 900).puts(queue, Some(unit));
                puts.into_iter().for_each(|put| node.send(CLIENT, put));
            }
            node.send(CLIENT, Command::Discharge { link: COORDINATOR, tag: 1, unit, commit: true });
            let answer = take_effects(&mut node, CLIENT).pop();
            assert!(matches!(
                answer,
                Some(Effect::Confirmed { link: COORDINATOR, refusal: None, .. })
            ));
            if rng.u8(..4) == 0 {
                node.work().unwrap();
            }
        }
        let mut node = start(node.disk.after_power_cut());
        let kept = browse(&mut node, "FAST").unwrap();
        assert_eq!(kept, (0..kept.len() as u64).collect::<Vec<_>>());
        assert_eq!(browse(&mut node, "FAST2").unwrap(), kept);
        lost += 40 - kept.len();
    }
    assert!(lost > 0, "the store never fell behind");
}

#[test]
fn a_redelivery_from_an_asynchronous_store_says_so() {
    let mut node = with_queues(1);
    put(&mut node, "FAST", &Numbered::durable(1, 100)).unwrap();
    node.stalled.insert(store_of("FAST"));
    connect(&mut node, CLIENT);
    node.send(CLIENT, open_consumer(LINK, "FAST", ConsumerOptions::default()));
    node.send(CLIENT, Command::Credit { link: LINK, limit: 1, drain: false });
    assert!(deliveries(&mut node, CLIENT).is_empty());
    node.stalled.clear();
    assert_eq!(numbers(&deliveries(&mut node, CLIENT)), [1]);
    assert_eq!(fetch(&mut start(node.disk.after_power_cut()), "FAST", true, 9).unwrap(), [(1, 1)]);
}

/// Units are sent without waiting, so that many are in each stage of their commits at once.
#[test]
fn overlapping_units_across_stores_are_whole_and_kept_once_confirmed() {
    for seed in seeds(12) {
        let (mut node, mut rng) = (with_queues(seed), Rng::with_seed(seed));
        let mut units: Vec<Vec<usize>> = Vec::new();
        let mut confirmed = Vec::new();
        node.disk.power_cuts();
        for number in 0..40 {
            let client = ConnectionId(100 + number);
            connect(&mut node, client);
            node.effects.retain(|(to, _)| *to != client);
            let unit = declare(&mut node, client);
            units.push((0..4).filter(|_| rng.bool()).collect());
            let size = if rng.u8(..20) == 0 { CHUNK_BYTES + 9 } else { 500 };
            for queue in &units[number as usize] {
                let puts = Numbered::durable(number, size).puts(QUEUES[*queue].0, Some(unit));
                puts.into_iter().for_each(|put| node.send(client, put));
            }
            node.send(client, Command::Discharge { link: COORDINATOR, tag: 0, unit, commit: true });
            for _ in 0..rng.u8(..7) {
                node.work().unwrap();
                for left in node.disk.power_cuts() {
                    let mut after = start(left);
                    let found = QUEUES.map(|(queue, _)| browse(&mut after, queue).unwrap());
                    assert!(found.iter().all(|numbers| numbers.is_sorted()));
                    for (number, queues) in (0..).zip(&units) {
                        let kept: Vec<_> =
                            (0..4).filter(|it| found[*it].contains(&number)).collect();
                        let may_be_lost = !confirmed.contains(&number) || queues == &[1];
                        assert!(
                            kept == *queues || (kept.is_empty() && may_be_lost),
                            "unit {number}"
                        );
                    }
                }
                confirmed.extend(node.effects.drain(..).filter_map(|(to, effect)| {
                    matches!(effect, Effect::Confirmed { link: COORDINATOR, .. })
                        .then(|| to.0 - 100)
                }));
            }
        }
        assert!(confirmed.len() > 5, "only {confirmed:?}");
    }
}

#[test]
fn a_resent_put_is_not_taken_for_stored_because_a_later_one_reached_another_store() {
    let numbered = |number| {
        let mut message = Numbered::durable(number, 100);
        message.facts.sequence = Some(Sequence { session: 5, number });
        message
    };
    let mut node = with_queues(1);
    node.stalled.insert(store_of("A"));
    for _ in 0..2 {
        connect(&mut node, CLIENT);
        send_put(&mut node, CLIENT, "A", &numbered(1));
        send_put(&mut node, CLIENT, "B", &numbered(2));
        node.settle().unwrap();
        node = start(node.disk.after_power_cut());
    }
    assert_eq!(["A", "B"].map(|queue| browse(&mut node, queue).unwrap()), [[1], [2]]);
}

#[test]
fn a_queue_that_changes_store_never_keeps_a_later_put_without_an_earlier() {
    let mut node = with_queues(1);
    node.stalled.insert(store_of("A"));
    connect(&mut node, CLIENT);
    connect(&mut node, OTHER);
    send_put(&mut node, CLIENT, "A", &Numbered::durable(1, 100));
    let attributes = [("store".to_owned(), "b".to_owned())].into();
    let request = Box::new(AdminRequest::QueueAlter { name: "A".into(), attributes });
    node.send(OTHER, Command::Admin { link: ADMIN, tag: 0, request });
    send_put(&mut node, CLIENT, "A", &Numbered::durable(2, 100));
    node.settle().unwrap();
    assert_eq!(browse(&mut start(node.disk.after_power_cut()), "A").unwrap(), [0; 0]);
    node.stalled.clear();
    assert_eq!(confirmations(&mut node, CLIENT), [1, 2]);
    assert_eq!(browse(&mut start(node.disk.after_power_cut()), "A").unwrap(), [1, 2]);
}

#[test]
fn a_browser_reads_on_in_a_large_message_that_has_moved_and_its_store_gone() {
    let mut node = with_queues(1);
    put(&mut node, "A", &Numbered::durable(1, 3 * CHUNK_BYTES)).unwrap();
    connect(&mut node, CLIENT);
    node.send(
        CLIENT,
        open_consumer(LINK, "A", ConsumerOptions { browse: true, ..Default::default() }),
    );
    node.send(CLIENT, Command::Credit { link: LINK, limit: 1, drain: false });
    let delivery = deliveries(&mut node, CLIENT).remove(0);
    move_to_store(&mut node, "A", "b").unwrap();
    assert_eq!(
        admin(&mut node, AdminRequest::StoreDelete { name: "a".into() }).unwrap(),
        AdminReply::Done
    );
    assert_eq!(read(&mut node, CLIENT, LINK, &delivery).unwrap(), 1);
}

#[test]
fn a_store_is_deleted_only_when_unused_and_what_it_remembered_is_kept() {
    let mut node = with_queues(1);
    let delete = |node: &mut Node, name: &str| {
        admin(node, AdminRequest::StoreDelete { name: name.into() }).unwrap()
    };
    let with_id =
        Numbered::durable(1, 100).asking(Requests { dedup_id: Some(9), ..Requests::default() });
    let mut in_session = Numbered::durable(2, 100);
    in_session.facts.sequence = Some(Sequence { session: 5, number: 1 });
    let put_both = |node: &mut Node| [&with_id, &in_session].map(|it| put(node, "A", it).unwrap());
    put_both(&mut node);
    put_both(&mut node);
    assert_eq!(
        refusal(delete(&mut node, "a")),
        (ReasonCode::OBJECT_IN_USE, "A has it as its store".into())
    );
    assert_eq!(refusal(delete(&mut node, "$sys.nonfailsafe")).1, "the queue manager needs it");

    connect(&mut node, CLIENT);
    node.send(CLIENT, open_consumer(LINK, "A", ConsumerOptions::default()));
    node.send(CLIENT, Command::Credit { link: LINK, limit: 1, drain: false });
    move_to_store(&mut node, "A", "b").unwrap();
    assert_eq!(refusal(delete(&mut node, "a")).1, "it still holds messages of A");
    node.send(CLIENT, Command::Disconnect { lost: false });
    node.settle().unwrap();
    assert_eq!(delete(&mut node, "a"), AdminReply::Done);
    assert!(!node.disk.contents().keys().any(|name| name.starts_with("a/")));

    let mut node = start(node.disk.after_power_cut());
    put_both(&mut node);
    assert_eq!(browse(&mut node, "A").unwrap(), [1, 2]);
    assert_eq!(show(&mut node, "A").unwrap().removed.duplicates, 2);
    assert_eq!(refusal(move_to_store(&mut node, "A", "a").unwrap()).1, "no such store");
}

#[test]
fn a_store_that_is_missing_or_an_older_copy_refuses_the_start() {
    use baton_store::Disk;

    let mut node = with_queues(1);
    put(&mut node, "A", &Numbered::durable(1, 100)).unwrap();
    let older = node.disk.after_power_cut().contents();
    move_to_store(&mut node, "A", "b").unwrap();
    let disk = node.disk.after_power_cut();
    let failure = || Node::start(disk.clone(), &Setup::cramped(), START, 0).err().unwrap();
    let of_a = |name: &&String| name.starts_with("a/");
    disk.contents().keys().filter(of_a).for_each(|name| disk.remove(name).unwrap());
    assert!(matches!(failure(), StoreError::Missing { path } if path.contains("a/")));
    for name in older.keys().filter(of_a) {
        disk.create(name).unwrap().write_all_at(&older[name], 0).unwrap();
    }
    assert!(matches!(failure(), StoreError::OutOfStep { found: 0, .. }));
}

fn send_admin(node: &mut Node, request: AdminRequest) {
    node.send(OTHER, Command::Admin { link: ADMIN, tag: 0, request: Box::new(request) });
}

#[test]
fn a_producer_that_never_pauses_lets_go_of_its_old_store() {
    let mut node = with_queues(1);
    [CLIENT, OTHER].into_iter().for_each(|client| connect(&mut node, client));
    for number in 1..=400 {
        let mut message = Numbered::durable(number, 100);
        message.facts.sequence = Some(Sequence { session: 5, number });
        send_put(&mut node, CLIENT, "A", &message);
        if number == 5 {
            let attributes = [("store".to_owned(), "b".to_owned())].into();
            send_admin(&mut node, AdminRequest::QueueAlter { name: "A".into(), attributes });
        }
        send_admin(&mut node, AdminRequest::StoreDelete { name: "a".into() });
        node.work().unwrap();
    }
    assert_eq!(confirmations(&mut node, CLIENT).len(), 400);
    assert!(!node.disk.contents().keys().any(|name| name.starts_with("a/")));
    node.stop().unwrap();
}

#[test]
fn deleting_a_queue_does_not_overtake_the_move_of_its_last_message() {
    for queue in ["A", "FAST"] {
        let mut node = with_queues(1);
        put(&mut node, queue, &Numbered::durable(1, 100)).unwrap();
        [CLIENT, OTHER].into_iter().for_each(|client| connect(&mut node, client));
        node.send(CLIENT, open_consumer(LINK, queue, ConsumerOptions::default()));
        node.send(CLIENT, Command::Credit { link: LINK, limit: 1, drain: false });
        let delivery = deliveries(&mut node, CLIENT)[0].id;
        create(&mut node, "NEXT", &[("store", QUEUES.iter().find(|it| it.0 == queue).unwrap().1)])
            .unwrap();
        node.stalled.insert(store_of(queue));
        let unit = declare(&mut node, CLIENT);
        node.send(CLIENT, accept(LINK, delivery, Some(unit)));
        Numbered::durable(1, 100)
            .puts("NEXT", Some(unit))
            .into_iter()
            .for_each(|it| node.send(CLIENT, it));
        node.send(CLIENT, Command::Discharge { link: COORDINATOR, tag: 0, unit, commit: true });
        send_admin(
            &mut node,
            AdminRequest::QueueDelete { name: queue.into(), purge: false, force: true },
        );
        node.settle().unwrap();
        assert_eq!(browse(&mut start(node.disk.after_power_cut()), queue).unwrap(), [1]);
    }
}

#[test]
fn a_message_is_gone_from_an_asynchronous_store_before_a_presettled_consumer_has_it() {
    let mut node = with_queues(1);
    put(&mut node, "FAST", &Numbered::durable(1, 100)).unwrap();
    node.stalled.insert(store_of("FAST"));
    connect(&mut node, CLIENT);
    node.send(
        CLIENT,
        open_consumer(LINK, "FAST", ConsumerOptions { presettled: true, ..Default::default() }),
    );
    node.send(CLIENT, Command::Credit { link: LINK, limit: 1, drain: false });
    assert!(deliveries(&mut node, CLIENT).is_empty());
    node.stalled.clear();
    assert_eq!(numbers(&deliveries(&mut node, CLIENT)), [1]);
}

#[test]
fn a_full_disk_still_drains_after_its_queue_is_given_an_unused_store() {
    let setup = Setup { store: StoreConfig::with_segments_of(128 << 10), ..Setup::roomy() };
    let mut node = Node::start(SimDisk::new(1), &setup, START, 1).unwrap();
    node.disk.set_capacity(2 << 20);
    let filled =
        (0..).take_while(|it| put(&mut node, "Q", &Numbered::durable(*it, 30_000)).is_ok()).count();
    move_to_store(&mut node, "Q", "$sys.nonfailsafe").unwrap();
    let first = fetch(&mut node, "Q", false, 3).unwrap();
    assert!(filled > 10 && first == [(0, 0), (1, 0), (2, 0)], "{filled} {first:?}");
}

#[test]
fn messages_expire_in_one_store_while_another_is_out_of_reach() {
    let mut node = with_queues(1);
    for (queue, lifetime) in [("A", 1000), ("B", 2000)] {
        let message = Numbered { time_to_live: Some(lifetime), ..Numbered::durable(1, 100) };
        put(&mut node, queue, &message).unwrap();
    }
    let mut node = start(node.disk.after_power_cut());
    node.settle().unwrap();
    node.stalled.insert(store_of("A"));
    node.engine.set_condition(store_of("A"), 0, Some("it is down".into()));
    node.now += 3000;
    node.settle().unwrap();
    assert_eq!(["A", "B"].map(|queue| show(&mut node, queue).unwrap().depth), [1, 0]);
    node.stalled.clear();
    node.engine.set_condition(store_of("A"), 0, None);
    node.settle().unwrap();
    assert_eq!(show(&mut node, "A").unwrap().depth, 0);
}
