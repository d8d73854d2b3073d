//! The life of an alert, on a clock that the tests move.

use baton_model::admin::{Histogram, QueueFigures, RunState, Silence, Status};

use super::*;
use crate::notice::Change::{self, Escalated, Firing, Resolved};
use crate::notice::Notice;

pub const START: Timestamp = 1_800_000_000_000;
const LOOK_MS: u64 = 5000;
const DEEP: &str = "rules.deep = { figure = 'queue_depth', above = 10 }";

pub struct Scene {
    pub judge: Judge,
    pub figures: Figures,
    pub events: Vec<Event>,
}

impl Scene {
    pub fn new(settings: &str) -> Self {
        let status = Status {
            name: "QM1".into(),
            version: String::new(),
            role: Role::Active,
            state: RunState::Running,
            epoch: 1,
            uptime_ms: 0,
            queues: 0,
            messages: 0,
            connections: 0,
            units_of_work: 0,
            disk_full: false,
            cache_bytes: 0,
            syncs: 0,
            unreported_refusals: 0,
        };
        let figures = Figures {
            at: START,
            status,
            enqueued: 0,
            dequeued: 0,
            latency: Histogram::default(),
            max_connections: 0,
            failed_logins: 0,
            oldest_unit: None,
            refusals: Vec::new(),
            queues: Vec::new(),
            topics: Vec::new(),
            channels: Vec::new(),
            gateways: Vec::new(),
            stores: Vec::new(),
            host: None,
            group: None,
        };
        let judge = Judge::new(&toml::from_str(settings).unwrap()).unwrap();
        Self { judge, figures, events: Vec::new() }
    }

    pub fn queue(&mut self, name: &str) -> &mut QueueFigures {
        let queues = &mut self.figures.queues;
        let at = queues.iter().position(|it| it.name == name).unwrap_or_else(|| {
            queues.push(QueueFigures { name: name.into(), ..QueueFigures::default() });
            queues.len() - 1
        });
        &mut queues[at]
    }

    pub fn look(&mut self) -> Vec<Group> {
        self.figures.at += LOOK_MS;
        self.figures.status.uptime_ms += LOOK_MS;
        self.judge.look(Some(&self.figures), &std::mem::take(&mut self.events), self.figures.at)
    }

    /// Each notice's second since the start, its change, and how many alerts it has.
    pub fn run(&mut self, seconds: u64) -> Vec<(u64, Change, usize)> {
        let mut told = Vec::new();
        for _ in 0..seconds * 1000 / LOOK_MS {
            let groups = self.look();
            let second = (self.figures.at - START) / 1000;
            told.extend(groups.iter().map(|group| (second, group.change, group.alerts.len())));
        }
        told
    }

    pub fn listed(&self) -> Vec<String> {
        self.judge.alerts().iter().map(|it| format!("{} {}", it.rule, it.object)).collect()
    }

    fn silence(&mut self, object: &str, until_second: u64) {
        let (rule, object, by) = ("de*".into(), object.into(), "ann".into());
        self.judge.silences.set(Silence { rule, object, until: START + until_second * 1000, by });
    }

    pub fn event(&mut self, kind: &str, object: &str) {
        let (kind, object) = (kind.into(), object.into());
        self.events.push(Event { at: self.figures.at, kind, object, details: Default::default() });
    }
}

#[test]
fn a_rule_must_hold_throughout_its_duration() {
    let mut scene = Scene::new("rules.deep = { figure = 'queue_depth', above = 10, for = '1m' }");
    scene.queue("A").depth = 11;
    assert_eq!(scene.run(60), []);
    assert!(scene.judge.alerts()[0].pending);
    scene.queue("A").depth = 10;
    assert_eq!((scene.run(5), scene.listed()), (vec![], vec![]));
    scene.queue("A").depth = 11;
    assert_eq!(scene.run(135), [(130, Firing, 1)]);
    scene.queue("A").depth = 0;
    assert_eq!((scene.run(3600), scene.listed()), (vec![(205, Resolved, 1)], vec![]));
}

