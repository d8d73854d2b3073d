//! MQSC, against the real engine.

mod authorities;
mod channel_rules;
mod exporting;
mod long_scripts;
mod objects;
mod syntax;

use baton_compat::{Manager, Report, Verdict, ask, mqsc};
use baton_engine::Rehearsal;
use baton_model::Refusal;
use baton_model::admin::{AdminReply, AdminRequest, QueueStatus};

struct Estate(Rehearsal);

struct Run {
    status: u8,
    output: String,
    report: Report,
}

impl Manager for Estate {
    fn ask(&mut self, request: AdminRequest) -> Result<AdminReply, Refusal> {
        self.0.ask(request)
    }
}

impl Estate {
    fn with(script: &str) -> Self {
        let mut estate = Self(Rehearsal::new("QM1", 0));
        estate.load(script);
        estate
    }

    fn run(&mut self, script: &str) -> Run {
        let (mut output, mut report) = (Vec::new(), Report::default());
        let status = mqsc::run_script(self, "a.mqsc", script, &mut output, &mut report).unwrap();
        Run { status, output: String::from_utf8(output).unwrap(), report }
    }

    #[track_caller]
    fn load(&mut self, script: &str) -> Run {
        let run = self.run(script);
        assert_eq!(run.status, 0, "{}", run.report);
        run
    }

    /// Runs commands in their JSON form.
    fn natively(&mut self, json: &str) {
        for command in serde_json::from_str::<Vec<AdminRequest>>(json).unwrap() {
            self.ask(command).unwrap();
        }
    }

    /// The number of a command's first AMQ line.
    fn number(&mut self, command: &str) -> String {
        mqsc::run_command(self, command).blocks[0].message[3..7].to_owned()
    }

    /// What DISPLAY shows, with `|` between objects.
    #[track_caller]
    fn shown(&mut self, what: &str) -> String {
        let answer = mqsc::run_command(self, &format!("DISPLAY {what}"));
        assert_eq!(answer.refusal, None);
        let cells = |block: &mqsc::Block| {
            let cells = block.attributes.iter().map(|(name, value)| format!("{name}({value})"));
            cells.collect::<Vec<_>>().join(" ").replace("()", "")
        };
        answer.blocks.iter().map(cells).collect::<Vec<_>>().join("|")
    }

    fn queue(&mut self, name: &str) -> Box<QueueStatus> {
        ask!(self, AdminRequest::QueueShow { name: name.into() }, AdminReply::Queue(it) => it)
            .unwrap()
    }

    fn definitions(&mut self) -> Vec<AdminRequest> {
        ask!(self, AdminRequest::Definitions, AdminReply::Definitions(it) => it.commands).unwrap()
    }
}

impl Run {
    #[track_caller]
    fn assert_says(&self, verdict: Verdict, words: &str) {
        let count = self.report.of(verdict).filter(|it| it.text.contains(words)).count();
        assert_eq!(count, 1, "{words} in {}", self.report);
    }
}
