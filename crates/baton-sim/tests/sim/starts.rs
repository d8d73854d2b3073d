//! How much a start asks of the disk, and that what it leaves unread hides nothing.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use baton_engine::{Command, ConnectionId, ConsumerOptions, LinkId};
use baton_model::MessageInfo;
use baton_model::record::{Change, Content, Record};
use baton_sim::{Crash, Node, Setup, SimDisk};
use baton_store::{FileStore, Opening, StoreConfig, StoreError};

use crate::client::*;
use crate::upkeep::{Rig, SIZE, place, put};

const SEGMENT: usize = 1 << 20;
const SMALL_SEGMENT: usize = 32 << 10;
const BLOCK: usize = 4096;

fn open(segment: usize, disk: SimDisk) -> Rig {
    Rig::with_segments_of(segment, disk, "scan_target_interval=0")
}

fn restarted(rig: &Rig) -> Rig {
    open(SEGMENT, rig.disk.after(Crash::Kill))
}

/// Two tiny messages on each of these pages.
fn fill_pages(rig: &mut Rig, pages: Range<u64>) {
    let tiny = |number| put(1, number, 8, Content::Inline(content(number, 8)));
    let both = |page| Record::Commit(vec![tiny(page * 512), tiny(page * 512 + 1)]);
    rig.append(&pages.map(both).collect::<Vec<_>>());
}

#[test]
fn a_start_reads_the_journal_since_the_checkpoint_and_no_spare() {
    let mut rig = open(SEGMENT, SimDisk::new(0));
    rig.publish(1..2, 0..1000);
    rig.wait(20);
    rig.publish(1..2, 1000..1010);
    let rig = restarted(&rig);
    assert_eq!(rig.depth(), 1010);
    // What is left of the last segment is searched for stray batches.
    let unsaved = 2 * SEGMENT - 1000 * SIZE;
    assert!(rig.disk.bytes_read() < (unsaved + SEGMENT / 8) as u64, "{}", rig.disk.bytes_read());
}

#[test]
fn a_deeper_store_adds_only_its_list_of_pages_to_a_start() {
    let start_with = |pages: u64| {
        let mut rig = open(SEGMENT, SimDisk::new(0));
        // More files than a start checks the versions of.
        rig.publish(2..3, 0..10_000);
        for first in (0..pages).step_by(pages as usize / 20) {
            fill_pages(&mut rig, first..first + pages / 20);
            rig.wait(60);
        }
        let rig = restarted(&rig);
        assert_eq!(rig.depth(), 10_000 + 2 * pages);
        rig.disk.calls()
    };
    let (calls, deep_calls) = (start_with(400), start_with(4000));
    // Each may be anywhere in its last segment.
    assert!(deep_calls <= calls + 10, "{deep_calls} calls against {calls}");
}

#[test]
fn scattered_removals_never_leave_a_start_many_pages_to_read() {
    let mut rig = open(SEGMENT, SimDisk::new(0));
    fill_pages(&mut rig, 0..2000);
    rig.wait(60);
    let at_rest = restarted(&rig).disk.calls();
    for first in (0..1000).step_by(50) {
        rig.remove(1..2, (first..first + 50).map(|page| page * 512));
        rig.pass(Duration::from_millis(100));
        let found = restarted(&rig);
        assert_eq!(found.depth(), 4000 - first - 50);
        assert!(found.disk.calls() < at_rest + 200, "{} against {at_rest}", found.disk.calls());
    }
}

#[test]
fn pages_that_lost_messages_do_not_put_off_a_cheap_checkpoint() {
    let mut rig = open(SEGMENT, SimDisk::new(0));
    fill_pages(&mut rig, 0..200);
    // The last pack must be long, or its size would be taken for the cost.
    let tiny = |number| put(2, number, 8, Content::Inline(content(number, 8)));
    rig.append(&[Record::Commit((0..10_000).map(tiny).collect())]);
    let last_pack = |rig: &Rig| rig.disk.contents().into_keys().rfind(|it| it.ends_with(".pack"));
    let before = last_pack(&rig);
    rig.remove(1..2, (0..100).map(|page| page * 512));
    assert_eq!(last_pack(&rig), before);
    let put = |number| put(10, number, 1000, Content::Inline(content(number, 1000)));
    rig.append(&(0..600).map(|it| Record::Commit(vec![put(it)])).collect::<Vec<_>>());
    assert!(last_pack(&rig) > before);
}

