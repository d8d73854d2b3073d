//! Tests of the encoding of records.

use std::sync::Arc;

use baton_model::gateway::{Cargo, Heading, Transit};
use baton_model::keys::Keys;
use baton_model::message::{Attempts, Delay, Extras, Traits};
use baton_model::record::*;
use baton_model::report::{Report, ReportOptions, ReportRequest};
use baton_model::xa::*;
use baton_model::*;
use bytes::Bytes;

use super::BlockBuffer;
use super::fields::Field;
use super::record::{Encoder, decode};

#[test]
fn every_kind_of_record_keeps_its_bytes_and_reads_back_and_no_prefix_does() {
    let queue = QueueId(3);
    let at = Place { queue, position: Position::new(5, 77) };
    let name = QueueName::trusted("Q");
    let attempts = Attempts { backouts: 2, losses: 1, seen: true };
    let why = DeadLetter { reason: ReasonCode::EXPIRED, source: name.clone(), detail: "é".into() };
    let dead_letter = Some(Arc::new(why));
    let heading = Arc::new(Heading {
        cargo: Cargo::Demand { into: "R".into(), count: 3, is_more: true },
        name: "Q".into(),
        managers: vec!["B".into()],
        origin: "A".into(),
        hops: 1,
        is_copy: true,
    });
    let info = MessageInfo {
        size: 2,
        durable: true,
        put_at: 1,
        expires_at: 9,
        attempts,
        dead_letter,
        delay: Some(Box::new(Delay { until: 5, priority: Priority::DEFAULT })),
        keys: Keys { message_id: 1, correlation_id: 2, group: 3 },
        traits: Traits::TRACE,
        extras: Some(Arc::new(Extras {
            sender: Some("admin".into()),
            reports: Some(ReportRequest {
                options: ReportOptions(256),
                reply_to: "R".into(),
                manager: Some("QM".into()),
            }),
            transit: Some(Transit { number: 7, seen: true, heading: heading.clone() }),
            report: Some(Report {
                feedback: ReasonCode::COA,
                options: ReportOptions(768),
                serial: 6,
            }),
        })),
    };
    let halt = Halt {
        position: at.position,
        since: 1,
        deliveries: 2,
        group: None,
        message_id: Some("ID:1".into()),
        last_consumer: "c".into(),
    };
    let progress = Progress { last: 9, gaps: vec![(3, 4)], known_from: 2 };
    let removed = Removed { expired: 1, purged: 2, dead_lettered: 3, discarded: 4, duplicates: 5 };
    let settings = [("max_links".to_owned(), "9".to_owned())].into();
    let definition = Definition { kind: ObjectKind::Manager, name: name.to_string(), settings };
    let route = PreparedRoute {
        heading: Some(heading),
        queue,
        store: Some(QueueId(4)),
        is_subscription: true,
        is_copy: true,
        is_repeat: false,
        source_key: 5,
        topic: Some(0),
    };
    let branch = StoredBranch {
        state: BranchState::RolledBack,
        user: "admin".into(),
        client_id: "c".into(),
        began_at: 1,
        gets: vec![PreparedGet { at, answer: Answer::Rejected, words: "no".into() }],
        puts: vec![PreparedPut {
            body: BodyId(8),
            priority: Priority::DEFAULT,
            info: info.clone(),
            dedup_id: Some(7),
            routes: vec![route],
        }],
        topics: vec![definition.settings.clone()],
    };
    let xid = Box::new(Xid::new(1, b"global", b"").unwrap());
    let records = [
        Record::Epoch(4),
        Record::Define { queue, definition: definition.clone() },
        Record::Delete { queue },
        Record::Purge { queue, keep: vec![at.position], removed },
        Record::Chunk { body: BodyId(8), bytes: "chunk".into() },
        Record::Prepare { number: 2, changes: vec![Change::Keep { body: BodyId(8) }] },
        Record::Settle(2),
        Record::Commit(vec![
            Change::Decide { store: queue, number: 2 },
            Change::Put { at, info: info.clone(), content: Content::Inline("hi".into()) },
            Change::Put { at, info: info.clone(), content: Content::Staged(BodyId(8)) },
            Change::Put { at, info: info.clone(), content: Content::Same(at) },
            Change::Discard { body: BodyId(8) },
            Change::Remove { at, size: None },
            Change::Remove { at, size: Some(7) },
            Change::Retry { at, attempts },
            Change::Move { from: at, to: at, info },
            Change::Mark { at },
            Change::Count { queue, removed },
            Change::Define { queue, definition: Box::new(definition) },
            Change::Epoch(5),
            Change::Halt { queue, group: 7, halt: Some(Box::new(halt)) },
            Change::Remember { queue, seen: SeenId { number: 1, id: u128::MAX, until: 2 } },
            Change::Forget { queue, number: 1 },
            Change::Session { key: 8, progress },
            Change::ForgetSessions { keys: vec![8], age: 3 },
            Change::Branch { xid, branch: Some(Arc::new(branch)) },
        ]),
    ];
    // A fixture cannot show every field that has changed places with a like one.
    let mut all = Vec::new();
    records.to_vec().put(&mut all);
    assert_eq!((all.len(), crc32fast::hash(&all)), (1690, 0xf9bc_e102), "the format has changed");

    for record in records {
        let (mut batch, mut written, mut read) = (BlockBuffer::default(), vec![], vec![]);
        Encoder { batch: &mut batch, contents: &mut written }.record(&record);
        let bytes = Bytes::copy_from_slice(batch.contents());
        assert_eq!(decode(&bytes, 0, &mut read), Some(vec![record]));
        assert_eq!(read, written);
        for end in 1..bytes.len() {
            assert_eq!(decode(&bytes.slice(..end), 0, &mut read), None);
        }
    }
}
