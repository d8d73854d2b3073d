//! Damage is named, never skipped; and salvage keeps the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use baton_engine::ConnectionId;
use baton_model::Position;
use baton_model::record::{Change, Content, Record};
use baton_sim::{Node, Setup, SimDisk};
use baton_store::inspect::{Fate, Findings, Inspection};
use baton_store::{Disk, Export, StoreConfig, StoreError, TornTail};

use crate::client::*;
use crate::encryption::encrypted;

pub const SIZE: usize = 40;
const LAST: u64 = 14;

fn setup() -> Setup {
    Setup {
        store: StoreConfig { checkpoint_bytes: 1 << 30, ..Setup::cramped().store },
        ..Setup::cramped()
    }
}

/// Messages 1 to 6 are under a checkpoint, and the rest up to `last` only in the journal.
fn filled_to(last: u64) -> SimDisk {
    filled_with(&setup(), last)
}

fn filled_with(setup: &Setup, last: u64) -> SimDisk {
    let disk = SimDisk::new(0);
    for numbers in [1..=6, 7..=last] {
        let mut node = Node::start(disk.clone(), setup, START, 0).unwrap();
        numbers
            .clone()
            .for_each(|number| put(&mut node, "Q", &Numbered::durable(number, SIZE)).unwrap());
        if numbers.contains(&1) { node.stop() } else { node.settle_fully() }.unwrap();
    }
    disk
}

fn filled() -> SimDisk {
    filled_to(LAST)
}

fn stopped() -> SimDisk {
    let disk = filled();
    Node::start(disk.clone(), &setup(), START, 0).unwrap().stop().unwrap();
    disk
}

fn read_all(disk: &SimDisk) -> Result<(Vec<u64>, Option<TornTail>), StoreError> {
    read_all_with(&setup(), disk)
}

fn read_all_with(
    setup: &Setup,
    disk: &SimDisk,
) -> Result<(Vec<u64>, Option<TornTail>), StoreError> {
    let mut node = Node::start(disk.clone(), setup, START, 0)?;
    Ok((browse(&mut node, "Q")?, node.torn_tail))
}

/// The messages that salvage would copy, each checked byte for byte.
fn inspect(disk: &SimDisk) -> (BTreeMap<Position, u64>, Findings) {
    inspect_with(&setup(), disk)
}

pub fn inspect_with(setup: &Setup, disk: &SimDisk) -> (BTreeMap<Position, u64>, Findings) {
    let mut inspection =
        Inspection::open(Arc::new(disk.clone()), None, setup.keys.as_ref()).unwrap();
    let pieces =
        std::iter::from_fn(|| Some(inspection.next().unwrap()).filter(|it| !it.is_empty()));
    let changes = pieces.flatten().flat_map(|record| match record {
        Record::Commit(changes) => changes,
        _ => Vec::new(),
    });
    let messages = changes.filter_map(|change| match change {
        Change::Put { at, content: Content::Inline(bytes), .. } if !bytes.is_empty() => {
            assert_eq!(bytes, content(number_of(&bytes), SIZE));
            Some((at.position, number_of(&bytes)))
        }
        _ => None,
    });
    (messages.collect(), inspection.into_findings())
}

/// Every byte up to the last in each block that is not zero, and one of the padding behind it.
/// The zeroes inside a file's header are sampled.
fn meaningful(bytes: &[u8]) -> impl Iterator<Item = usize> {
    bytes.chunks(4096).enumerate().flat_map(|(block, bytes)| {
        let used = bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
        let is_filler = move |at: &usize| block == 0 && (65..507).contains(at);
        (0..bytes.len().min(used + 1))
            .filter(move |at| !is_filler(at))
            .map(move |at| block * 4096 + at)
    })
}

fn journal_files(disk: &SimDisk) -> impl Iterator<Item = (String, Arc<Vec<u8>>)> {
    disk.contents().into_iter().filter(|(name, _)| !name.contains('/'))
}

