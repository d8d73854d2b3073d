//! Taking over a file store from an owner that has not stopped.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use baton_model::load::{Load, Loaded};
use baton_model::message::NEVER;
use baton_model::record::{Change, Content, Place, QueueId, Record};
use baton_model::{MessageInfo, Position};
use baton_sim::{Setup, SimDisk, seeds};
use baton_store::encryption::Keyring;
use baton_store::inspect::Inspection;
use baton_store::shared::{Claim, take_over};
use baton_store::{Disk, Export, FileStore, Job, Opened, Opening, Store, StoreError, Upkeep};
use bytes::Bytes;
use fastrand::Rng;
use parking_lot::Mutex;

use crate::client::{content, number_of};
use crate::encryption::{encrypted, keys_at};
use crate::stepping::{Gated, Stepped, step};

const QUEUE: QueueId = QueueId(1);
const ANY: Opening = Opening::Any { new_id: 1 };

/// For each message's number, the generation that put it.
type Messages = BTreeMap<u64, u64>;

fn place(number: u64) -> Place {
    Place { queue: QUEUE, position: Position::new(0, number) }
}

/// A few are larger than a segment.
fn body(number: u64, generation: u64) -> Bytes {
    let mut rng = Rng::with_seed(number * 100 + generation);
    content(generation, if rng.u8(..25) == 0 { 30_000 } else { rng.usize(8..6000) })
}

/// Puts a message, and mostly removes an older one: files are recycled, and the rest compacted.
fn next_commit(messages: &mut Messages, generation: u64) -> Record {
    let number = messages.last_key_value().map_or(0, |(last, _)| last + 1);
    let bytes = body(number, generation);
    let info = MessageInfo { size: bytes.len() as u32, expires_at: NEVER, ..Default::default() };
    let mut changes =
        vec![Change::Put { at: place(number), info, content: Content::Inline(bytes) }];
    messages.insert(number, generation);
    if let Some(old) = number.checked_sub(3).filter(|old| !old.is_multiple_of(7)) {
        messages.remove(&old);
        changes.push(Change::Remove { at: place(old), size: None });
    }
    Record::Commit(changes)
}

fn read_all(Opened { store, recovered, .. }: &mut Opened) -> Result<Messages, StoreError> {
    let mut messages = Messages::new();
    for page in recovered.queues.iter().flat_map(|queue| &queue.pages) {
        let (heads_from, head_bytes) = (page.id.position(0), usize::MAX);
        let load = Load::Page { queue: QUEUE, heads_from, head_bytes };
        let Loaded::Page(found) = store.load(load)? else { panic!() };
        for message in found {
            let (number, head) = (message.position.sequence(), message.head.unwrap());
            assert!(head == body(number, number_of(&head)), "message {number}");
            messages.insert(number, number_of(&head));
        }
    }
    Ok(messages)
}

/// Generation 0 has no standby. `None` if a later one has come first.
fn open(Site { disk, keys, .. }: &Site, generation: u64) -> Result<Option<Opened>, StoreError> {
    let (files, config) = (Arc::new(Gated(disk.directory("journal"))), Setup::cramped().store);
    if generation == 0 {
        return FileStore::open(files, config, ANY, keys.as_ref()).map(Some);
    }
    let claim = Claim::stake(&Gated(disk.directory("owners")), generation)?;
    claim.map(|claim| take_over(files, config, ANY, keys.as_ref(), &Arc::new(claim))).transpose()
}

/// What `baton check` reads, which must be undamaged.
fn inspect(Site { disk, keys, .. }: &Site) -> Messages {
    let mut inspection =
        Inspection::open(Arc::new(disk.directory("journal")), None, keys.as_ref()).unwrap();
    let mut messages = Messages::new();
    while let records @ [_, ..] = &inspection.next().unwrap()[..] {
        for record in records {
            let Record::Commit(changes) = record else { continue };
            for change in changes {
                if let Change::Put { at, content: Content::Inline(bytes), .. } = change
                    && !bytes.is_empty()
                {
                    messages.insert(at.position.sequence(), number_of(bytes));
                }
            }
        }
    }
    assert_eq!(inspection.into_findings().damage().collect::<Vec<_>>(), []);
    messages
}

/// What an owner has seen and said.
#[derive(Clone, Debug, Default)]
struct Tenure {
    found: Messages,
    confirmed: Messages,
    /// With the commit that is under way, if any.
    attempted: Messages,
    commits: u64,
}

