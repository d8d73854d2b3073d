//! Instances that share a directory or a database, as real processes.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use baton_client::{Client, Reconnect};
use rustix::process::Signal;

use crate::damage::Image;
use crate::postgres::server::Postgres;
use crate::run::{Run, assert_has, baton, numbers};
use crate::support::{Broker, wait_until};

/// Only a released lock can explain a takeover under this lease.
const ENDLESS: &str = "--dev --standby --lease 1h";
const BRIEF: &str = "--dev --standby --lease 2s";

/// None of them is started yet.
struct Instances {
    all: Vec<Broker>,
    postgres: Option<Postgres>,
}

impl Instances {
    fn on_files(count: usize, flags: &str) -> Self {
        let this = Self::new(count, flags, None);
        fs::create_dir(this.all[0].data()).unwrap();
        this.all[1..].iter().for_each(|it| symlink(this.all[0].data(), it.data()).unwrap());
        this
    }

    fn on_database(count: usize, flags: &str) -> Self {
        Self::new(count, flags, Some(Postgres::running()))
    }

    fn new(count: usize, flags: &str, postgres: Option<Postgres>) -> Self {
        let mut this = Self { all: (0..count).map(|_| Broker::unstarted(&[])).collect(), postgres };
        (0..count).for_each(|instance| this.set_flags(instance, flags));
        this
    }

    fn set_flags(&mut self, instance: usize, flags: &str) {
        let flags = format!("{flags} {}", self.storage());
        self.all[instance].set_flags(&flags.split_whitespace().collect::<Vec<_>>());
    }

    fn storage(&self) -> String {
        self.postgres.iter().map(|it| format!("--database {}", it.url())).collect()
    }

    /// The first becomes active.
    fn started(mut self) -> Self {
        self.all.iter_mut().for_each(Broker::start);
        self
    }

    fn command(&self, words: &str) -> Command {
        let addresses: Vec<_> = self.all.iter().map(|it| it.address.as_str()).collect();
        let mut command = baton(words);
        command.env("BATON_URL", format!("amqp://{}", addresses.join(",")));
        command
    }

    /// Of an offline command, or of a start that is to fail.
    fn on_storage(&self, words: &str, instance: usize) -> Command {
        with_data(&format!("{words} {}", self.storage()), &self.all[instance].data())
    }

    /// Waits until one of those running is active, and sees that no other is.
    fn active(&self) -> usize {
        let mut active = Vec::new();
        wait_until("an instance is active", || {
            let is_active = |it: &usize| self.all[*it].is_running() && is_active(&self.all[*it]);
            active = (0..self.all.len()).filter(is_active).collect();
            !active.is_empty()
        });
        assert_eq!(active.len(), 1, "{active:?} are active");
        active[0]
    }

    fn sql(&self, statements: &str) -> String {
        self.postgres.as_ref().unwrap().sql(statements)
    }

    fn schema(&self, stem: &str) -> String {
        self.sql(&format!("SELECT nspname FROM pg_namespace WHERE nspname ~ '^baton_{stem}_'"))
    }
}

const SERVE: &str = "serve --dev --http 127.0.0.1:0 --listen 127.0.0.1:0";

fn with_data(words: &str, data: &Path) -> Command {
    let mut command = baton(&format!("{words} --data"));
    command.arg(data);
    command
}

/// A takeover may cut the question off.
fn is_active(broker: &Broker) -> bool {
    let status = serde_json::from_slice(&broker.run("status --json").stdout);
    status.is_ok_and(|status: serde_json::Value| status["role"] == "active")
}

fn stop(broker: &mut Broker) {
    broker.ok("stop");
    assert!(broker.wait().success());
}

