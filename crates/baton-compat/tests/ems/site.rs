use std::fs;

use baton_compat::ems::{Configuration, Ending, OneManager, Options, Shell};
use baton_compat::{Manager, Report, Verdict};
use baton_engine::Rehearsal;
use baton_model::QueueAttributes;
use baton_model::admin::{AdminReply, AdminRequest, Definitions};

pub struct Site {
    pub engine: Rehearsal,
    /// Of the last script or import.
    pub report: Report,
    pub toml: Option<String>,
}

impl Site {
    pub fn new() -> Self {
        Self { engine: Rehearsal::new("HERE", 0), report: Report::default(), toml: None }
    }

    pub fn attempt(&mut self, script: &str, options: Options) -> (Ending, String) {
        let (mut out, manager) = (Vec::new(), &mut |request| self.engine.ask(request));
        self.report = Report::default();
        let ending = Shell::new(&mut OneManager(manager), options, &mut out, &mut self.report)
            .script("s.ems", script);
        (ending.unwrap(), String::from_utf8(out).unwrap())
    }

    #[track_caller]
    pub fn run(&mut self, script: &str) -> String {
        let (ending, output) = self.attempt(script, Options::default());
        assert_eq!(ending, Ending::Done, "{output}");
        output
    }

    /// Imports a folder of these files, and tells whether that was free of errors.
    pub fn import<T: AsRef<[u8]>>(&mut self, files: &[(&str, T)]) -> bool {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        self.report = Report::default();
        let configuration = Configuration::read(folder.path(), None, None, &mut self.report);
        let mut likeness = Rehearsal::of(self.definitions(), 0);
        let mut trial = |request: AdminRequest| match request.is_query() {
            true => likeness.ask(request),
            false => likeness.ensure(request).map(|()| AdminReply::Done),
        };
        let commands = configuration.plan(&mut trial, &mut self.report);
        self.toml = configuration.suggested_toml(&mut self.report);
        if !self.report.has_errors() {
            let manager: &mut dyn Manager = &mut |request| self.engine.ask(request);
            manager.apply(commands).unwrap();
        }
        !self.report.has_errors()
    }

    pub fn definitions(&mut self) -> Definitions {
        match self.engine.ask(AdminRequest::Definitions) {
            Ok(AdminReply::Definitions(definitions)) => definitions,
            other => panic!("{other:?}"),
        }
    }

    pub fn json(&mut self) -> String {
        serde_json::to_string(&self.definitions()).unwrap()
    }

    #[track_caller]
    pub fn queue(&mut self, name: &str) -> QueueAttributes {
        match self.engine.ask(AdminRequest::QueueShow { name: name.to_owned() }) {
            Ok(AdminReply::Queue(status)) => status.attributes,
            other => panic!("{other:?}"),
        }
    }

    pub fn grants(&mut self) -> Vec<String> {
        match self.engine.ask(AdminRequest::GrantList) {
            Ok(AdminReply::Grants(all)) => all.iter().map(ToString::to_string).collect(),
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    pub fn assert_noted(&self, verdict: Verdict, words: &str) {
        let count = self.report.of(verdict).filter(|it| it.to_string().contains(words)).count();
        assert_eq!(count, 1, "{words}\n{}", self.report);
    }
}