#[test]
fn a_page_that_lost_and_gained_messages_is_summed_up_exactly() {
    let info = |size, expires_at| MessageInfo { size, expires_at, ..MessageInfo::default() };
    let put = |number, size, expires_at| Change::Put {
        at: place(1, number),
        info: info(size, expires_at),
        content: Content::Inline(content(number, size as usize)),
    };
    let mut rig = open(SEGMENT, SimDisk::new(0));
    rig.append(&[Record::Commit(vec![put(0, 10, 5), put(1, 20, 9), put(2, 40, 6)])]);
    rig.wait(20);
    let moved = Change::Move { from: place(1, 2), to: place(1, 512), info: info(40, 3) };
    let gone = [0, 4].map(|number| Change::Remove { at: place(1, number), size: None });
    rig.append(&[Record::Commit([&[put(3, 80, 8), put(4, 160, 1), moved], &gone[..]].concat())]);
    let found = restarted(&rig).pages.into_iter().map(|it| (it.messages, it.bytes, it.first_due));
    assert_eq!(found.collect::<Vec<_>>(), [(2, 100, 8), (1, 40, 3)]);
}

fn is_refused_without(disk: &SimDisk, name: &str, lost: Range<usize>) -> bool {
    let disk = disk.after_power_cut();
    disk.damage(name, |bytes| bytes[lost].fill(0));
    let config = StoreConfig::with_segments_of(SMALL_SEGMENT as u64);
    let opened = FileStore::open(Arc::new(disk), config, Opening::Any { new_id: 1 }, None);
    matches!(opened, Err(StoreError::Damaged { .. }))
}

#[test]
fn a_segment_that_has_two_batches_never_passes_for_a_spare_whatever_crashes_came_between() {
    const SECOND: &str = "000000000002.journal";
    let batches = |disk: &SimDisk| {
        let segment = disk.contents().remove(SECOND).unwrap();
        // The first of a header's fields is its term.
        segment.chunks(BLOCK).skip(1).take_while(|block| block[0] != 0).count()
    };
    let tiny = |it| [Record::Commit(vec![put(1, it, 8, Content::Inline(content(it, 8)))])];
    let mut checked = 0;
    for seed in 0..16 {
        let mut rig = open(SMALL_SEGMENT, SimDisk::new(seed));
        (0..7).for_each(|number| rig.append(&tiny(number)));
        assert_eq!(batches(&rig.disk), 0);
        rig.disk.power_cuts();
        rig.append(&tiny(7));
        for cut in rig.disk.power_cuts() {
            let mut rig = open(SMALL_SEGMENT, cut);
            rig.disk.power_cuts();
            (8..10).for_each(|number| rig.append(&tiny(number)));
            for disk in rig.disk.power_cuts().iter().filter(|disk| batches(disk) >= 2) {
                assert!(is_refused_without(disk, SECOND, BLOCK..2 * BLOCK), "seed {seed}");
                checked += 1;
            }
        }
    }
    assert!(checked > 100, "{checked}");
}

#[test]
fn pages_that_fall_due_just_after_a_start_take_turns_and_all_expire() {
    const PAGES: u64 = 200;
    let depth = PAGES * Setup::cramped().engine.page_fill as u64;
    let mut node = start(SimDisk::new(0));
    let fleeting = |number| Numbered { time_to_live: Some(1000), ..Numbered::durable(number, 8) };
    fill(&mut node, "Q", (1..=depth).map(fleeting));
    let disk = node.disk.after_power_cut();
    let mut node = Node::start(disk, &Setup::cramped(), node.now + 900, 0).unwrap();
    let mut after = |milliseconds| {
        node.now += milliseconds;
        node.step();
        node.settle().unwrap();
        (node.loads, show(&mut node, "Q").unwrap().removed.expired)
    };
    assert_eq!(after(0), (0, 0));
    let (loads, expired) = after(100);
    assert!(expired > 0 && loads <= 32 + 100 / 4, "{loads} loads, {expired} expired");
    assert_eq!(after(4 * PAGES).1, depth);
}