/// Runs a test on each kind of storage.
macro_rules! on_both {
    ($($test:ident($count:expr, $flags:expr);)*) => {
        mod on_files {
            use super::*;
            $(#[test] fn $test() { super::$test(Instances::on_files($count, $flags)) })*
        }
        mod on_a_database {
            use super::*;
            $(#[test] fn $test() { super::$test(Instances::on_database($count, $flags)) })*
        }
    };
}

on_both! {
    a_standby_says_so_and_sends_clients_to_the_active_instance(2, ENDLESS);
    ordered_work_across_stores_goes_on_through_kills_and_stops_under_rising_fences(3, ENDLESS);
    an_owner_that_wakes_after_its_lease_confirms_nothing_and_exits(2, BRIEF);
    instances_that_start_at_once_agree_on_who_is_active_and_on_the_password(3, "--standby");
    what_has_changed_hands_can_be_backed_up_checked_and_restored(2, ENDLESS);
    a_newer_lease_is_refused_untouched(1, ENDLESS);
}

fn a_standby_says_so_and_sends_clients_to_the_active_instance(instances: Instances) {
    let mut instances = instances.started();
    let [active, standby] = &mut instances.all[..] else { panic!() };
    assert_eq!(active.json("status")["role"], "active");
    assert_eq!(standby.json("status")["role"], "standby");
    standby.ok("put Q redirected");
    assert_eq!(active.ok("get Q"), "redirected");
    standby.await_log("standby for");
    standby.await_log(&active.address);
    stop(standby);
    assert_eq!(active.json("status")["role"], "active");
}

fn ordered_work_across_stores_goes_on_through_kills_and_stops_under_rising_fences(
    instances: Instances,
) {
    const ROUNDS: u64 = 6;
    const COUNT: u64 = 20 * ROUNDS;
    let mut instances = instances.started();
    for words in
        ["store create second", "queue create Q order=strict", "queue create OUT store=second"]
    {
        instances.all[0].ok(words);
    }
    let script = r#"printf "$(cat) $BATON_FENCE""#;
    let start = |()| instances.command("consume Q --to OUT --exec").arg(script).start();
    let workers = [(); 2].map(start);

    let (mut owners, mut epochs) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        let owner = instances.active();
        let active = &mut instances.all[owner];
        let bodies: String = (1..=20).map(|it| format!("{}\n", 20 * round + it)).collect();
        active.feed("put Q --lines", bodies).ok();
        wait_until("they get on", || active.depth("OUT") >= 20 * round + 5);
        epochs.push(active.json("status")["epoch"].as_u64().unwrap());
        owners.push(owner);
        if round % 3 == 1 {
            stop(active)
        } else {
            active.kill()
        }
        instances.active();
        instances.all[owner].start();
        assert_eq!(instances.all[owner].json("status")["role"], "standby");
    }
    let active = &instances.all[instances.active()];
    wait_until("they are done", || active.depth("Q") == 0);
    drop(workers);

    let results = active.ok("get OUT --all");
    let pairs = results.lines().map(|line| line.split_once(' ').unwrap());
    let (bodies, fences): (String, Vec<u64>) =
        pairs.map(|(body, fence)| (format!("{body}\n"), fence.parse::<u64>().unwrap())).unzip();
    assert_eq!(bodies, numbers(COUNT));
    assert!(fences.is_sorted_by(|earlier, later| earlier < later), "{fences:?}");
    assert!(epochs.is_sorted_by(|earlier, later| earlier < later), "{epochs:?} on {owners:?}");
}

fn an_owner_that_wakes_after_its_lease_confirms_nothing_and_exits(instances: Instances) {
    const QUEUES: [&str; 3] = ["A", "B", "C"];
    let mut instances = instances.started();
    let words =
        "store create second;queue create B store=second;queue create C store=$sys.nonfailsafe";
    words.split(';').for_each(|words| drop(instances.all[0].ok(words)));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let mut expected = String::new();
    // There and back.
    for round in 0..2 {
        let [owner, heir] = instances.all.get_disjoint_mut([round, 1 - round]).unwrap();
        let connecting = Client::builder(&owner.url()).reconnect(Reconnect::OFF);
        let connecting = connecting.idle_timeout(std::time::Duration::from_secs(60));
        let client = runtime.block_on(connecting.connect()).unwrap();
        let producers = QUEUES.map(|queue| runtime.block_on(client.producer(queue)).unwrap());
        producers.iter().for_each(|it| runtime.block_on(it.put("before")).unwrap());

        owner.signal(Signal::STOP);
        let state = format!("/proc/{}/stat", owner.pid());
        wait_until("it sleeps", || fs::read_to_string(&state).unwrap().contains(") T "));
        // An asynchronous store confirms before it writes, so it promises nothing.
        let late = [0, 1].map(|it| runtime.block_on(producers[it].start_put("late")).unwrap());
        wait_until("the standby takes over", || is_active(heir));
        QUEUES.iter().for_each(|queue| drop(heir.ok(&format!("put {queue} after"))));

        owner.signal(Signal::CONT);
        assert_eq!(owner.wait().code(), Some(1));
        assert_has(owner.log().lines().last().unwrap(), &["another instance has taken over"]);
        for put in late {
            assert!(runtime.block_on(put.into_future()).is_err(), "it was confirmed");
        }
        heir.await_log("silent for 2s");
        owner.start();
        expected += "before\nafter\n";
    }
    instances.all[0].kill();
    let active = &instances.all[instances.active()];
    for queue in ["A", "B"] {
        assert_eq!(active.ok(&format!("get {queue} --all")), expected);
    }
    assert!(!active.ok("get C --all").contains("late"));
}

fn instances_that_start_at_once_agree_on_who_is_active_and_on_the_password(
    mut instances: Instances,
) {
    std::thread::scope(|scope| {
        instances.all.iter_mut().for_each(|instance| drop(scope.spawn(|| instance.start())));
    });
    let secret = fs::read_to_string(instances.all[0].data().join("admin.secret")).unwrap();
    let role = |instance: &Broker| {
        let url = format!("amqp://admin:{}@{}", secret.trim(), instance.address);
        let status = baton(&format!("status --json --url {url}")).run().ok();
        serde_json::from_str::<serde_json::Value>(&status).unwrap()["role"].to_string()
    };
    let mut roles: Vec<_> = instances.all.iter().map(role).collect();
    roles.sort();
    assert_eq!(roles.join(" "), r#""active" "standby" "standby""#);
}

fn what_has_changed_hands_can_be_backed_up_checked_and_restored(instances: Instances) {
    let mut instances = instances.started();
    instances.all[0].ok("store create second");
    instances.all[0].ok("queue create B store=second");
    let mut expected = String::new();
    for (owner, body) in [(0, "one"), (1, "two"), (0, "three")] {
        assert_eq!(instances.active(), owner);
        ["A", "B"].iter().for_each(|it| drop(instances.all[owner].ok(&format!("put {it} {body}"))));
        expected += &format!("{body}\n");
        instances.all[owner].kill();
        instances.active();
        instances.all[owner].start();
    }
    let backup = instances.all[1].back_up("backup");
    instances.on_storage("check", 0).run().fails(&["in use"]);
    instances.all.iter_mut().for_each(stop);
    let has_all = |broker: &mut Broker| {
        broker.start();
        ["A", "B"]
            .iter()
            .for_each(|it| assert_eq!(broker.ok(&format!("get {it} --all")), expected));
    };

    let mut salvaged = Broker::unstarted(&["--dev"]);
    let checked =
        instances.on_storage("check --json", 0).arg("--salvage").arg(salvaged.data()).run();
    assert_has(&checked.ok().replace([' ', '\n'], ""), &[r#""damage":[]"#]);
    has_all(&mut salvaged);
    let mut alone = Broker::unstarted(&["--dev"]);
    with_data("restore", &alone.data()).arg(&backup).run().ok();
    has_all(&mut alone);

    // The same storage, emptied.
    instances.all[0].data().read_dir().unwrap().map(|it| it.unwrap().path()).for_each(|path| {
        fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path)).unwrap();
    });
    if instances.postgres.is_some() {
        instances.on_storage("restore", 0).arg(&backup).run().fails(&["already holds a store"]);
        for schema in ["qm1", "lease"].map(|stem| instances.schema(stem)) {
            instances.sql(&format!("DROP SCHEMA {schema} CASCADE"));
        }
    }
    instances.on_storage("restore", 0).arg(&backup).run().ok();
    has_all(&mut instances.all[1]);
}

fn a_newer_lease_is_refused_untouched(instances: Instances) {
    let mut instances = instances.started();
    stop(&mut instances.all[0]);
    let (data, is_in_files) = (instances.all[0].data(), instances.postgres.is_none());
    let table = (!is_in_files).then(|| format!("{}.lease", instances.schema("lease")));
    match &table {
        None => fs::write(data.join("owners/1.lease"), "baton lease 2\nnew").unwrap(),
        Some(table) => {
            drop(instances.sql(&format!("UPDATE {table} SET notice = E'baton lease 2\\nnew'")))
        }
    }
    let row = || table.as_ref().map(|table| instances.sql(&format!("SELECT xmin, * FROM {table}")));
    let before = (Image::of(&data), row());
    let ended = instances.on_storage(&format!("{SERVE} --standby"), 0).run();
    ended.fails(&["lease", "has format version 2"]);
    assert!((Image::of(&data), row()) == before);
}

#[test]
fn a_lease_or_claim_in_any_state_lets_a_start_through_unless_it_is_newer() {
    let mut instances = Instances::on_files(1, "--dev --standby --lease 500ms").started();
    let owners = instances.all[0].data().join("owners");
    let file = |kind: &str| {
        let mut paths = owners.read_dir().unwrap().map(|it| it.unwrap().path());
        paths.find(|path| path.extension().is_some_and(|it| it == kind)).unwrap()
    };
    let forms: [fn(&str) -> String; 5] = [
        |_| String::new(),
        |text| text[..8].to_owned(),
        |text| text[..13].to_owned(),
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
    ];
    let mut count = 0;
    for kind in ["lease", "claim"] {
        for (index, form) in forms.iter().enumerate() {
            count += 1;
            instances.all[0].ok(&format!("put Q {count}"));
            instances.all[0].kill();
            let (path, text) = (file(kind), fs::read_to_string(file(kind)).unwrap());
            // The first two forms have lost their version.
            if index >= 2 {
                fs::write(&path, form(&text.replacen(" 1\n", " 2\n", 1))).unwrap();
                let before = Image::of(&instances.all[0].data());
                let ended = instances.on_storage(&format!("{SERVE} --standby"), 0).run();
                ended.fails(&[path.to_str().unwrap(), "has format version 2"]);
                assert!(Image::of(&instances.all[0].data()) == before, "{kind} {index}");
            }
            fs::write(&path, form(&text)).unwrap();
            instances.all[0].start();
        }
    }
    assert_eq!(instances.all[0].ok("get Q --all"), numbers(count));
}

#[test]
fn deleting_the_leases_under_a_running_owner_makes_no_second_one() {
    let mut instances = Instances::on_files(2, ENDLESS).started();
    let [owner, heir] = &mut instances.all[..] else { panic!() };
    owner.ok("put Q before");
    for name in ["1.claim", "1.lease"] {
        fs::remove_file(owner.data().join("owners").join(name)).unwrap();
    }
    wait_until("the standby takes over", || is_active(heir));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let late = runtime.block_on(async {
        let client = Client::builder(&owner.url()).reconnect(Reconnect::OFF).connect().await?;
        client.producer("Q").await?.put("late").await
    });
    assert!(late.is_err(), "it was confirmed");
    assert_eq!(owner.wait().code(), Some(1));
    assert_eq!(heir.ok("get Q --all"), "before\n");
}

#[test]
fn leases_put_back_from_an_old_copy_give_no_generation_twice() {
    let mut instances = Instances::on_files(1, ENDLESS).started();
    let broker = &mut instances.all[0];
    let owners = broker.data().join("owners");
    let old = Image::of(&owners);
    for body in 1..=3 {
        broker.ok(&format!("put Q {body}"));
        broker.kill_and_restart();
    }
    broker.kill();
    old.lay_out(&owners);
    broker.start();
    assert!(broker.data().join("journal/5-seal").exists());
    assert_eq!(broker.ok("get Q --all"), numbers(3));
}

#[test]
fn a_directory_can_be_shared_and_then_used_alone_but_not_both_at_once() {
    let mut instances = Instances::on_files(2, ENDLESS);
    instances.set_flags(0, "--dev");
    instances.all[0].start();
    instances.all[0].ok("put Q alone");
    let ended = instances.on_storage(&format!("{SERVE} --standby"), 1).run();
    ended.fails(&["started without --standby"]);

    instances.all[0].kill();
    instances.all[1].start();
    instances.all[1].ok("put Q shared");
    instances.on_storage(SERVE, 0).run().fails(&["in use by another queue manager"]);

    instances.all[1].kill();
    instances.all[0].start();
    assert_eq!(instances.all[0].ok("get Q --all"), "alone\nshared\n");
}

#[test]
fn a_takeover_includes_stores_with_a_path_or_a_database_of_their_own() {
    let postgres = Postgres::running();
    let mut instances = Instances::on_files(2, BRIEF).started();
    let [owner, heir] = &mut instances.all[..] else { panic!() };
    let path = owner.scratch("elsewhere");
    owner.ok(&format!("store create A path={}", path.display()));
    owner.ok(&format!("store create B type=dbstore url={}", postgres.url()));
    for name in ["A", "B"] {
        owner.ok(&format!("queue create {name} store={name}"));
        owner.ok(&format!("put {name} kept"));
    }
    // It keeps its locks on both.
    owner.signal(Signal::STOP);
    wait_until("the standby takes over", || is_active(heir));
    owner.signal(Signal::CONT);
    assert_eq!(owner.wait().code(), Some(1));
    assert_eq!(["A", "B"].map(|name| heir.ok(&format!("get {name}"))), ["kept"; 2]);

    // As on a host that has not mounted it.
    let lease = heir.data().join("owners/2.lease");
    wait_until("it is listed", || fs::read_to_string(&lease).unwrap().contains("elsewhere"));
    let serve = instances.on_storage(&format!("{SERVE} --standby"), 0);
    let mut elsewhere = Command::new("unshare");
    elsewhere.args(["-rm", "sh", "-c", r#"mount -t tmpfs none "$0" && exec "$@""#]).arg(&path);
    let ended = elsewhere.arg(serve.get_program()).args(serve.get_args()).run();
    ended.fails(&["every store to be shared", "store A"]);
}

#[test]
fn a_restart_of_the_database_causes_no_takeover() {
    let mut instances = Instances::on_database(2, "--dev --standby --lease 20s").started();
    instances.all[0].ok("put Q before");
    let postgres = instances.postgres.as_mut().unwrap();
    postgres.crash();
    wait_until("it is missed", || instances.all[1].log().contains("cannot read the lease"));
    postgres.start();
    let query = format!("SELECT generation, notice FROM {}.lease", instances.schema("lease"));
    let before = instances.sql(&query);
    wait_until("the lease is renewed", || instances.sql(&query) != before);
    instances.all[0].ok("put Q after");
    assert!(instances.sql(&query).starts_with("1|"));

    instances.all[0].kill();
    assert_eq!(instances.all[instances.active()].ok("get Q --all"), "before\nafter\n");
}

#[test]
fn a_start_that_would_miss_the_stores_in_a_database_is_refused() {
    let mut instances = Instances::on_database(2, BRIEF);
    let serve = |instances: &Instances, flags: &str, instance| {
        instances.on_storage(&format!("{SERVE} {flags}"), instance).run()
    };
    instances.all[0].start();
    instances.all[0].ok("put Q kept");
    let (data, address) = (instances.all[0].data(), instances.all[0].address.clone());
    instances.all[0].run("store create local path=local").fails(&["not in the database"]);
    serve(&instances, "", 1).ends(1, &["in use by the instance at", &address]);
    stop(&mut instances.all[0]);

    with_data(SERVE, &data).run().ends(2, &["baton_qm1", "give --database"]);
    serve(&instances, "--name OTHER", 0).fails(&["baton_other", "is empty", "--name"]);
    let mut on_files = Broker::dev();
    on_files.kill();
    let misplaced = with_data(&format!("{SERVE} {}", instances.storage()), &on_files.data()).run();
    misplaced.ends(2, &["has its stores in files"]);

    instances.set_flags(1, "--dev");
    instances.all[1].start();
    assert_eq!(instances.all[1].ok("get Q"), "kept");
    fs::write(data.join("database"), "baton database 2\n").unwrap();
    serve(&instances, "--standby", 0).fails(&["database has format version 2"]);
}

#[test]
fn no_instance_starts_on_a_database_whose_restore_was_killed() {
    let (source, instances) = (Broker::dev(), Instances::on_database(2, ENDLESS));
    source.feed("put BIG", vec![1; 3 << 20]).ok();
    source.ok(&format!(
        "store create last type=dbstore url={}",
        instances.postgres.as_ref().unwrap().url()
    ));
    let backup = source.back_up("backup");
    // It waits in vain for this store's database, once it has written part of the journal.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let place =
        format!("last:url=postgresql://baton@{}/db?socketTimeout=60", silent.local_addr().unwrap());
    let restore = instances.on_storage(&format!("restore --store {place}"), 0).arg(backup).start();
    let _held = silent.accept().unwrap();
    drop(restore);
    instances.on_storage(SERVE, 1).run().ends(1, &["baton_qm1", "restore that did not finish"]);
}
