//! Publications in the store: once, whole, and only where they are needed.

use baton_engine::{Command, ConnectionId, ConsumerOptions, LinkId, SubscriptionName};
use baton_model::limits::CHUNK_BYTES;
use baton_sim::{Node, SimDisk};

use crate::client::*;

const A: ConnectionId = ConnectionId(1);
const DURABLE: [LinkId; 3] = [LinkId(20), LinkId(21), LinkId(22)];
const PLAIN: LinkId = LinkId(30);

fn subscribe(node: &mut Node, link: LinkId) {
    let name =
        SubscriptionName { name: link.0.to_string(), global: false, durable: true, shared: false };
    let options =
        ConsumerOptions { subscription: (link != PLAIN).then_some(name), ..Default::default() };
    node.send(
        A,
        Command::OpenConsumer { link, node: baton_engine::Node::Topic("news".into()), options },
    );
}

fn subscribed(disk: SimDisk, links: &[LinkId]) -> Node {
    let mut node = start(disk);
    connect(&mut node, A);
    links.iter().for_each(|link| subscribe(&mut node, *link));
    node.settle_fully().unwrap();
    node
}

fn receive(node: &mut Node, link: LinkId) -> Vec<u64> {
    node.send(A, Command::Credit { link, limit: 100, drain: false });
    deliveries(node, A).iter().map(|delivery| read(node, A, link, delivery).unwrap()).collect()
}

fn copies_on_disk(node: &Node, message: &Numbered) -> usize {
    let bytes = content(message.number, message.size);
    let files = node.disk.contents().into_values();
    files.map(|file| file.windows(bytes.len()).filter(|window| *window == bytes).count()).sum()
}

#[test]
fn a_publication_is_stored_once_and_only_for_durable_subscriptions() {
    let message = Numbered::durable(0x1234_5678, 64);
    for (links, copies) in [(&[PLAIN][..], 0), (&[PLAIN, DURABLE[0], DURABLE[1], DURABLE[2]], 1)] {
        let mut node = subscribed(SimDisk::new(0), links);
        put(&mut node, "news", &message).unwrap();
        assert_eq!(copies_on_disk(&node, &message), copies);
        links.iter().for_each(|link| assert_eq!(receive(&mut node, *link), [message.number]));
    }
}

#[test]
fn a_unit_reaches_every_subscription_or_none_wherever_the_power_fails() {
    let mut node = subscribed(SimDisk::new(0), &[DURABLE[0], PLAIN, DURABLE[1], DURABLE[2]]);
    node.disk.power_cuts();
    let unit = declare(&mut node, A);
    for message in [Numbered::durable(1, 100), Numbered::durable(2, CHUNK_BYTES + 100)] {
        message.puts("news", Some(unit)).into_iter().for_each(|put| node.send(A, put));
    }
    // The first subscription ends meanwhile, so another must take the bytes.
    node.send(A, Command::Close { link: DURABLE[0], for_good: true });
    assert!(commits(&mut node, A, unit));
    let mut outcomes: Vec<_> = (node.disk.power_cuts().into_iter())
        .map(|disk| {
            let mut node = subscribed(disk, &DURABLE[1..]);
            let found = receive(&mut node, DURABLE[1]);
            assert_eq!(receive(&mut node, DURABLE[2]), found);
            found
        })
        .collect();
    assert_eq!(outcomes.last().unwrap(), &[1, 2]);
    outcomes.sort();
    outcomes.dedup();
    assert_eq!(outcomes, [vec![], vec![1, 2]]);
    assert_eq!(receive(&mut node, PLAIN), [1, 2]);
}
