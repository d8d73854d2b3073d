//! Disks that lose power, rot, fail, stall and fill.

use baton_engine::Facts;
use baton_model::ReasonCode;
use baton_sim::Crash;
use baton_sim::group::{Machine, now, sleep};

use crate::client::Client;
use crate::group::ms;
use crate::scene::{IN, flip, play, play_with};

pub fn keep_little_log(machine: &Machine) {
    machine.settings.lock().log_bytes = 1;
}

#[test]
fn a_power_cut_at_every_node_loses_nothing_confirmed() {
    play(async |group| {
        let mut messages = Vec::new();
        for _ in 0..8 {
            messages.extend(group.fill(3, 3000).await);
            (1..=3).for_each(|node| group[node].crash(Crash::PowerCut));
            group.start();
        }
        group.assert_all_hold(&messages).await;
    });
}

#[test]
fn a_flipped_bit_or_a_truncated_file_is_repaired_from_a_peer() {
    for spoil in [flip, Vec::truncate] {
        play(async |group| {
            let messages = group.fill(40, 1000).await;
            group.spoil(1, messages[3], spoil);
            group.start();
            group.assert_all_hold(&messages).await;
        });
    }
}

#[test]
fn nodes_that_are_all_damaged_repair_each_other() {
    play(async |group| {
        let messages = group.fill(40, 1000).await;
        group.settle().await;
        // A clean stop leaves the messages behind a checkpoint.
        (1..=3).for_each(|node| group[node].stop());
        group.until("all have stopped", || (1..=3).all(|node| !group[node].is_up())).await;
        (1..=3).for_each(|node| group.spoil(node, messages[usize::from(node)], flip));
        // Each is made to find its damage while the others are out of its reach.
        for (node, partner) in [(1, 2), (2, 3)] {
            [node, partner].iter().for_each(|it| group[*it].start());
            let is_damaged = |it| group.trouble(it).contains("damaged");
            while !(1..=3).any(|it| group[it].is_up() && is_damaged(it)) {
                if let Some(mut client) = (1..=3).find_map(|it| Client::connect_to(group, it)) {
                    drop(client.browse(IN).await);
                }
                sleep(ms(5)).await;
            }
        }
        group.start();
        group.assert_all_hold(&messages).await;
    });
}

#[test]
fn a_node_whose_last_write_is_damaged_helps_to_elect_nobody_without_it() {
    play(async |group| {
        let mut messages = group.fill(1, 100).await;
        group.settle().await;
        group.isolate(3);
        messages.extend(group.fill(1, 100).await);
        group[1].crash(Crash::PowerCut);
        group.spoil(2, messages[1], flip);
        group[2].start();
        group.reconnect();
        group.assert_nobody_serves().await;
        assert!(group.trouble(2).contains("lost its last write"), "{}", group.describe());
        group[1].start();
        group.assert_all_hold(&messages).await;
    });
}

#[test]
fn a_doubt_that_only_a_damaged_node_could_end_waits_for_the_operator() {
    play(async |group| {
        let messages = group.fill(1, 100).await;
        group.settle().await;
        group[3].crash(Crash::PowerCut);
        let last = group.put(IN, 100).await;
        group.spoil(1, last, Vec::truncate);
        group.spoil(2, last, flip);
        [1, 2].iter().for_each(|node| group[*node].start());
        group.assert_nobody_serves().await;
        // Without node 3, emptying node 1 would bring no majority back.
        assert!(group.trouble(2).ends_with("or for all voters"), "{}", group.describe());
        group[3].start();
        group.assert_nobody_serves().await;
        assert!(group.trouble(2).contains("node 1 stays damaged"), "{}", group.describe());
        group[1].wipe();
        group[1].start();
        group.assert_all_hold(&messages).await;
    });
}

#[test]
fn nobody_is_advised_to_empty_a_damaged_majority() {
    play(async |group| {
        let last = group.put(IN, 100).await;
        group.settle().await;
        (1..=3).for_each(|node| group[node].crash(Crash::PowerCut));
        [1, 3].iter().for_each(|node| group.spoil(*node, last, Vec::truncate));
        group.spoil(2, last, flip);
        group.start();
        group.assert_nobody_serves().await;
        assert!([1, 3].iter().all(|node| group.trouble(*node).contains("repair it")));
        assert!(group.trouble(2).ends_with("or for all voters"), "{}", group.describe());
    });
}

#[test]
fn a_damaged_checkpoint_costs_only_that_nodes_copy() {
    play(async |group| {
        let messages = group.fill(60, 1000).await;
        group[1].crash(Crash::PowerCut);
        let packs = group[1].disk().contents().into_keys().filter(|it| it.ends_with(".pack"));
        group[1].disk().damage(&packs.max().unwrap(), |bytes| bytes.fill(0x55));
        group[1].start();
        group.until("it finds the damage", || group.trouble(1).contains("damaged")).await;
        group.assert_all_hold(&messages).await;
    });
}

