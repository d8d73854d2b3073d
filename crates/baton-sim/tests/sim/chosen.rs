//! Moving chosen messages between stores, under a two-page cache and power cuts.

use baton_engine::{Command, ConnectionId, Effect, LinkId, StoreId};
use baton_model::ReasonCode;
use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::limits::CHUNK_BYTES;
use baton_sim::{Node, Setup, SimDisk, seeds};

use crate::client::*;

const MOVER: ConnectionId = ConnectionId(1);
const LARGE: usize = 2 * CHUNK_BYTES + 100;

fn with_messages(seed: u64, sizes: &[usize]) -> Node {
    let mut node = Node::start(SimDisk::new(seed), &Setup::cramped(), START, seed).unwrap();
    create_store(&mut node, "other", &[]).unwrap();
    create(&mut node, "TO", &[("store", "other")]).unwrap();
    fill(
        &mut node,
        "FROM",
        (0..).zip(sizes).map(|(number, size)| Numbered::durable(number, *size)),
    );
    node
}

fn ask_to_move(node: &mut Node, numbers: &[u64]) {
    // Four slots of each page are used.
    let positions = numbers.iter().map(|it| format!("4.{}", it / 4 * 512 + it % 4)).collect();
    let request = AdminRequest::MessagesMove { queue: "FROM".into(), positions, to: "TO".into() };
    connect(node, MOVER);
    node.send(MOVER, Command::Admin { link: ADMIN, tag: 0, request: Box::new(request) });
}

fn answer(node: &mut Node) -> Option<AdminReply> {
    take_effects(node, MOVER).into_iter().find_map(|effect| match effect {
        Effect::AdminReply { reply, .. } => Some(*reply),
        _ => None,
    })
}

#[test]
fn a_power_cut_finds_each_message_on_exactly_one_queue() {
    let chosen = [1, 5, 6, 11];
    for seed in seeds(2) {
        let mut node = with_messages(seed, &[9, 9, 9, 9, 9, LARGE, 9, 9, 9, 9, 9, 9]);
        ask_to_move(&mut node, &chosen);
        loop {
            let reply = answer(&mut node);
            let mut survivor = start(node.disk.after_power_cut());
            let (mut all, moved) =
                (browse(&mut survivor, "FROM").unwrap(), browse(&mut survivor, "TO").unwrap());
            assert!(chosen.starts_with(&moved), "seed {seed}: {moved:?}");
            all.extend(&moved);
            all.sort_unstable();
            assert_eq!(all, Vec::from_iter(0..12), "seed {seed}");
            if let Some(reply) = reply {
                assert_eq!(
                    (reply, moved.len()),
                    (AdminReply::Handled { done: 4, left: vec![] }, 4)
                );
                break;
            }
            assert!(node.work().unwrap(), "seed {seed}: it is never answered");
        }
    }
}

#[test]
fn a_consumer_that_gets_a_message_while_it_is_copied_keeps_it() {
    let mut node = with_messages(1, &[LARGE]);
    let other = StoreId::named().nth(1).unwrap();
    node.stalled.insert(other);
    ask_to_move(&mut node, &[0]);
    node.settle().unwrap();
    let (consumer, link) = (ConnectionId(2), LinkId(FREE_LINK));
    connect(&mut node, consumer);
    node.send(consumer, open_consumer(link, "FROM", Default::default()));
    node.send(consumer, Command::Credit { link, limit: 1, drain: false });
    assert_eq!(numbers(&deliveries(&mut node, consumer)), [0]);
    node.stalled.clear();
    node.settle().unwrap();
    let Some(AdminReply::Handled { done: 0, left }) = answer(&mut node) else { panic!() };
    assert_eq!(left[0].1.code, ReasonCode::OBJECT_IN_USE);
    assert!(browse(&mut node, "TO").unwrap().is_empty());
}