impl Tenure {
    #[track_caller]
    fn assert_left(&self, found: &Messages) {
        assert!([&self.confirmed, &self.attempted].contains(&found), "{found:?} after {self:?}");
    }
}

/// What the instances have in common.
#[derive(Clone)]
struct Site {
    disk: SimDisk,
    keys: Option<Keyring>,
    /// By generation, for those that have opened the store.
    tenures: Arc<Mutex<BTreeMap<u64, Tenure>>>,
    /// Jobs that have yet to get a thread, with their generations.
    jobs: Arc<Mutex<Vec<(u64, Job)>>>,
}

struct Owner {
    site: Site,
    generation: u64,
    store: Box<dyn Store>,
    runs_own_jobs: bool,
}

impl Site {
    fn new(disk: SimDisk) -> Self {
        Self { disk, keys: None, tenures: Arc::default(), jobs: Arc::default() }
    }

    fn take_over(&self, generation: u64) -> Result<Option<Owner>, StoreError> {
        let Some(mut opened) = open(self, generation)? else { return Ok(None) };
        let found = read_all(&mut opened)?;
        let (confirmed, attempted) = (found.clone(), found.clone());
        self.tenures.lock().insert(generation, Tenure { found, confirmed, attempted, commits: 0 });
        Ok(Some(Owner { site: self.clone(), generation, store: opened.store, runs_own_jobs: true }))
    }

    fn after(&self, generation: u64, commits: u64) -> Owner {
        let mut owner = self.take_over(generation).unwrap().unwrap();
        (0..commits).for_each(|_| owner.commit().unwrap());
        owner
    }

    fn tenure(&self, generation: u64) -> Option<Tenure> {
        self.tenures.lock().get(&generation).cloned()
    }

    /// Each owner found all that the one before ever confirmed, and nothing from any earlier one.
    fn assert_succession(&self) {
        let tenures: Vec<_> = self.tenures.lock().values().cloned().collect();
        tenures.windows(2).for_each(|pair| pair[0].assert_left(&pair[1].found));
    }
}

