//! What waits for a client that was lost: its client id, and its non-durable subscriptions.

use baton_engine::{Command, ConnectionId, ConsumerOptions, Effect, LinkId};
use baton_model::ReasonCode;
use baton_model::admin::{AdminReply, AdminRequest, Peer};
use baton_sim::{Node, SimDisk};

use crate::client::*;

const OLD: ConnectionId = ConnectionId(1);
const NEW: ConnectionId = ConnectionId(2);
const THIRD: ConnectionId = ConnectionId(3);
const LINK: LinkId = LinkId(FREE_LINK);
const FT_RECONNECT_TIMEOUT: u64 = 60_000;

#[derive(Debug, PartialEq)]
enum Told {
    Welcome,
    Challenge,
    Closed(Option<ReasonCode>),
}

const IN_USE: Told = Told::Closed(Some(ReasonCode::OBJECT_IN_USE));

fn arrive(node: &mut Node, id: ConnectionId, user: &str, sole: bool) {
    let (user, client_id) = (user.to_owned(), "orders".to_owned());
    let peer = Peer { user, client_id, fault_tolerant: true, ..Peer::default() };
    node.send(id, Command::Connect { peer: Box::new(peer), sole, instance: None });
}

fn told(node: &mut Node, id: ConnectionId) -> Vec<Told> {
    node.settle().unwrap();
    let told = take_effects(node, id).into_iter().map(|effect| match effect {
        Effect::Connected(_) => Told::Welcome,
        Effect::Challenge => Told::Challenge,
        Effect::Disconnected { refusal } => Told::Closed(refusal.map(|it| it.code)),
        other => panic!("{other:?}"),
    });
    told.collect()
}

fn contested() -> Node {
    let mut node = start(SimDisk::new(0));
    arrive(&mut node, OLD, "ada", true);
    arrive(&mut node, NEW, "ada", true);
    assert_eq!(told(&mut node, OLD), [Told::Welcome, Told::Challenge]);
    assert_eq!(told(&mut node, NEW), []);
    node
}

#[test]
fn a_live_holder_keeps_its_client_id() {
    let mut node = contested();
    node.send(OLD, Command::Alive);
    assert_eq!(told(&mut node, NEW), [IN_USE]);
    assert_eq!(told(&mut node, OLD), []);
}

#[test]
fn a_dead_holders_client_id_goes_to_one_contender() {
    let mut node = contested();
    arrive(&mut node, THIRD, "ada", true);
    node.send(OLD, Command::Disconnect { lost: true });
    assert_eq!(told(&mut node, NEW), [Told::Welcome, Told::Challenge]);
    node.send(NEW, Command::Alive);
    assert_eq!(told(&mut node, THIRD), [IN_USE]);
}

#[test]
fn a_contender_that_gives_up_is_not_given_the_client_id() {
    let mut node = contested();
    node.send(NEW, Command::Disconnect { lost: true });
    node.send(OLD, Command::Disconnect { lost: true });
    arrive(&mut node, THIRD, "ada", true);
    assert_eq!(told(&mut node, NEW), [Told::Closed(None)]);
    assert_eq!(told(&mut node, THIRD), [Told::Welcome]);
}

#[test]
fn a_stop_answers_a_contender() {
    let mut node = contested();
    node.stop().unwrap();
    assert_eq!(told(&mut node, NEW), [Told::Closed(Some(ReasonCode::Q_MGR_STOPPING))]);
}

#[test]
fn another_user_cannot_challenge_a_holder() {
    let mut node = start(SimDisk::new(0));
    arrive(&mut node, OLD, "ada", true);
    arrive(&mut node, NEW, "bob", true);
    assert_eq!(told(&mut node, OLD), [Told::Welcome]);
    assert_eq!(told(&mut node, NEW), [IN_USE]);
}

fn subscribe(node: &mut Node, id: ConnectionId, user: &str) {
    arrive(node, id, user, false);
    let options = ConsumerOptions { link_name: Some("link".to_owned()), ..Default::default() };
    let topic = baton_engine::Node::Topic("news".into());
    node.send(id, Command::OpenConsumer { link: LINK, node: topic, options });
    node.settle().unwrap();
}

fn receive(node: &mut Node, id: ConnectionId) -> Vec<u64> {
    node.send(id, Command::Credit { link: LINK, limit: 10, drain: false });
    numbers(&deliveries(node, id))
}

fn subscriptions_after(node: &mut Node, millis: u64) -> usize {
    node.now += millis;
    node.step();
    match admin(node, AdminRequest::SubscriptionList).unwrap() {
        AdminReply::Subscriptions(all) => all.len(),
        other => panic!("{other:?}"),
    }
}

/// A subscription that holds message 1, and has just lost its subscriber or its process.
fn bereft(by_crash: bool) -> Node {
    let mut node = start(SimDisk::new(0));
    subscribe(&mut node, OLD, "ada");
    put(&mut node, "news", &Numbered::durable(1, 64)).unwrap();
    if by_crash {
        return start(node.disk.clone());
    }
    node.send(OLD, Command::Disconnect { lost: true });
    node
}

#[test]
fn a_subscription_waits_for_exactly_the_reconnect_timeout() {
    for by_crash in [false, true] {
        let mut node = bereft(by_crash);
        assert_eq!(subscriptions_after(&mut node, FT_RECONNECT_TIMEOUT - 1), 1);
        assert_eq!(subscriptions_after(&mut node, 1), 0);
        assert_eq!(subscriptions_after(&mut start(node.disk.clone()), 0), 0);
    }
}

#[test]
fn only_its_own_user_resumes_a_subscription_which_then_ends_with_a_close() {
    for by_crash in [false, true] {
        let mut node = bereft(by_crash);
        put(&mut node, "news", &Numbered::durable(2, 64)).unwrap();
        subscribe(&mut node, THIRD, "bob");
        assert_eq!(receive(&mut node, THIRD), [0; 0]);
        node.send(THIRD, Command::Disconnect { lost: false });

        subscribe(&mut node, NEW, "ada");
        assert_eq!(subscriptions_after(&mut node, 2 * FT_RECONNECT_TIMEOUT), 1);
        assert_eq!(receive(&mut node, NEW), [1, 2]);
        node.send(NEW, Command::Close { link: LINK, for_good: true });
        assert_eq!(subscriptions_after(&mut node, 0), 0);
    }
}