#[test]
fn a_thousand_full_queues_are_one_notice() {
    let mut scene = Scene::new("");
    for number in 0..1000 {
        let queue = scene.queue(&format!("Q{number:03}"));
        (queue.depth, queue.max_depth) = (5, 5);
    }
    let [group] = &scene.look()[..] else { panic!("not one notice") };
    let notice = Notice::of(group, |_| true, "QM1", 0).unwrap();
    assert_eq!((notice.count, notice.alerts.len()), (1000, 50));
    assert_eq!(
        notice.text,
        "CRITICAL QM1 queue_full: Q000 is 100% full, at 5 of 5 messages; it has 0 consumers \
         (and 999 more)"
    );
    assert_eq!((scene.run(120), scene.listed().len()), (vec![], 1000));
    scene.figures.queues.clear();
    assert_eq!(scene.run(120), [(130, Resolved, 1000)]);
}

#[test]
fn what_follows_a_notice_closely_is_gathered_and_none_is_lost() {
    let mut scene = Scene::new(DEEP);
    let mut told = Vec::new();
    for (name, depth) in [("A", 11), ("B", 11), ("C", 11), ("C", 0), ("A", 0), ("A", 11)] {
        scene.queue(name).depth = depth;
        told.extend(scene.run(5));
    }
    told.extend(scene.run(60));
    assert_eq!(told, [(5, Firing, 1), (35, Firing, 2), (35, Resolved, 1)]);
    assert_eq!(scene.listed(), ["deep A", "deep B"]);
}

#[test]
fn only_what_is_unacknowledged_escalates_and_only_once() {
    let mut scene = Scene::new(DEEP);
    scene.queue("A").depth = 11;
    scene.queue("B").depth = 11;
    assert_eq!(scene.run(900), [(5, Firing, 2)]);
    assert_eq!(scene.judge.acknowledge(&Pattern::new("deep"), &Pattern::new("A"), "ann"), 1);
    assert_eq!(scene.run(2700), [(905, Escalated, 1)]);
    let states = scene.judge.alerts().into_iter().map(|it| (it.acknowledged_by, it.escalated));
    assert_eq!(states.collect::<Vec<_>>(), [(Some("ann".into()), false), (None, true)]);

    scene.queue("A").depth = 0;
    assert_eq!(scene.run(60), [(3605, Resolved, 1)]);
    scene.queue("A").depth = 11;
    assert_eq!(scene.run(1000), [(3665, Firing, 1), (4565, Escalated, 1)]);
}

#[test]
fn a_silence_holds_notices_back_until_it_ends() {
    let mut scene = Scene::new(DEEP);
    scene.queue("TOLD").depth = 11;
    assert_eq!(scene.run(5), [(5, Firing, 1)]);
    scene.silence("*", 2000);
    scene.queue("STAYS").depth = 11;
    scene.queue("PASSES").depth = 11;
    assert_eq!(scene.run(1500), []);
    assert_eq!(scene.judge.alerts()[0].silenced_until, Some(START + 2_000_000));
    scene.queue("TOLD").depth = 0;
    scene.queue("PASSES").depth = 0;
    assert_eq!(scene.run(600), [(2000, Firing, 1), (2000, Resolved, 1)]);
    assert_eq!((scene.listed(), scene.judge.silences.list()), (vec!["deep STAYS".into()], vec![]));

    scene.silence("A", 9000);
    scene.queue("A").depth = 11;
    scene.queue("AB").depth = 11;
    assert_eq!(scene.run(5), [(2110, Firing, 1)]);
}

#[test]
fn a_worse_alert_hides_a_milder_one_without_calling_it_over() {
    let mut scene = Scene::new("escalate_after = '0s'");
    scene.queue("A").max_depth = 100;
    let steps = [(90, "queue_filling A"), (100, "queue_full A"), (90, "queue_filling A")];
    let told = steps.map(|(depth, listed)| {
        scene.queue("A").depth = depth;
        let told = scene.run(1000);
        assert_eq!(scene.listed(), [listed]);
        told
    });
    assert_eq!(told.concat(), [(65, Firing, 1), (1005, Firing, 1), (2005, Resolved, 1)]);
}