fn newest_pack(disk: &SimDisk) -> Option<String> {
    journal_files(disk).map(|(name, _)| name).filter(|name| name.ends_with(".pack")).last()
}

/// How many flips were refused, and how many cut.
fn flip_every_byte(setup: &Setup, original: &SimDisk) -> (u32, u32) {
    let (whole, findings) = inspect_with(setup, original);
    assert_eq!((whole.len() as u64, findings.damage().count()), (LAST, 0));
    let all: Vec<u64> = whole.values().copied().collect();
    let (mut named, mut cut) = (0, 0);
    for (name, bytes) in journal_files(original) {
        for at in meaningful(&bytes) {
            let disk = original.after_power_cut();
            disk.damage(&name, |bytes| bytes[at] ^= 1 << (at % 8));
            let is_here = |path: &str, offset: u64| {
                path == name && offset <= at as u64 && at as u64 - offset < 4096
            };
            let (saved, findings) = inspect_with(setup, &disk);
            let is_sound = match read_all_with(setup, &disk) {
                Ok((found, None)) if found == all => true,
                // The last write cannot be told from one that a crash tore.
                Ok((found, Some(torn)))
                    if found == all[..all.len() - 1] && is_here(&torn.path, torn.offset) =>
                {
                    cut += 1;
                    false
                }
                Err(StoreError::Damaged { path, offset, .. }) if is_here(&path, offset) => {
                    named += 1;
                    false
                }
                other => panic!("{name} at {at}: {other:?}"),
            };

            let context = || format!("{name} at {at}: {findings:?}");
            let is_named =
                |(path, offset, _): (_, Option<_>, _)| offset.is_some_and(|it| is_here(path, it));
            assert!(findings.damage().all(is_named), "{}", context());
            assert!(is_sound || findings.damage().count() == 1, "{}", context());
            assert!(
                saved.iter().all(|(at, number)| whole.get(at) == Some(number)),
                "{}",
                context()
            );
            for lost in whole.keys().filter(|at| !saved.contains_key(at)) {
                let is_listed =
                    findings.losses().iter().any(|it| (it.first..=it.last).contains(lost));
                assert!(is_listed || !findings.doubts.is_empty(), "{}", context());
            }
            // Only a pack has anything that several messages depend on.
            assert!(name.ends_with(".pack") || saved.len() + 1 >= whole.len(), "{}", context());
        }
    }
    (named, cut)
}

#[test]
fn after_a_crash_a_flipped_bit_gives_the_right_messages_or_is_named_by_file_and_offset() {
    let (named, cut) = flip_every_byte(&setup(), &filled());
    assert!(named > 2000 && (SIZE as u32..200).contains(&cut), "{named} named, {cut} cut");
}

#[test]
fn in_an_encrypted_store_a_flipped_bit_is_named_and_costs_as_little() {
    let setup = Setup { keys: encrypted().keys, ..setup() };
    let (named, cut) = flip_every_byte(&setup, &filled_with(&setup, LAST));
    assert!(named > 2000 && (SIZE as u32..300).contains(&cut), "{named} named, {cut} cut");
}

#[test]
fn after_a_clean_stop_nothing_is_taken_for_a_torn_write() {
    let (named, cut) = flip_every_byte(&setup(), &stopped());
    assert!(named > 2000 && cut == 0, "{named} named, {cut} cut");
}

/// The file and offset of a message's content.
fn find(disk: &SimDisk, number: u64) -> (String, usize) {
    let wanted = content(number, SIZE);
    let at = |bytes: &[u8]| bytes.windows(SIZE).position(|window| window == wanted);
    disk.contents().into_iter().find_map(|(name, bytes)| Some((name, at(&bytes)?))).unwrap()
}

