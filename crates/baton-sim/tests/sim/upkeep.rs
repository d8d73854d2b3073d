//! What a store does by itself: its size on disk, compaction and the scrub.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use baton_model::attribute::StoreAttributes;
use baton_model::load::{Load, Loaded, PageSummary};
use baton_model::message::NEVER;
use baton_model::record::{Change, Content, Place, QueueId, Record};
use baton_model::{MessageInfo, Position};
use baton_sim::{SimDisk, seeds};
use baton_store::{Disk, FileStore, Job, Opening, Store, StoreConfig, StoreError, Upkeep};
use fastrand::Rng;

use crate::client::content;

const SEGMENT: usize = 64 << 10;
/// The journal's segment, four spares and a pack.
const EMPTY: usize = 5 * SEGMENT + SEGMENT / 4;
pub const SIZE: usize = 2000;

pub struct Rig {
    pub disk: SimDisk,
    pub store: Box<dyn Store>,
    now: Duration,
    pub pages: Vec<PageSummary>,
}

pub fn place(queue: u64, number: u64) -> Place {
    Place { queue: QueueId(queue), position: Position::new(0, number) }
}

pub fn put(queue: u64, number: u64, size: usize, content: Content) -> Change {
    let info = MessageInfo { size: size as u32, expires_at: NEVER, ..MessageInfo::default() };
    Change::Put { at: place(queue, number), info, content }
}

fn purge(queue: u64) -> Record {
    Record::Purge { queue: QueueId(queue), keep: Vec::new(), removed: Default::default() }
}

impl Rig {
    fn new(settings: &str) -> Self {
        Self::open(SimDisk::new(0), settings)
    }

    fn open(disk: SimDisk, settings: &str) -> Self {
        Self::with_segments_of(SEGMENT, disk, settings)
    }

    pub fn with_segments_of(bytes: usize, disk: SimDisk, settings: &str) -> Self {
        let config = StoreConfig::with_segments_of(bytes as u64);
        let opened =
            FileStore::open(Arc::new(disk.clone()), config, Opening::Any { new_id: 1 }, None)
                .unwrap();
        let pages = opened.recovered.queues.into_iter().flat_map(|queue| queue.pages).collect();
        let mut rig = Self { disk, store: opened.store, now: Duration::ZERO, pages };
        rig.configure(settings);
        rig
    }

    pub fn depth(&self) -> u64 {
        self.pages.iter().map(|page| u64::from(page.messages)).sum()
    }

    fn configure(&mut self, settings: &str) {
        let pairs = settings.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        let settings = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        self.store.configure(&StoreAttributes::default().with("s", &settings).unwrap());
    }

    fn due_jobs(&mut self) -> Vec<Job> {
        let next = || match self.store.upkeep(self.now).unwrap() {
            Upkeep::Run(job) => Some(job),
            _ => None,
        };
        std::iter::from_fn(next).collect()
    }

    /// Runs all that is due, and says when more will be.
    fn work(&mut self) -> Option<Duration> {
        loop {
            let next = match self.store.upkeep(self.now).unwrap() {
                Upkeep::Run(job) => {
                    job();
                    continue;
                }
                Upkeep::WaitUntil(time) => Some(time),
                Upkeep::Idle => None,
            };
            assert_eq!(self.store.disk_bytes(), self.disk.used() as u64);
            return next;
        }
    }

    /// Wakes the store only when it asks for it, as its thread does.
    pub fn wait(&mut self, seconds: u64) {
        self.pass(Duration::from_secs(seconds));
    }

    pub fn pass(&mut self, time: Duration) {
        let end = self.now + time;
        while let Some(next) = self.work().filter(|next| *next <= end) {
            self.now = next;
        }
        self.now = end;
    }

    pub fn append(&mut self, mut records: &[Record]) {
        while !records.is_empty() {
            records = &records[self.store.append(records).unwrap()..];
            self.work();
        }
    }

    /// Puts each message on all of the queues, with one body.
    pub fn publish(&mut self, queues: Range<u64>, numbers: Range<u64>) {
        let commit = |number| {
            let body = |queue| match queue == queues.start {
                true => Content::Inline(content(number, SIZE)),
                false => Content::Same(place(queues.start, number)),
            };
            Record::Commit(queues.clone().map(|it| put(it, number, SIZE, body(it))).collect())
        };
        self.append(&numbers.map(commit).collect::<Vec<_>>());
    }