impl Owner {
    fn upkeep(&mut self) -> Result<(), StoreError> {
        while let Upkeep::Run(job) = self.store.upkeep(Duration::ZERO)? {
            match self.runs_own_jobs {
                true => job(),
                false => self.site.jobs.lock().push((self.generation, job)),
            }
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<(), StoreError> {
        let mut tenure = self.site.tenure(self.generation).unwrap();
        let records = [next_commit(&mut tenure.attempted, self.generation)];
        self.site.tenures.lock().insert(self.generation, tenure.clone());
        if self.site.keys.is_some() {
            self.store.rekey(keys_at(tenure.commits as usize / 3))?;
        }
        loop {
            step();
            self.upkeep()?;
            if self.store.append(&records)? == 1 {
                break;
            }
        }
        (tenure.confirmed, tenure.commits) = (tenure.attempted.clone(), tenure.commits + 1);
        self.site.tenures.lock().insert(self.generation, tenure);
        Ok(())
    }

    fn go_on(mut self) -> Result<(), StoreError> {
        self.runs_own_jobs = false;
        loop {
            self.commit()?;
        }
    }
}

/// Instances whose stores and jobs each have a thread.
struct Race {
    site: Site,
    rng: Rng,
    threads: Vec<(u64, Stepped)>,
}

impl Race {
    /// Generation 1 has done some work, and is in the middle of more.
    fn new(seed: u64) -> Self {
        Self::at(Site::new(SimDisk::new(seed)), seed)
    }

    fn at(site: Site, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        if rng.bool() {
            site.after(0, rng.u64(..20));
        }
        let owner = site.after(1, rng.u64(..40));
        let mut race = Self { site, rng, threads: Vec::new() };
        race.spawn(1, || owner.go_on());
        (0..race.rng.u8(..60)).for_each(|_| race.stir(|_| true));
        race
    }

    fn spawn(
        &mut self,
        generation: u64,
        work: impl FnOnce() -> Result<(), StoreError> + Send + 'static,
    ) {
        let run = move || match work() {
            Ok(()) | Err(StoreError::TakenOver { .. }) => {}
            Err(error) => panic!("generation {generation}: {error}"),
        };
        self.threads.push((generation, Stepped::new(run)));
    }

    /// Starts an instance, and holds it after this many steps. Says whether it is still taking over.
    fn start(&mut self, generation: u64, steps: u64) -> bool {
        let site = self.site.clone();
        self.spawn(generation, move || site.take_over(generation)?.map_or(Ok(()), Owner::go_on));
        self.threads.last_mut().unwrap().1.advance(steps);
        self.site.tenure(generation).is_none()
    }

    /// Gives a few steps to one thread of the generations that are `chosen`.
    fn stir(&mut self, chosen: impl Fn(u64) -> bool) {
        let jobs = std::mem::take(&mut *self.site.jobs.lock());
        self.threads.extend(jobs.into_iter().map(|(owner, job)| (owner, Stepped::new(job))));
        self.threads.retain(|(_, thread)| !thread.has_ended());
        let threads = self.threads.iter_mut().filter(|(generation, _)| chosen(*generation));
        if let Some((_, thread)) = self.rng.choice(threads.collect::<Vec<_>>()) {
            thread.advance(self.rng.u64(1..6));
        }
    }

    fn stir_until(&mut self, chosen: impl Fn(u64) -> bool, is_done: impl Fn(&Self) -> bool) {
        for _ in 0..20_000 {
            if is_done(self) {
                return;
            }
            self.stir(&chosen);
        }
        panic!("no progress");
    }

    /// The `last` generation must get to work, while the others run or sleep, and they must end.
    /// Says whether they wrote anything once it was at work.
    fn finish(mut self, last: u64) -> bool {
        let (others_sleep, commits) = (self.rng.bool(), self.rng.u64(1..30));
        let is_at_work = |it: &Self| it.site.tenure(last).is_some_and(|it| it.commits >= commits);
        self.stir_until(|generation| generation == last || !others_sleep, is_at_work);

        let before = self.site.disk.contents();
        self.stir_until(|generation| generation != last, |it| it.is_only(last));
        let wrote_late = self.site.disk.contents() != before;

        for disk in [self.site.disk.after_power_cut(), self.site.disk.clone()] {
            let site = Site { disk, ..self.site.clone() };
            let mut heir = site.after(last + 1, 0);
            site.assert_succession();
            heir.upkeep().unwrap();
            assert_eq!(inspect(&site), site.tenure(last + 1).unwrap().found);
        }
        self.stir_until(|_| true, |it| it.is_only(last + 1));
        self.site.assert_succession();
        wrote_late
    }

    fn is_only(&self, last: u64) -> bool {
        self.site.jobs.lock().iter().all(|(generation, _)| *generation == last)
            && self.threads.iter().all(|(generation, _)| *generation == last)
    }
}

#[test]
fn a_former_owner_that_goes_on_at_any_point_of_a_takeover_is_never_believed() {
    let mut late_writers = 0;
    for seed in seeds(4) {
        for point in 1.. {
            println!("point {point}");
            let mut race = Race::new(seed * 1000 + point);
            let is_under_way = race.start(2, point);
            (0..race.rng.u8(..30)).for_each(|_| race.stir(|generation| generation == 1));
            late_writers += u32::from(race.finish(2));
            if !is_under_way && point > 150 {
                break;
            }
        }
    }
    assert!(late_writers > 0, "no former owner wrote after a takeover");
}

#[test]
fn a_former_owner_that_is_rotating_keys_takes_none_from_its_successor() {
    for seed in seeds(150) {
        let site = Site { keys: encrypted().keys, ..Site::new(SimDisk::new(seed)) };
        let mut race = Race::at(site, seed);
        race.start(2, 1 + seed % 150);
        (0..race.rng.u8(..30)).for_each(|_| race.stir(|generation| generation == 1));
        race.finish(2);
    }
}

#[test]
fn of_several_that_take_over_at_once_the_latest_wins() {
    for seed in seeds(300) {
        let mut race = Race::new(seed);
        let mut generations = [2, 3, 4];
        race.rng.shuffle(&mut generations);
        for generation in generations {
            let steps = race.rng.u64(1..120);
            race.start(generation, steps);
            (0..race.rng.u8(..20)).for_each(|_| race.stir(|_| true));
        }
        race.finish(4);
    }
}

/// What a takeover may begin from: nothing, a store without a standby, or one that has had some.
fn inheritance(seed: u64) -> Site {
    let (site, mut rng) = (Site::new(SimDisk::new(seed)), Rng::with_seed(seed));
    (0..seed % 4).for_each(|generation| drop(site.after(generation, rng.u64(5..50))));
    site
}

fn assert_inherits(disk: SimDisk, expected: &Messages) {
    let site = Site::new(disk);
    site.after(8, 2);
    assert_eq!(&site.tenure(8).unwrap().found, expected);
    let site = Site { disk: site.disk.after_power_cut(), ..site };
    site.after(9, 0);
    site.assert_succession();
}

fn last_confirmed(site: &Site) -> Messages {
    site.tenures.lock().values().last().map(|it| it.confirmed.clone()).unwrap_or_default()
}

#[test]
fn a_power_cut_at_any_step_of_a_takeover_loses_nothing() {
    for seed in seeds(24) {
        let site = inheritance(seed);
        let expected = last_confirmed(&site);
        site.disk.power_cuts();
        site.after(5, 0).upkeep().unwrap();
        let cuts = site.disk.power_cuts();
        assert!(cuts.len() > 12, "{} crash points", cuts.len());
        cuts.into_iter().for_each(|left| assert_inherits(left, &expected));
    }
}

#[test]
fn a_takeover_may_fail_at_any_call_and_the_next_loses_nothing() {
    for seed in seeds(4) {
        for call in 1.. {
            let site = inheritance(seed);
            let (expected, failing) = (last_confirmed(&site), site.disk.calls() + call);
            site.disk.fail_call(failing);
            let outcome = site.take_over(5).map(drop);
            if site.disk.calls() < failing {
                assert!(outcome.is_ok() && call > 30, "{call} calls");
                break;
            }
            let error = outcome.expect_err("the failure went unnoticed").to_string();
            assert!(error.contains("injected failure"), "call {call}: {error}");
            assert_inherits(site.disk, &expected);
        }
    }
}

#[test]
fn takeovers_leave_nothing_behind() {
    let site = Site::new(SimDisk::new(0));
    for generation in 0..30 {
        let mut owner = site.after(generation, 5);
        owner.upkeep().unwrap();
        let files = site.disk.contents();
        let is_counted = |name: &str| name.starts_with("journal/") && !name.ends_with("-seal");
        let counted = files.iter().filter(|(name, _)| is_counted(name)).map(|(_, it)| it.len());
        assert_eq!(counted.sum::<usize>() as u64, owner.store.disk_bytes());
        assert!(files.keys().filter(|name| !is_counted(name)).count() <= 2, "{:?}", files.keys());
    }
    site.assert_succession();
    site.after(30, 0).store.destroy().unwrap();
    assert_eq!(site.disk.directory("journal").list().unwrap(), [""; 0]);
}

#[test]
fn a_takeover_on_a_full_disk_makes_its_room_out_of_spare_segments() {
    let site = Site::new(SimDisk::new(0));
    site.after(1, 20).upkeep().unwrap();
    site.disk.set_capacity(site.disk.used() + 100);
    site.after(2, 0);
    site.assert_succession();
}

#[test]
fn a_seal_or_claim_that_cannot_be_trusted_is_refused_and_the_store_is_untouched() {
    let newer_seal = |bytes: &mut Vec<u8>| {
        let text = "baton seal 2\nsomething else\n";
        *bytes = format!("{text}{:08x}\n", crc32fast::hash(text.as_bytes())).into();
    };
    type Harm<'a> = &'a dyn Fn(&SimDisk);
    let cases: [(Harm, &str); 4] = [
        (&|disk| disk.damage("journal/2-seal", newer_seal), "2-seal has format version 2"),
        (&|disk| disk.damage("journal/2-seal", |it| it[15] ^= 1), "2-seal is damaged"),
        (&|disk| disk.remove("journal/2-seal").unwrap(), "is missing"),
        (&|disk| disk.damage("owners/2.claim", |it| it[12] = b'2'), "claim has format version 2"),
    ];
    for (harm, cause) in cases {
        let site = Site::new(SimDisk::new(0));
        site.after(1, 20);
        site.after(2, 20);
        harm(&site.disk);
        let before = site.disk.contents();
        let error = open(&site, 3).err().expect(cause).to_string();
        assert!(error.contains(cause), "{error}");
        let mut after = site.disk.contents();
        if after.remove("owners/3.claim").is_some() {
            after.insert("owners/2.claim".into(), before["owners/2.claim"].clone());
        }
        assert!(after == before, "{cause}");
    }
}

#[test]
fn a_store_that_was_shared_is_not_opened_without_a_claim() {
    let site = Site::new(SimDisk::new(0));
    site.after(1, 5);
    assert!(matches!(open(&site, 0), Err(StoreError::Shared { .. })));
}
