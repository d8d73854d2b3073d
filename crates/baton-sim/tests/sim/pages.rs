//! Index pages as checkpoints write them, and their summaries while one is running.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use baton_model::MessageInfo;
use baton_model::load::{Load, Loaded};
use baton_model::record::{Change, Content, Place, Record};
use baton_sim::{Crash, SimDisk};
use baton_store::inspect::Inspection;
use baton_store::log::{LogStore, Stamp, payload};
use baton_store::{Export, Job, Opening, StoreConfig, Upkeep};

use crate::client::content;
use crate::upkeep::{Rig, place, put};

const SEGMENT: usize = 1 << 20;
const BLOCK: usize = 4096;

fn open(disk: SimDisk) -> Rig {
    Rig::with_segments_of(SEGMENT, disk, "scan_target_interval=0")
}

#[test]
fn pages_that_fill_slowly_are_not_written_whole_each_time_and_read_back_whole() {
    const QUEUES: u64 = 4;
    let mut rig = open(SimDisk::new(0));
    let mut packs = BTreeMap::new();
    for number in 0..520 {
        let tiny = |queue| put(queue, number, 8, Content::Inline(content(number, 8)));
        rig.append(&[Record::Commit((1..=QUEUES).map(tiny).collect())]);
        rig.wait(6);
        let files = rig.disk.contents().into_iter().filter(|(name, _)| name.ends_with(".pack"));
        packs.extend(files.map(|(name, bytes)| (name, bytes.len() - BLOCK)));
        if number % 47 == 0 || number == 511 {
            let mut found = open(rig.disk.after(Crash::Kill));
            assert_eq!(found.depth(), QUEUES * (number + 1));
            let Place { queue, position: heads_from } = place(QUEUES, 0);
            let load = Load::Page { queue, heads_from, head_bytes: usize::MAX };
            let Loaded::Page(page) = found.store.load(load).unwrap() else { panic!() };
            let expected = (0..=number.min(511)).map(|it| Some(content(it, 8)));
            assert!(page.into_iter().map(|it| it.head).eq(expected), "after {number}");
        }
    }
    // Whole, a page would average 256 entries of 40 bytes or more.
    let each = packs.values().sum::<usize>() / packs.len() / QUEUES as usize;
    assert!(packs.len() >= 520 && each < 3000, "{each} bytes a page, in {} packs", packs.len());
}

#[test]
fn damage_to_one_part_of_a_page_costs_only_that_part() {
    let mut rig = open(SimDisk::new(0));
    let mut save = |numbers: Range<u64>| {
        let tiny = |number| put(1, number, 8, Content::Inline(content(number, 8)));
        rig.append(&[Record::Commit(numbers.map(tiny).collect())]);
        rig.wait(6);
        rig.disk.contents().into_keys().rfind(|name| name.ends_with(".pack")).unwrap()
    };
    for (pack, lost) in [(save(0..400), 400), (save(400..403), 3)] {
        let disk = rig.disk.after(Crash::Kill);
        disk.damage(&pack, |bytes| bytes[BLOCK + 9] ^= 1);
        let mut inspection = Inspection::open(Arc::new(disk), None, None).unwrap();
        let pieces = std::iter::from_fn(|| Some(inspection.next().unwrap()));
        let changes_in = |record| if let Record::Commit(all) = record { all } else { Vec::new() };
        let changes = pieces.take_while(|it| !it.is_empty()).flatten().flat_map(changes_in);
        // An empty message carries the lane's next number.
        let kept =
            changes.filter(|it| matches!(it, Change::Put { info, .. } if info.size > 0)).count();
        let losses = inspection.into_findings().losses();
        let listed: u64 = losses.iter().map(|loss| loss.messages).sum();
        assert_eq!((kept as u64, listed), (403 - lost, lost));
    }
}

fn commit(log: &mut LogStore, change: Change) {
    let (payload, _) = payload::encode(&[Record::Commit(vec![change])], SEGMENT);
    let stamp = Stamp { term: 1, index: log.last().index + 1 };
    assert!(log.append(stamp, &payload).unwrap());
    log.apply_next(&payload).unwrap();
}

fn due_jobs(log: &mut LogStore, seconds: u64) -> Vec<Job> {
    let next = || match log.upkeep(Duration::from_secs(seconds)).unwrap() {
        Upkeep::Run(job) => Some(job),
        _ => None,
    };
    std::iter::from_fn(next).collect()
}

fn finish(log: &mut LogStore, mut jobs: Vec<Job>, seconds: u64) {
    while !jobs.is_empty() {
        jobs.into_iter().for_each(|job| job());
        jobs = due_jobs(log, seconds);
    }
}

#[test]
fn a_move_during_a_checkpoint_hides_no_message_that_falls_due() {
    let info = |expires_at| MessageInfo { size: 8, expires_at, ..MessageInfo::default() };
    let put = |number, due| Change::Put {
        at: place(1, number),
        info: info(due),
        content: Content::Inline(content(number, 8)),
    };
    let (disk, config) = (Arc::new(SimDisk::new(0)), StoreConfig::with_segments_of(SEGMENT as u64));
    let mut log = LogStore::open(disk, config, Opening::Any { new_id: 1 }, None).unwrap().0;
    commit(&mut log, put(0, 5));
    let jobs = due_jobs(&mut log, 10);
    finish(&mut log, jobs, 10);
    commit(&mut log, put(1, 60));
    let checkpoint = due_jobs(&mut log, 20);
    commit(&mut log, Change::Move { from: place(1, 0), to: place(1, 512), info: info(99) });
    finish(&mut log, checkpoint, 20);
    let page = log.outline().unwrap().queues[0].pages[0];
    assert!(page.messages == 1 && page.first_due <= 60, "{page:?}");
}