#[test]
fn the_last_two_batches_are_told_apart_wherever_a_segment_ends() {
    for last in 9..=LAST {
        let original = filled_to(last);
        for number in [last - 1, last] {
            let (name, content_at) = find(&original, number);
            let batch_at = content_at / 4096 * 4096;
            for at in (batch_at..batch_at + 28).chain([content_at]) {
                let disk = original.after_power_cut();
                disk.damage(&name, |bytes| bytes[at] ^= 0xff);
                let place = match read_all(&disk) {
                    Ok((_, Some(TornTail { path, offset, .. }))) if number == last => {
                        (path, offset)
                    }
                    Err(StoreError::Damaged { path, offset, .. }) if number < last => {
                        (path, offset)
                    }
                    other => panic!("message {number} of {last}, at {at}: {other:?}"),
                };
                assert_eq!(place, (name.clone(), batch_at as u64));
            }
        }
    }
}

#[test]
fn a_batch_that_is_wholly_gone_is_missed_wherever_a_segment_ends() {
    for last in 9..=LAST {
        let disk = filled_to(last).after_power_cut();
        let (name, content_at) = find(&disk, last - 1);
        disk.damage(&name, |bytes| bytes[content_at / 4096 * 4096..][..4096].fill(0));
        assert!(matches!(read_all(&disk), Err(StoreError::Damaged { .. })), "{last}");
    }
}

#[test]
fn damage_in_the_midst_of_a_commit_that_spans_stores_leaves_no_part_of_it_unnoticed() {
    let (mut node, client) = (start(SimDisk::new(0)), ConnectionId(1));
    create_store(&mut node, "a", &[]).unwrap();
    create(&mut node, "A", &[("store", "a")]).unwrap();
    for queue in ["Q", "A"] {
        put(&mut node, queue, &Numbered::durable(1, SIZE)).unwrap();
    }
    node.settle_fully().unwrap();
    let before = node.disk.contents();
    connect(&mut node, client);
    let unit = declare(&mut node, client);
    let puts = ["Q", "A"].map(|queue| Numbered::durable(2, SIZE).puts(queue, Some(unit)));
    puts.into_iter().flatten().for_each(|put| node.send(client, put));
    node.disk.power_cuts();
    assert!(commits(&mut node, client, unit));

    let mut outcomes = BTreeSet::new();
    for cut in node.disk.power_cuts() {
        for (name, bytes) in cut.contents() {
            let is_new =
                |at: &usize| before.get(&name).is_some_and(|old| old.get(*at) != bytes.get(*at));
            for at in (4096..bytes.len()).filter(is_new).step_by(7) {
                let disk = cut.after_power_cut();
                disk.damage(&name, |bytes| bytes[at] ^= 0x10);
                outcomes.insert(match Node::start(disk, &Setup::cramped(), START, 0) {
                    Ok(mut node) => {
                        let found = browse(&mut node, "Q").unwrap();
                        assert_eq!(browse(&mut node, "A").unwrap(), found, "{name} at {at}");
                        if found == [1] { "neither" } else { "both" }
                    }
                    Err(StoreError::Damaged { path, .. }) if path == name => "named",
                    // The decision was cut from the journal, as the log then says.
                    Err(StoreError::OutOfStep { .. }) if !name.contains('/') => "out of step",
                    Err(other) => panic!("{name} at {at}: {other}"),
                });
            }
        }
    }
    assert_eq!(outcomes, ["both", "named", "neither", "out of step"].into());
}

#[test]
fn salvage_goes_on_past_every_damage_and_lists_each_loss() {
    let disk = filled();
    let whole = inspect(&disk).0;
    for number in [2, 3, 9] {
        let (name, at) = find(&disk, number);
        disk.damage(&name, |bytes| bytes[at + 20] ^= 1);
    }
    let (name, at) = find(&disk, 12);
    disk.damage(&name, |bytes| bytes[at / 4096 * 4096..][..4096].fill(0));

    let (saved, findings) = inspect(&disk);
    assert_eq!(saved.into_values().collect::<Vec<_>>(), [1, 4, 5, 6, 7, 8, 10, 11, 13, 14]);
    let losses =
        findings.losses().into_iter().map(|it| (whole[&it.first], whole[&it.last], it.fate));
    assert_eq!(losses.collect::<Vec<_>>(), [(2, 3, Fate::Lost), (9, 9, Fate::ProbablyLost)]);
    assert_eq!((findings.damage().count(), findings.doubts.len()), (4, 2), "{findings:?}");
}

