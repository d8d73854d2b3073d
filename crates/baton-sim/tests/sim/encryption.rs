//! Encrypted stores: their keychains, and what they refuse. Crashes and damage are with their kind.

use std::sync::LazyLock;

use baton_sim::{Node, Setup, SimDisk, seeds};
use baton_store::encryption::Keyring;
use baton_store::{Disk, StoreError};

use crate::client::*;
use crate::damage::{SIZE, inspect_with};
use crate::reference::QUEUES;
use crate::workload::Workload;

const COPIES: [&str; 2] = ["1.keychain", "2.keychain"];

/// A key file, before and after a rotation.
static KEYS: LazyLock<[Keyring; 2]> = LazyLock::new(|| {
    let old = Keyring::generate(0).unwrap();
    let new = old.rotated(0).unwrap();
    [old, new]
});

/// It has both keys, so it opens a store wherever a rotation was.
pub fn encrypted() -> Setup {
    with_keys(&KEYS[1])
}

fn with_keys(keys: &Keyring) -> Setup {
    Setup { keys: Some(keys.clone()), ..Setup::cramped() }
}

/// The two keys are current in turn.
pub fn keys_at(turn: usize) -> &'static Keyring {
    &KEYS[turn % 2]
}

pub fn rotate_at_times(node: &mut Node, step: usize) -> Result<(), StoreError> {
    if step % 20 == 10 { node.rekey(keys_at(step / 20)) } else { Ok(()) }
}

fn only_new_key() -> Setup {
    with_keys(&KEYS[1].without(KEYS[0].current().id()))
}

fn filled(setup: &Setup) -> Node {
    let mut node = Node::start(SimDisk::new(0), setup, START, 0).unwrap();
    (1..=20).for_each(|number| put(&mut node, "Q", &Numbered::durable(number, SIZE)).unwrap());
    node.settle_fully().unwrap();
    node
}

fn count(disk: SimDisk, setup: &Setup) -> Result<usize, StoreError> {
    Ok(browse(&mut Node::start(disk, setup, START, 0)?, "Q")?.len())
}

#[test]
fn encrypted_stores_behave_as_the_reference_does_and_show_no_queues_name() {
    let shows_a_name = |disk: &SimDisk| {
        let name = b"backout_threshold";
        disk.contents().values().any(|bytes| bytes.windows(name.len()).any(|it| it == name))
    };
    assert!(shows_a_name(&Workload::new(SimDisk::new(0), 0, false).unwrap().node.disk));
    for seed in seeds(4) {
        let workload = Workload::with_setup(SimDisk::new(seed), &encrypted(), seed, false);
        let mut workload = workload.unwrap().across_stores().unwrap();
        for step in 0..1000 {
            rotate_at_times(&mut workload.node, step).and_then(|()| workload.step()).unwrap();
            assert!(step % 200 != 0 || !shows_a_name(&workload.node.disk));
        }
        (0..QUEUES.len()).for_each(|queue| workload.compare_queue(queue).unwrap());
        workload.compare_stores().unwrap();
    }
}

#[test]
fn unsuitable_keys_are_refused_and_nothing_is_changed() {
    let (plain, old) = (Setup::cramped(), with_keys(&KEYS[0]));
    for (made, given, cause) in [
        (&old, &plain, "give --key-file"),
        (&old, &only_new_key(), "which is not in the key file"),
        (&plain, &old, "is not encrypted"),
    ] {
        let disk = filled(made).disk.after_power_cut();
        let before = disk.contents();
        let error = count(disk.clone(), given).unwrap_err().to_string();
        assert!(error.contains(cause) && disk.contents() == before, "{error}");
    }
}

#[test]
fn a_rotation_rewrites_only_the_keychain_and_then_the_old_key_opens_nothing() {
    let mut node = filled(&with_keys(&KEYS[0]));
    let (disk, before) = (node.disk.clone(), node.disk.contents());
    node.rekey(&KEYS[1]).unwrap();
    let changed = disk.contents().into_iter().filter(|(name, it)| before.get(name) != Some(it));
    let changed: Vec<String> = changed.map(|(name, _)| name).collect();
    assert!(!changed.is_empty() && changed.iter().all(|name| name.ends_with(".keychain")));

    assert_eq!(count(disk.after_power_cut(), &only_new_key()).unwrap(), 20);
    let refused = count(disk.after_power_cut(), &with_keys(&KEYS[0]));
    assert!(matches!(refused, Err(StoreError::WrongKey { .. })));
}

#[test]
fn a_full_disk_only_puts_a_rotation_off() {
    let mut node = filled(&with_keys(&KEYS[0]));
    node.disk.set_capacity(node.disk.used());
    assert!(node.rekey(&KEYS[1]).unwrap_err().is_disk_full());
    put(&mut node, "Q", &Numbered::durable(21, SIZE)).unwrap();
    assert_eq!(count(node.disk.after_power_cut(), &with_keys(&KEYS[0])).ok(), Some(21));
    node.disk.heal();
    node.rekey(&KEYS[1]).unwrap();
    assert_eq!(count(node.disk.after_power_cut(), &only_new_key()).unwrap(), 21);
}

#[test]
fn one_copy_of_the_keychain_restores_the_other_and_the_loss_of_both_is_named() {
    let setup = encrypted();
    let spoilers: [fn(&SimDisk, &str); 2] = [
        |disk, name| disk.remove(name).unwrap(),
        |disk, name| disk.damage(name, |bytes| bytes[30] ^= 1),
    ];
    for (spoil, name) in spoilers.into_iter().flat_map(|it| COPIES.map(|name| (it, name))) {
        let disk = filled(&setup).disk.after_power_cut();
        spoil(&disk, name);
        let (saved, findings) = inspect_with(&setup, &disk);
        assert_eq!(saved.len(), 20);
        assert_eq!(findings.damage().map(|(path, ..)| path).collect::<Vec<_>>(), [name]);
        Node::start(disk.clone(), &setup, START, 0).unwrap().rekey(&KEYS[1]).unwrap();
        assert_eq!(inspect_with(&setup, &disk).1.damage().count(), 0);

        COPIES.into_iter().for_each(|name| spoil(&disk, name));
        for setup in [&setup, &Setup::cramped()] {
            let error = count(disk.clone(), setup).unwrap_err().to_string();
            assert!(error.starts_with(COPIES[0]), "{error}");
            let (saved, findings) = inspect_with(setup, &disk);
            assert!(saved.is_empty() && findings.doubts[0].contains("keychain"));
        }
    }
}

#[test]
fn a_store_that_was_cut_off_while_being_made_is_made_again_or_opened() {
    let disk = SimDisk::new(0);
    disk.power_cuts();
    Node::start(disk.clone(), &encrypted(), START, 0).unwrap();
    for left in disk.power_cuts() {
        let is_made = left.contents().contains_key("000000000001.pack");
        for setup in [encrypted(), Setup::cramped()] {
            match Node::start(left.after_power_cut(), &setup, START, 0) {
                Ok(mut node) => {
                    put(&mut node, "Q", &Numbered::durable(1, SIZE)).unwrap();
                    assert_eq!(count(node.disk.after_power_cut(), &setup).unwrap(), 1);
                }
                Err(StoreError::NoKey { .. }) if is_made && setup.keys.is_none() => {}
                Err(error) => panic!("{error}"),
            }
        }
    }
}
