//! The events that alert rules are given.

use baton_sim::{Node, SimDisk};

use crate::client::*;

fn kinds(node: &mut Node) -> Vec<String> {
    node.engine.take_events().into_iter().map(|event| event.kind).collect()
}

#[test]
fn each_change_of_level_is_told_once_though_no_event_is_enabled() {
    let mut node = start(SimDisk::new(1));
    create(&mut node, "Q", &[("max_depth", "5"), ("full_event", "disabled")]).unwrap();
    for round in 0..2 {
        let refused = (0..7).filter(|n| put(&mut node, "Q", &Numbered::durable(*n, 8)).is_err());
        assert_eq!(refused.count(), 2);
        assert_eq!(kinds(&mut node), ["queue_depth_high", "queue_full"], "round {round}");
        fetch(&mut node, "Q", false, 3).unwrap();
        assert!(kinds(&mut node).is_empty());
        fetch(&mut node, "Q", false, 2).unwrap();
        assert_eq!(kinds(&mut node), ["queue_depth_low"]);
    }
}