    pub fn remove(&mut self, queues: Range<u64>, numbers: impl Iterator<Item = u64>) {
        let removal = |number| {
            queues.clone().map(move |it| Change::Remove { at: place(it, number), size: None })
        };
        self.append(&numbers.map(|it| Record::Commit(removal(it).collect())).collect::<Vec<_>>());
    }

    fn assert_has(&mut self, queue: u64, numbers: impl Iterator<Item = u64>) {
        for number in numbers {
            let found = self.store.load(Load::Chunk { at: place(queue, number), index: 0 });
            assert!(found.unwrap() == Loaded::Chunk(Some(content(number, SIZE))), "{number}");
        }
    }

    fn segment_bytes(&self) -> usize {
        let segments = self.disk.contents().into_iter().filter(|it| !it.0.ends_with(".pack"));
        segments.map(|(_, bytes)| bytes.len()).sum()
    }

    /// Flips a bit in a message's body, and returns where that begins.
    fn damage(&self, number: u64) -> (String, u64) {
        let body = content(number, SIZE);
        let find = |(name, bytes): (String, Arc<Vec<u8>>)| {
            Some((name, bytes.windows(SIZE).position(|window| *window == body)?))
        };
        let (name, offset) = self.disk.contents().into_iter().find_map(find).unwrap();
        self.disk.damage(&name, |bytes| bytes[offset + 100] ^= 1);
        (name, offset as u64)
    }

    fn reported(&mut self) -> Vec<(String, u64)> {
        let site = |damage| match damage {
            StoreError::Damaged { path, offset, .. } => (path, offset),
            other => panic!("{other}"),
        };
        std::iter::from_fn(|| self.store.take_damage()).map(site).collect()
    }
}

#[test]
fn an_idle_store_shrinks_to_twice_its_live_data_and_a_few_segments() {
    for every in [3, 10, 5000] {
        let mut rig = Rig::new("scan_target_interval=0");
        rig.publish(1..2, 0..2000);
        rig.remove(1..2, (0..2000).filter(|number| number % every != 0));
        rig.wait(20);
        let live = 2000_usize.div_ceil(every as usize) * SIZE;
        assert!(rig.disk.used() <= 2 * live + EMPTY + 2 * SEGMENT, "{}", rig.disk.used());
        assert_eq!(rig.work(), None, "it never comes to rest");
        rig.assert_has(1, (0..2000).step_by(every as usize));

        rig.append(&[purge(1)]);
        rig.wait(20);
        assert!(rig.disk.used() <= EMPTY, "{}", rig.disk.used());
    }
}

#[test]
fn a_body_that_subscriptions_share_counts_once() {
    let mut rig = Rig::new("scan_target_interval=0");
    rig.publish(1..11, 0..1000);
    rig.wait(20);
    rig.remove(1..11, (0..1000).filter(|number| number % 10 != 0));
    rig.wait(20);
    let live = 100 * (SIZE + 10 * 50);
    assert!(rig.disk.used() <= 2 * live + EMPTY + 2 * SEGMENT, "{}", rig.disk.used());
    let mut rig = Rig::open(rig.disk.after_power_cut(), "");
    (1..11).for_each(|queue| rig.assert_has(queue, (0..1000).step_by(10)));
}

#[test]
fn bodies_that_one_subscription_still_needs_are_not_copied() {
    let mut rig = Rig::new("");
    rig.publish(1..5, 0..1000);
    rig.wait(20);
    let holds_bodies = |name: &String| (3..25).any(|it| *name == format!("{it:012}.journal"));
    rig.remove(1..4, 0..1000);
    rig.wait(20);
    assert_eq!(rig.disk.contents().into_keys().filter(holds_bodies).count(), 22);
    rig.assert_has(4, 0..1000);
}

#[test]
fn the_purge_of_a_deep_queue_reads_none_of_its_pages() {
    let mut rig = Rig::new("scan_target_interval=0");
    let tiny = |number| put(1, number * 512, 8, Content::Inline(content(number, 8)));
    rig.append(&(0..2000).map(|it| Record::Commit(vec![tiny(it)])).collect::<Vec<_>>());
    rig.publish(2..3, 0..10);
    rig.wait(60);
    let calls = rig.disk.calls();
    rig.append(&[purge(1)]);
    rig.wait(20);
    assert!(rig.disk.calls() - calls < 200, "{} calls", rig.disk.calls() - calls);
    assert!(rig.disk.used() <= EMPTY + 2 * SEGMENT, "{}", rig.disk.used());
    rig.assert_has(2, 0..10);
}