#[test]
fn events_count_within_their_window_and_their_objects_are_bounded() {
    let mut scene = Scene::new("rules.full = { event = 'queue_full', above = 1, within = '1m' }");
    scene.event("queue_full", "A");
    scene.event("queue_depth_high", "A");
    assert_eq!(scene.run(100), []);
    scene.event("queue_full", "A");
    assert_eq!(scene.run(20), []);
    scene.event("queue_full", "A");
    assert_eq!(scene.run(100), [(125, Firing, 1), (165, Resolved, 1)]);

    (0..10_000).for_each(|number| scene.event("queue_full", &format!("Q{}", number / 2)));
    assert_eq!(scene.run(5), [(225, Firing, 1001)]);
}

#[test]
fn settings_change_and_turn_off_default_rules() {
    let mut scene = Scene::new(
        "rules.queue_full.enabled = false
         rules.queue_filling = { above = 50, objects = ['A*'], except = ['AB'], remedy = 'Ring.' }",
    );
    for (name, depth) in [("A", 100), ("AA", 51), ("AB", 100), ("AC", 50), ("B", 100)] {
        let queue = scene.queue(name);
        (queue.depth, queue.max_depth) = (depth, 100);
    }
    assert_eq!(scene.run(100), [(65, Firing, 2)]);
    assert_eq!(scene.listed(), ["queue_filling A", "queue_filling AA"]);
    assert_eq!(scene.judge.alerts()[0].remedy, "Ring.");

    let mut bare = Scene::new("default_rules = false");
    bare.figures.queues = scene.figures.queues;
    assert_eq!(bare.run(100), []);
}

#[test]
fn neither_missing_figures_nor_stepping_down_is_a_recovery() {
    let mut scene = Scene::new(DEEP);
    scene.queue("A").depth = 11;
    assert_eq!(scene.run(60), [(5, Firing, 1)]);
    assert!(scene.judge.look(None, &[], scene.figures.at).is_empty());
    assert_eq!(scene.listed(), ["deep A"]);
    scene.figures.status.role = Role::Standby;
    scene.figures.queues.clear();
    assert_eq!((scene.run(60), scene.listed()), (vec![], vec![]));
}

#[test]
fn a_name_stays_one_line_and_one_argument() {
    let mut scene = Scene::new(DEEP);
    scene.queue("a; b\nc").depth = 11;
    let alert = &scene.look()[0].alerts[0];
    assert!(alert.summary.starts_with(r"a; b\nc holds 11 messages"), "{}", alert.summary);

    let long = "L".repeat(249);
    let names = [("a;b$(c)", "'a;b$(c)'"), ("--json", "NAME"), ("a``b``", "NAME")];
    for (name, argument) in names.into_iter().chain([("a\nb", "NAME"), (&long, "NAME")]) {
        let mut scene = Scene::new("");
        let queue = scene.queue(name);
        (queue.depth, queue.max_depth) = (500, 500);
        let remedy = &scene.look()[0].alerts[0].remedy;
        let commands: Vec<_> = remedy.split('`').skip(1).step_by(2).collect();
        let alter = format!("baton queue alter {argument} max_depth=1000");
        assert_eq!(commands, [format!("baton browse {argument}"), alter]);
    }
}

#[test]
fn what_is_told_again_is_only_what_was_told_and_still_holds() {
    let mut scene = Scene::new(DEEP);
    scene.queue("OLD").depth = 11;
    scene.run(1000);
    ["NEW", "OVER", "QUIET"].into_iter().for_each(|name| scene.queue(name).depth = 11);
    scene.run(5);
    scene.silence("QUIET", 9000);
    scene.queue("OVER").depth = 0;
    scene.queue("UNTOLD").depth = 11;
    scene.run(5);
    let groups = scene.judge.retell("deep");
    let told = groups.iter().flat_map(|it| it.alerts.iter().map(|one| (it.change, &*one.object)));
    assert_eq!(Vec::from_iter(told), [(Firing, "NEW"), (Escalated, "OLD")]);
}
