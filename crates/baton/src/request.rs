//! `baton request`.

use std::ffi::OsString;
use std::time::Duration;

use baton_client::{ReasonCode, Refusal, Wait};
use baton_platform::process::argument_bytes;
use clap::Args;

use crate::arguments::parse_wait;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::{Layout, Printer};
use crate::put::{Input, Template, read_whole};

#[derive(Args)]
#[command(after_help = "The request names a temporary queue as its reply-to. The reply's body is \
written exactly. With no reply, the exit status is 1 and the reason 2033; the request stays queued \
unless it has a --ttl.

Examples:
  baton request QUOTES 'one anvil'
  baton request SCANS --file page.png --wait 2m --ttl 2m")]
pub struct Request {
    /// The queue to put the request on
    queue: String,
    /// The request; without it, standard input is read
    #[arg(allow_negative_numbers = true, conflicts_with = "file")]
    message: Option<OsString>,
    #[command(flatten)]
    input: Input,
    /// How long to wait for the reply, or `forever`
    #[arg(long, short, value_name = "TIME", default_value = "30s", value_parser = parse_timeout)]
    wait: Duration,
    #[command(flatten)]
    template: Template,
}

impl Request {
    pub async fn run(self, context: &Context) -> Outcome {
        let Self { queue, message, input, wait, template } = self;
        let request = template.message(match message {
            Some(text) => argument_bytes(text),
            None => read_whole(input.open_body()?).map_err(|error| input.failure(error))?,
        });
        let asked =
            context.with_client(async |client| Ok(client.request(&queue, request, wait).await?));
        let reply = asked.await?.ok_or_else(|| {
            let cause = format!("no reply came within {wait:?}");
            let remedy = "Check that the queue has a consumer that replies, or raise --wait.";
            Refusal::new(ReasonCode::NO_MSG_AVAILABLE, &queue, cause).with_remedy(remedy)
        })?;
        let layout = if context.json { Layout::JsonLines } else { Layout::Exact };
        let mut printer = Printer::new(layout, None);
        printer.write(&reply).and_then(|()| printer.finish()).or_else(Failure::unless_reader_left)
    }
}

fn parse_timeout(text: &str) -> Result<Duration, String> {
    match parse_wait(text)? {
        Wait::No | Wait::For(Duration::ZERO) => Err("no reply can come in no time".to_owned()),
        Wait::For(time) => Ok(time),
        Wait::Forever => Ok(Duration::MAX),
    }
}
