//! Damage is named, never skipped.

use baton_sim::{Node, Setup, SimDisk};
use baton_store::{Disk, StoreConfig, StoreError};

use crate::client::*;

fn setup() -> Setup {
    Setup {
        store: StoreConfig { checkpoint_bytes: 1 << 30, ..Setup::cramped().store },
        ..Setup::cramped()
    }
}

/// Messages 1 to 8 are under a checkpoint, and 9 to 20 only in the journal.
fn filled() -> SimDisk {
    let disk = SimDisk::new(0);
    for numbers in [1..=8, 9..=20] {
        let mut node = Node::start(disk.clone(), &setup(), START, 0).unwrap();
        numbers
            .clone()
            .for_each(|number| put(&mut node, "Q", &Numbered::durable(number, 700)).unwrap());
        if numbers.contains(&1) { node.stop() } else { node.settle_fully() }.unwrap();
    }
    disk
}

fn read_all(disk: &SimDisk) -> Result<(Vec<u64>, bool), StoreError> {
    let mut node = Node::start(disk.clone(), &setup(), START, 0)?;
    Ok((browse(&mut node, "Q")?, node.torn_tail.is_some()))
}

#[test]
fn a_flipped_bit_gives_the_right_messages_or_an_error_with_file_and_offset() {
    let (original, all) = (filled(), (1..=20).collect::<Vec<u64>>());
    let (mut named, mut cut) = (0, 0);
    for (name, bytes) in original.contents() {
        let in_use = |at: &usize| bytes[at / 64 * 64..].iter().take(64).any(|byte| *byte != 0);
        for at in (0..bytes.len()).step_by(13).filter(in_use) {
            let disk = original.after_power_cut();
            disk.damage(&name, |bytes| bytes[at] ^= 0x10);
            match read_all(&disk) {
                Ok((found, _)) if found == all => {}
                // The last write cannot be told from one that a crash tore.
                Ok((found, _)) if found == all[..19] => cut += 1,
                Err(StoreError::Damaged { path, offset, .. })
                    if path == name && offset <= at as u64 =>
                {
                    named += 1
                }
                other => panic!("{name} at {at}: {other:?}"),
            }
        }
    }
    assert!(named > 1000 && (1..70).contains(&cut), "{named} named, {cut} cut");
}

#[test]
fn a_missing_or_shortened_file_is_never_taken_for_an_empty_one() {
    let original = filled();
    let holds_data = |(name, bytes): &(String, std::sync::Arc<Vec<u8>>)| {
        name.ends_with(".pack")
            || bytes.windows(16).any(|window| {
                window == content(number_of(window), 16) && (1..=20).contains(&number_of(window))
            })
    };
    let names: Vec<String> =
        original.contents().into_iter().filter(holds_data).map(|(name, _)| name).collect();
    assert!(names.len() > 4);
    for name in names {
        let (missing, short) = (original.after_power_cut(), original.after_power_cut());
        missing.remove(&name).unwrap();
        short.damage(&name, |bytes| bytes.truncate(4100));
        assert!(matches!(read_all(&missing), Err(StoreError::Missing { .. })), "{name}");
        assert!(matches!(read_all(&short), Err(StoreError::Damaged { .. })), "{name}");
    }
}

#[test]
fn a_failed_start_changes_nothing() {
    let disk = filled();
    let pack = disk.contents().into_keys().rfind(|name| name.ends_with(".pack")).unwrap();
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