#[test]
fn a_deep_queue_does_not_hold_up_the_expiry_of_another_after_a_start() {
    let depth = 200 * Setup::cramped().engine.page_fill as u64;
    let mut node = start(SimDisk::new(0));
    let fleeting =
        |time, number| Numbered { time_to_live: Some(time), ..Numbered::durable(number, 8) };
    fill(&mut node, "Q", (1..=depth).map(|number| fleeting(1000, number)));
    fill(&mut node, "OTHER", [fleeting(1100, 0)].into_iter());
    let disk = node.disk.after_power_cut();
    let mut node = Node::start(disk, &Setup::cramped(), node.now + 1050, 0).unwrap();
    node.now += 100;
    node.step();
    node.settle().unwrap();
    assert!(show(&mut node, "Q").unwrap().removed.expired < depth);
    assert_eq!(show(&mut node, "OTHER").unwrap().removed.expired, 1);
}

#[test]
fn a_deep_queue_ends_its_delays_at_a_start_and_resumes_expiry_soon_after() {
    const PAGES: u64 = 600;
    let depth = PAGES * Setup::cramped().engine.page_fill as u64;
    let (id, link, mut node) = (ConnectionId(1), LinkId(FREE_LINK), start(SimDisk::new(0)));
    let fleeting = |number| Numbered { time_to_live: Some(1000), ..Numbered::durable(number, 8) };
    fill(&mut node, "Q", (1..=depth).map(fleeting));
    connect(&mut node, id);
    for mut command in (Numbered { priority: 9, ..Numbered::durable(0, 8) }).puts("Q", None) {
        if let Command::Put(put) = &mut command {
            put.delayed_until = Some(node.now + 1500);
        }
        node.send(id, command);
    }
    node.settle().unwrap();

    let disk = node.disk.after_power_cut();
    let mut node = Node::start(disk, &Setup::cramped(), node.now + 2000, 0).unwrap();
    node.settle().unwrap();
    assert_eq!((node.loads, show(&mut node, "Q").unwrap().removed.expired), (1, 0));
    assert_eq!(node.engine.next_deadline(), Some(node.now + 200));
    for milliseconds in [200, 4 * PAGES] {
        node.now += milliseconds;
        node.step();
        node.settle().unwrap();
    }
    assert_eq!(show(&mut node, "Q").unwrap().removed.expired, depth);
    connect(&mut node, id);
    node.send(id, open_consumer(link, "Q", ConsumerOptions::default()));
    node.send(id, Command::Credit { link, limit: 10, drain: false });
    assert_eq!(numbers(&deliveries(&mut node, id)), [0]);
}

#[test]
fn expiries_and_moves_are_summed_up_without_reading_their_pages_for_that() {
    const PAGES: u64 = 100;
    let mut rig = open(SEGMENT, SimDisk::new(0));
    fill_pages(&mut rig, 0..PAGES);
    rig.wait(60);
    let at_rest = restarted(&rig).disk.calls();
    let expired = |page| Change::Remove { at: place(1, page * 512), size: Some(8) };
    let emptied = Change::Remove { at: place(1, 1), size: Some(8) };
    rig.append(&[Record::Commit((0..PAGES).map(expired).chain([emptied]).collect())]);
    let found = restarted(&rig);
    assert!(found.disk.calls() < at_rest + 10, "{} against {at_rest}", found.disk.calls());
    let left: Vec<_> = found.pages.iter().map(|it| (it.messages, it.bytes)).collect();
    assert_eq!(left, [(1, 8); PAGES as usize - 1]);

    let info = |expires_at| MessageInfo { size: 8, expires_at, ..MessageInfo::default() };
    let put = |number, due| Change::Put {
        at: place(1, number),
        info: info(due),
        content: Content::Inline(content(number, 8)),
    };
    let mut rig = open(SEGMENT, SimDisk::new(0));
    rig.append(&[Record::Commit(vec![put(0, 5), put(1, 9), put(2, 7)])]);
    rig.wait(20);
    rig.append(&[Record::Commit(vec![Change::Move {
        from: place(1, 0),
        to: place(1, 512),
        info: info(20),
    }])]);
    let found = restarted(&rig).pages.into_iter().map(|it| (it.messages, it.bytes, it.first_due));
    assert_eq!(found.collect::<Vec<_>>(), [(2, 16, 7), (1, 8, 20)]);
}