#[test]
fn a_restart_reads_no_page_that_only_gained_messages() {
    let mut rig = Rig::new("");
    rig.publish(1..101, 0..1);
    rig.wait(20);
    rig.publish(1..101, 1..2);
    let mut rig = Rig::open(rig.disk.after_power_cut(), "");
    assert!(rig.disk.calls() < 100, "{} calls", rig.disk.calls());
    assert_eq!(rig.depth(), 200);
    rig.wait(20);
    rig.assert_has(100, 0..2);
}

#[test]
fn no_checkpoint_begins_while_its_name_is_being_removed_as_a_leftover() {
    let mut rig = Rig::new("");
    rig.publish(1..2, 0..10);
    rig.disk.create("000000000002.pack.tmp").unwrap();
    let mut rig = Rig::open(rig.disk, "");
    rig.now = Duration::from_secs(60);
    let jobs = rig.due_jobs();
    assert_eq!(jobs.len(), 1);
    jobs.into_iter().for_each(|job| job());
    rig.work();
    assert!(rig.disk.contents().contains_key("000000000002.pack"));
}

#[test]
fn the_minimum_is_claimed_at_once_used_and_never_given_back() {
    let minimum = format!("file_minimum={}", 30 * SEGMENT);
    let mut rig = Rig::new(&minimum);
    rig.work();
    assert_eq!(rig.segment_bytes(), 30 * SEGMENT);
    rig.publish(1..2, 0..600);
    assert_eq!(rig.segment_bytes(), 30 * SEGMENT);
    rig.publish(1..2, 600..2000);
    rig.append(&[purge(1)]);
    rig.wait(60);
    assert_eq!(rig.segment_bytes(), 30 * SEGMENT);

    let mut rig = Rig::open(rig.disk.after_power_cut(), &minimum);
    rig.wait(60);
    assert_eq!(rig.segment_bytes(), 30 * SEGMENT);
    rig.configure("");
    rig.wait(1);
    assert!(rig.disk.used() <= EMPTY);
    rig.configure(&minimum);
    rig.work();
    rig.store.destroy().unwrap();
    assert_eq!(rig.disk.used(), 0);
}

#[test]
fn a_power_cut_while_the_minimum_is_claimed_or_used_loses_nothing() {
    let minimum = format!("file_minimum={}", 8 * SEGMENT);
    let mut rig = Rig::new(&minimum);
    rig.disk.power_cuts();
    rig.work();
    for round in 0..4 {
        rig.publish(1..2, round * 25..(round + 1) * 25);
        for disk in rig.disk.power_cuts() {
            let mut restarted = Rig::open(disk, &minimum);
            restarted.work();
            restarted.assert_has(1, 0..round * 25);
            assert!(restarted.segment_bytes() >= 8 * SEGMENT);
        }
    }
}

#[test]
fn a_minimum_that_the_disk_cannot_hold_does_not_make_the_store_full() {
    let mut rig = Rig::new("file_minimum=1GiB");
    rig.disk.set_capacity(40 * SEGMENT);
    rig.wait(1);
    for round in 0..20 {
        rig.publish(1..2, round * 100..(round + 1) * 100);
        assert!(!rig.store.is_full());
        rig.remove(1..2, round * 100..(round + 1) * 100);
        rig.wait(6);
    }
    assert!(rig.segment_bytes() >= 36 * SEGMENT);
}

#[test]
fn without_truncation_spent_segments_stay_for_reuse() {
    let mut rig = Rig::new("file_truncate=false");
    rig.publish(1..2, 0..1000);
    let most = rig.segment_bytes();
    rig.append(&[purge(1)]);
    rig.wait(60);
    rig.publish(1..2, 1000..1800);
    assert_eq!(rig.segment_bytes(), most);
    rig.append(&[purge(1)]);
    rig.configure("file_truncate=true");
    rig.wait(20);
    assert!(rig.disk.used() <= EMPTY);
}

