//! An export makes an equal store, whatever happens to the original meanwhile.

use std::sync::Arc;
use std::time::Duration;

use baton_model::limits::CHUNK_BYTES;
use baton_model::load::{Load, Loaded, Recovered};
use baton_model::message::Attempts;
use baton_model::record::*;
use baton_model::{MessageInfo, Position};
use baton_sim::{Setup, SimDisk};
use baton_store::export::Import;
use baton_store::{Export, FileStore, Opened, Opening, Store, Upkeep};
use bytes::Bytes;

use crate::client::content;

const QUEUE: QueueId = QueueId(1);
const SHARER: QueueId = QueueId(2);

fn open(disk: &SimDisk, opening: Opening) -> Opened {
    FileStore::open(Arc::new(disk.clone()), Setup::cramped().store, opening, None).unwrap()
}

fn place(queue: QueueId, sequence: u64) -> Place {
    Place { queue, position: Position::new(5, sequence) }
}

fn put(at: Place, size: usize, content: Content) -> Change {
    let info = MessageInfo { size: size as u32, durable: true, ..MessageInfo::default() };
    Change::Put { at, info, content }
}

fn inline(sequence: u64) -> Record {
    Record::Commit(vec![put(place(QUEUE, sequence), 900, Content::Inline(content(sequence, 900)))])
}

fn tend(store: &mut dyn Store, now: Duration) {
    while let Upkeep::Run(job) = store.upkeep(now).unwrap() {
        job();
    }
}

fn write(store: &mut dyn Store, records: impl IntoIterator<Item = Record>) {
    for record in records {
        while store.append(std::slice::from_ref(&record)).unwrap() == 0 {
            tend(store, Duration::ZERO);
        }
        tend(store, Duration::ZERO);
    }
}

/// Some of everything, the last of it only in the journal.
fn history() -> Vec<Record> {
    let definition =
        Definition { kind: ObjectKind::Queue, name: "Q".into(), settings: Default::default() };
    let mut records = vec![Record::Epoch(3), Record::Define { queue: QUEUE, definition }];
    records.extend((500..600).map(inline));
    let large = content(600, CHUNK_BYTES + 9);
    for (body, bytes) in [(1, large.slice(..CHUNK_BYTES)), (1, large.slice(CHUNK_BYTES..))]
        .into_iter()
        .chain([(0, "kept".into()), (2, "prepared".into())])
    {
        records.push(Record::Chunk { body: BodyId(body), bytes });
    }
    let halt = Halt {
        position: place(QUEUE, 500).position,
        since: 1,
        deliveries: 2,
        group: None,
        message_id: None,
        last_consumer: "c".into(),
    };
    let attempts = Attempts { backouts: 2, losses: 1, seen: true };
    records.extend([
        Record::Commit(vec![
            put(place(QUEUE, 600), large.len(), Content::Staged(BodyId(1))),
            put(place(SHARER, 0), large.len(), Content::Same(place(QUEUE, 600))),
            put(place(SHARER, 1), 900, Content::Same(place(QUEUE, 501))),
            Change::Keep { body: BodyId(0) },
        ]),
        inline(601),
        Record::Commit(vec![
            Change::Remove { at: place(QUEUE, 601), size: None },
            Change::Remove { at: place(QUEUE, 510), size: None },
            Change::Retry { at: place(QUEUE, 502), attempts },
            Change::Mark { at: place(QUEUE, 520) },
            Change::Count { queue: QUEUE, removed: Removed { expired: 4, ..Removed::default() } },
            Change::Halt { queue: QUEUE, group: 7, halt: Some(Box::new(halt)) },
            Change::Remember { queue: QUEUE, seen: SeenId { number: 3, id: u128::MAX, until: 9 } },
            Change::Session { key: 8, progress: Progress { last: 5, ..Progress::default() } },
            Change::ForgetSessions { keys: Vec::new(), age: 60 },
            Change::Decide { store: QueueId(9), number: 4 },
        ]),
        Record::Settle(6),
        Record::Prepare {
            number: 7,
            changes: vec![put(place(SHARER, 2), 8, Content::Staged(BodyId(2)))],
        },
    ]);
    records
}

type Message = (Place, MessageInfo, Vec<Bytes>);

/// All that the store on `disk` holds, once its prepared part has committed.
fn everything(disk: &SimDisk) -> (Recovered, Vec<Message>) {
    let Opened { mut store, mut recovered, .. } =
        open(disk, Opening::Existing { id: 1, decided: 7 });
    let mut messages = Vec::new();
    for stored in &mut recovered.queues {
        stored.pages.sort_by_key(|page| page.id);
        for page in &stored.pages {
            let (queue, heads_from) = (stored.id, page.id.position(0));
            let Ok(Loaded::Page(found)) =
                store.load(Load::Page { queue, heads_from, head_bytes: 0 })
            else {
                panic!("no page {page:?}")
            };
            for message in found {
                let at = Place { queue, position: message.position };
                let chunks = (0..).map_while(|index| match store.load(Load::Chunk { at, index }) {
                    Ok(Loaded::Chunk(chunk)) => chunk,
                    other => panic!("{other:?}"),
                });
                messages.push((at, message.info, chunks.collect()));
            }
        }
    }
    (recovered, messages)
}

/// The copy, and the weight of the records that made it.
fn copy(export: &mut dyn Export) -> (SimDisk, usize) {
    let (disk, mut weight) = (SimDisk::new(1), 0);
    let mut import = Import::new(open(&disk, Opening::New { id: 1 }).store, String::new());
    loop {
        let records = export.next().unwrap();
        if records.is_empty() {
            import.finish().unwrap();
            return (disk, weight);
        }
        weight += records.iter().map(Record::weight).sum::<usize>();
        import.add(records).unwrap();
    }
}

#[test]
fn an_export_outlasts_the_deletion_of_all_it_holds_and_then_lets_its_files_go() {
    let disk = SimDisk::new(0);
    let mut store = open(&disk, Opening::New { id: 1 }).store;
    write(&mut *store, history());
    let expected = everything(&disk.after_power_cut());
    assert_eq!(expected.1.len(), 103);

    let mut export = store.export().unwrap();
    let discard = [0, 2].map(|body| Change::Discard { body: BodyId(body) });
    write(&mut *store, [Record::Settle(6), Record::Commit(discard.into())]);
    write(&mut *store, [QUEUE, SHARER].map(|queue| Record::Delete { queue }));
    for sequence in 0..200 {
        let remove =
            Record::Commit(vec![Change::Remove { at: place(QUEUE, sequence), size: None }]);
        write(&mut *store, [inline(sequence), remove]);
    }
    tend(&mut *store, Duration::from_secs(60));

    let (copied, weight) = copy(&mut *export);
    assert!(everything(&copied) == expected);
    assert!(weight < CHUNK_BYTES + 100 * 1100, "shared bodies were copied twice: {weight}");
    let held = disk.used();
    drop(export);
    tend(&mut *store, Duration::from_secs(61));
    assert!(disk.used() < held / 2, "{} of {held} bytes are still used", disk.used());
}
