//! A group whose nodes encrypt their copies.

use baton_sim::group::sleep;
use baton_sim::{Crash, Setup};
use baton_store::encryption::Keyring;

use crate::client::Client;
use crate::disks::keep_little_log;
use crate::group::ms;
use crate::scene::{IN, play_on};

fn encrypted() -> Setup {
    Setup { keys: Some(Keyring::generate(0).unwrap()), ..Setup::cramped() }
}

#[test]
fn power_cuts_snapshots_and_rotations_lose_nothing() {
    play_on(&encrypted(), 3, keep_little_log, async |group| {
        let mut messages = Vec::new();
        for node in [1, 2, 3, 1] {
            group[node].crash(Crash::PowerCut);
            sleep(ms(1100)).await;
            messages.extend(group.fill(20, 6000).await);
            sleep(ms(300)).await;
            group[node].start();
            // It is rotated in the midst of the copy that it must now be sent.
            let is_incoming = |name: &String| name.starts_with("incoming-");
            while !group[node].disk().contents().keys().any(is_incoming) {
                sleep(std::time::Duration::from_micros(200)).await;
            }
            let old = group[node].settings.lock().keys.clone().unwrap();
            let keys = old.rotated(0).unwrap();
            group[node].replica().unwrap().rekey(keys.clone()).await.unwrap();
            group[node].settings.lock().keys = Some(keys.without(old.current().id()));
            group.settle().await;
            (1..=3).for_each(|node| group[node].crash(Crash::PowerCut));
            group.start();
            group.settle().await;
        }
        group.assert_all_hold(&messages).await;
    });
}

#[test]
fn nodes_that_are_all_damaged_mend_their_messages_from_each_other() {
    play_on(
        &encrypted(),
        3,
        |_| {},
        async |group| {
            let messages = group.fill(30, 3500).await;
            group.settle().await;
            (1..=3).for_each(|node| group[node].stop());
            group.until("all have stopped", || (1..=3).all(|node| !group[node].is_up())).await;
            // A message fills most of a block. Each node loses the end of another, with its salt.
            for node in 1..=3 {
                let disk = group[node].disk();
                let contents = disk.contents();
                let name =
                    contents.keys().filter(|name| name.ends_with(".journal")).nth(2).unwrap();
                disk.damage(name, |bytes| bytes[4096 * usize::from(node)..][3000..4096].fill(0));
            }
            // Each is made to find its damage before it could be given a whole new copy.
            for (node, partner) in [(1, 2), (2, 3)] {
                [node, partner].iter().for_each(|it| group[*it].start());
                while !(1..=3).any(|it| group[it].is_up() && group.trouble(it).contains("damaged"))
                {
                    if let Some(mut client) = (1..=3).find_map(|it| Client::connect_to(group, it)) {
                        drop(client.browse(IN).await);
                    }
                    sleep(ms(5)).await;
                }
            }
            group.start();
            group.assert_all_hold(&messages).await;
        },
    );
}