#[test]
fn a_record_larger_than_a_segment_is_measured_too() {
    let mut rig = Rig::new("");
    let large = put(1, 0, 3 * SEGMENT, Content::Inline(content(0, 3 * SEGMENT)));
    rig.publish(2..3, 0..1);
    rig.append(&[Record::Commit(vec![large]), purge(1)]);
    assert!(rig.store.disk_bytes() > 8 * SEGMENT as u64);
    rig.publish(2..3, 1..500);
    rig.wait(20);
}

#[test]
fn a_scrub_names_all_damage_within_its_interval_and_the_store_goes_on() {
    for kind in ["file", "mstore"] {
        let mut rig = Rig::new("scan_target_interval=0");
        rig.publish(1..2, 1..1201);
        rig.wait(20);
        let damaged: Vec<_> = (50..1200).step_by(100).map(|number| rig.damage(number)).collect();
        rig.wait(1000);
        assert_eq!(rig.reported(), []);

        rig.configure(&format!("type={kind} scan_target_interval=100s scan_iter_interval=2s"));
        rig.wait(50);
        let mut reported = rig.reported();
        assert!((5..=7).contains(&reported.len()), "{reported:?}");
        rig.wait(52);
        reported.extend(rig.reported());
        reported.sort();
        assert_eq!(reported, damaged);
        rig.assert_has(1, 1..50);
    }
}

#[test]
fn a_scrub_never_takes_a_recycled_file_for_a_damaged_one() {
    for seed in seeds(4) {
        let mut rng = Rng::with_seed(seed);
        let mut rig = Rig::new("scan_target_interval=10ms scan_iter_interval=1ms");
        let (mut slow, mut number) = (Vec::<Job>::new(), 0);
        while number < 1500 {
            let mut changes = vec![put(1, number, SIZE, Content::Inline(content(number, SIZE)))];
            changes.extend(
                number.checked_sub(20).map(|old| Change::Remove { at: place(1, old), size: None }),
            );
            number += rig.store.append(&[Record::Commit(changes)]).unwrap() as u64;
            rig.now += Duration::from_millis(500);
            slow.extend(rig.due_jobs());
            // The oldest job is often left for long.
            let first = usize::from(rng.u8(..100) > 0).min(slow.len());
            slow.drain(first..).for_each(|job| job());
        }
        assert_eq!(rig.reported(), []);
    }
}

#[test]
fn the_scan_paces_compaction_within_the_bound() {
    let mut rig = Rig::new("scan_target_interval=0");
    rig.publish(1..2, 0..2000);
    rig.remove(1..2, (0..800).filter(|number| number % 4 != 0));
    rig.wait(1000);
    let before = rig.disk.used();
    assert!(before > 2000 * SIZE, "nothing forces compaction");

    // 1,400 messages are live, so the 200 in sparse files are a seventh of a pass.
    rig.configure("scan_target_interval=1400s scan_iter_interval=10s");
    rig.wait(100);
    let freed = before - rig.disk.used();
    assert!((150 * SIZE..400 * SIZE).contains(&freed), "{freed}");
    rig.wait(120);
    assert!(before - rig.disk.used() > 500 * SIZE, "{}", before - rig.disk.used());
    rig.assert_has(1, (0..800).step_by(4).chain(800..2000));
}

#[test]
fn a_checkpoint_comes_early_only_when_it_is_small_beside_the_journal() {
    let checkpoints = |size: usize, other_queues: u64| {
        let mut rig = Rig::new("");
        let put = |queue, number, size| {
            Record::Commit(vec![put(queue, number, size, Content::Inline(content(number, size)))])
        };
        if other_queues > 0 {
            rig.append(&(0..other_queues).map(|it| put(2 + it, 0, 8)).collect::<Vec<_>>());
            rig.store.close().unwrap();
            rig = Rig::open(rig.disk.clone(), "");
        }
        let last_pack =
            |rig: &Rig| rig.disk.contents().into_keys().filter(|it| it.ends_with(".pack")).max();
        let before = last_pack(&rig);
        rig.append(&(0..100).map(|it| put(1, it, size)).collect::<Vec<_>>());
        last_pack(&rig) != before
    };
    assert!(checkpoints(SIZE, 0));
    assert!(!checkpoints(8, 0), "the journal is short");
    assert!(!checkpoints(SIZE, 4000), "the manifest is long");
}