#[test]
fn a_power_cut_at_any_step_of_taking_a_snapshot_leaves_a_sound_node() {
    play_with(3, keep_little_log, async |group| {
        let (mut messages, mut cuts) = (group.fill(5, 1000).await, 0);
        for changes in (1..).step_by(3) {
            group[3].crash(Crash::Kill);
            sleep(ms(1100)).await;
            let passing = group.fill(10, 6000).await;
            let mut client = Client::connect(group).await;
            for _ in 0..passing.len() {
                let got = client.get(IN, true).await.unwrap().unwrap();
                client.accept(&got, None);
            }
            messages.extend(passing);
            messages.drain(..10);
            sleep(ms(300)).await;
            group[3].crash_after(changes, Crash::PowerCut);
            group[3].start();
            group.until("it is cut or done", || !group[3].is_up() || group.is_whole()).await;
            let was_cut = !group[3].is_up();
            group[3].disk().heal();
            group[3].start();
            group.settle().await;
            if !was_cut {
                break;
            }
            cuts += 1;
        }
        assert!(cuts > 10, "a snapshot has more steps than {cuts}");
        group.assert_all_hold(&messages).await;
    });
}

#[test]
fn a_failed_sync_ends_the_node_and_the_others_go_on() {
    play(async |group| {
        group[1].disk().fail_next_sync();
        let messages = group.fill(3, 1000).await;
        group.until("node 1 has ended", || !group[1].is_up()).await;
        assert!(group[1].take_error().unwrap().to_string().contains("injected failure"));
        group[1].start();
        group.assert_all_hold(&messages).await;
    });
}

#[test]
fn full_disks_stop_producers_while_consumers_make_room() {
    play(async |group| {
        (1..=3).for_each(|node| group[node].disk().set_capacity(600_000));
        let (mut client, mut messages) = (Client::connect(group).await, Vec::new());
        let refusal = loop {
            let message = group.message(3000);
            match client.put(IN, message, &Facts::default()).await {
                Ok(Ok(())) => messages.push(message),
                other => break other,
            }
        };
        assert_eq!(refusal, Ok(Err(ReasonCode::Q_SPACE_NOT_AVAILABLE)));
        for message in messages {
            let got = client.get(IN, true).await.unwrap().unwrap();
            assert_eq!(got.message, message);
            client.accept(&got, None);
        }
        let messages = group.fill(20, 3000).await;
        group.assert_all_hold(&messages).await;
    });
}

#[test]
fn a_standby_without_room_says_so_and_catches_up_when_it_has_some() {
    play(async |group| {
        group[3].disk().set_capacity(group[3].disk().used());
        let messages = group.fill(60, 3000).await;
        group.until("it says so", || group.trouble(3).contains("disk is full")).await;
        assert!(!group[1].transfer(vec![3]).await);
        group[3].disk().heal();
        group.assert_all_hold(&messages).await;
    });
}

#[test]
fn a_stalled_or_dead_standby_slows_no_commit() {
    play(async |group| {
        group[3].slow_disk(Some(ms(60_000)));
        for round in 0..40 {
            if round == 20 {
                group[3].crash(Crash::PowerCut);
            }
            assert!(group.time_put().await < ms(30));
            sleep(ms(100)).await;
        }
    });
}

#[test]
fn an_active_node_whose_disk_stalls_runs_only_so_far_ahead_and_hands_over() {
    let small_cache = |machine: &Machine| machine.settings.lock().cache_bytes = 0;
    play_with(3, small_cache, async |group| {
        group.put(IN, 100).await;
        let (mut client, began) = (Client::connect(group).await, now());
        group[1].slow_disk(Some(ms(100_000_000)));
        let mut confirmed = 0;
        while client.put(IN, group.message(5000), &Facts::default()).await == Ok(Ok(())) {
            confirmed += 5000;
        }
        assert!(confirmed < 2 << 20, "{confirmed} bytes wait for its disk");
        group.put(IN, 100).await;
        assert!(now() - began < ms(6000));
        assert!(!group[1].is_active());
    });
}

#[test]
fn disks_that_all_stall_cause_no_election() {
    play(async |group| {
        let term = group.status().unwrap().term;
        (1..=3).for_each(|node| group[node].slow_disk(Some(ms(12_000))));
        let mut client = Client::connect(group).await;
        client.patience = ms(100_000);
        assert_eq!(client.put(IN, group.message(100), &Facts::default()).await, Ok(Ok(())));
        assert_eq!(group.status().unwrap().term, term);
    });
}