#[test]
fn a_missing_or_shortened_file_is_never_taken_for_an_empty_one() {
    let original = filled();
    let mut names: Vec<String> = (1..=LAST).map(|number| find(&original, number).0).collect();
    names.extend(newest_pack(&original));
    names.dedup();
    assert!(names.len() > 3);
    for name in names {
        let (missing, short) = (original.after_power_cut(), original.after_power_cut());
        missing.remove(&name).unwrap();
        short.damage(&name, |bytes| bytes.truncate(4100));
        assert!(matches!(read_all(&missing), Err(StoreError::Missing { .. })), "{name}");
        assert!(matches!(read_all(&short), Err(StoreError::Damaged { .. })), "{name}");
        for disk in [missing, short] {
            let (saved, findings) = inspect(&disk);
            let is_named = |path: &str| path == name || path == "*.pack";
            assert!(findings.damage().any(|(path, ..)| is_named(path)), "{name}: {findings:?}");
            let mut elsewhere = (1..=LAST).filter(|number| find(&original, *number).0 != name);
            assert!(elsewhere.all(|number| saved.values().any(|it| *it == number)), "{name}");
        }
    }
}

#[test]
fn an_older_checkpoint_never_passes_for_a_deleted_newer_one() {
    let disk = filled();
    // The page of Q keeps its pack while later checkpoints come and go.
    for round in 0..6 {
        let mut node = Node::start(disk.clone(), &setup(), START, 0).unwrap();
        put(&mut node, "OTHER", &Numbered::durable(round, SIZE)).unwrap();
        node.stop().unwrap();
        let without = disk.after_power_cut();
        without.remove(&newest_pack(&without).unwrap()).unwrap();
        assert!(newest_pack(&without).is_some());
        match Node::start(without, &setup(), START, 0) {
            Ok(mut node) => {
                assert_eq!(browse(&mut node, "Q").unwrap(), Vec::from_iter(1..=LAST));
                assert_eq!(browse(&mut node, "OTHER").unwrap(), Vec::from_iter(0..=round));
            }
            Err(error) => assert!(matches!(error, StoreError::Missing { .. }), "{error}"),
        }
    }
}

#[test]
fn any_file_of_a_newer_format_is_refused_and_nothing_is_changed() {
    let original = stopped();
    for name in original.contents().into_keys() {
        let disk = original.after_power_cut();
        disk.damage(&name, |bytes| {
            bytes[8] += 1;
            let checksum = crc32fast::hash(&bytes[..508]);
            bytes[508..512].copy_from_slice(&checksum.to_le_bytes());
        });
        let before = disk.contents();
        let inspected = match name.split_once('/') {
            Some((store, _)) => Inspection::open(Arc::new(disk.directory(store)), None, None),
            None => Inspection::open(Arc::new(disk.clone()), None, None),
        };
        for error in [read_all(&disk).err(), inspected.err()] {
            let is_refused =
                matches!(&error, Some(StoreError::NewerFormat { path, .. }) if *path == name);
            assert!(is_refused, "{name}: {error:?}");
        }
        assert!(disk.contents() == before);
    }
}

#[test]
fn a_failed_start_changes_nothing() {
    let disk = filled();
    let pack = newest_pack(&disk).unwrap();
    disk.damage(&pack, |bytes| *bytes.last_mut().unwrap() ^= 1);
    let before = disk.contents();
    assert!(
        read_all(&disk)
            .unwrap_err()
            .to_string()
            .starts_with(&format!("{pack} is damaged at offset"))
    );
    assert_eq!(disk.contents(), before);
}
