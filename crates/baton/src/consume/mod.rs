//! `baton consume`.

mod command;
mod handler;
mod plain;
mod with_token;

use std::ffi::OsString;

use baton_client::{Client, ClientBuilder, Error, ErrorKind, ReasonCode, Wait};
use clap::Args;
use tokio::sync::watch;

use crate::arguments::{Selection, parse_count, parse_wait};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::signals::Signals;
use handler::Handler;

#[derive(Args)]
#[command(after_help = "Each message is handled in a unit of work. COMMAND has the body on its \
standard input; exit status 0 commits, and anything else backs out. Its environment has \
BATON_MESSAGE_ followed by QUEUE, ID, CORRELATION_ID, REPLY_TO, GROUP, PRIORITY, PERSISTENT, \
DELIVERY_COUNT, PROPERTIES (JSON) or PROPERTY_<name>, and BATON_TOKEN_DATA.

On a queue with order=strict or order=group, any number of workers keep order without --token, and \
COMMAND has BATON_FENCE, a number that only grows.

The worker reconnects for ever. SIGTERM or Ctrl-C finishes the message in hand; a second backs \
it out.

Examples:
  baton consume ORDERS
  baton consume ORDERS --exec 'tr a-z A-Z' --to SHOUTED
  baton consume ORDERS --token TOKEN.Q --exec ./ship.sh")]
pub struct Consume {
    /// The queue to take from
    queue: String,
    /// Hold a token from this queue for each message, so that workers take turns in strict order
    #[arg(long, value_name = "TOKEN.Q", conflicts_with = "selector")]
    token: Option<String>,
    #[command(flatten)]
    selection: Selection,
    /// Run this with `sh -c` for each message, instead of printing the body
    #[arg(long, value_name = "COMMAND")]
    exec: Option<OsString>,
    /// Put the command's output, or else the message, on this queue in the same unit of work
    #[arg(long, visible_alias = "to", value_name = "QUEUE")]
    output: Option<String>,
    /// End after committing this many messages
    #[arg(long, short = 'n', value_name = "N", value_parser = parse_count)]
    count: Option<u64>,
    /// End after this long without a message
    #[arg(long, short, value_name = "TIME", default_value = "forever", value_parser = parse_wait)]
    wait: Wait,
}

/// A request to end between messages.
#[derive(Clone, Default)]
struct Shutdown(watch::Sender<bool>);

impl Shutdown {
    fn request(&self) {
        self.0.send_replace(true);
    }

    /// Waits for `future`, unless the request has come or comes first.
    async fn or<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.requested() => None,
            value = future => Some(value),
        }
    }

    async fn requested(&self) {
        let _ = self.0.subscribe().wait_for(|requested| *requested).await;
    }
}

impl Consume {
    pub async fn run(self, context: &Context) -> Outcome {
        // An empty command succeeds, so an unset shell variable would empty the queue.
        if self.exec.as_ref().is_some_and(|text| text.as_encoded_bytes().trim_ascii().is_empty()) {
            return Err(Failure::usage("--exec is empty; to discard messages, use --exec true"));
        }
        let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false);
        log.log_internal_errors(false).init();
        let mut signals = Signals::catch()?;
        let client = tokio::select! {
            client = connect(context.builder()?) => client?,
            () = signals.next() => return Ok(()),
        };
        let shutdown = Shutdown::default();
        let second_signal = async {
            signals.next().await;
            tracing::info!(name: "BTN1123", "ending after any message in hand; signal again to back it out");
            shutdown.request();
            signals.next().await;
        };
        let outcome = tokio::select! {
            outcome = self.work(&client, context, &shutdown) => outcome,
            () = second_signal => Err(Failure::new("interrupted; any message in hand is backed out")),
        };
        // Every commit has had its answer, and the broker backs out the rest by itself.
        tokio::select! { _ = client.close() => {}, () = signals.next() => {} }
        outcome
    }

    async fn work(&self, client: &Client, context: &Context, shutdown: &Shutdown) -> Outcome {
        let opening =
            persist(client, async || Handler::open(self, client, context, shutdown).await);
        let Some(mut handler) = shutdown.or(opening).await.transpose()? else { return Ok(()) };
        match &self.token {
            Some(tokens) => with_token::work(self, tokens, client, &mut handler, shutdown).await?,
            None => plain::work(self, client, &mut handler, shutdown).await?,
        }
        handler.finish()
    }
}

pub async fn connect(builder: ClientBuilder) -> Result<Client, Error> {
    match builder.clone().connect().await {
        Err(error) if is_outage(&error) => {
            tracing::warn!(name: "BTN1124", "waiting for the queue manager: {error}");
            builder.retry_first_connect(true).connect().await
        }
        connected => connected,
    }
}

/// Repeats `attempt` for as long as it fails only because the broker is away or stopping.
pub async fn persist<T>(
    client: &Client,
    mut attempt: impl AsyncFnMut() -> Result<T, Error>,
) -> Result<T, Error> {
    loop {
        match attempt().await {
            Err(error) if is_outage(&error) => {
                // A stopping broker refuses at once for as long as it takes to stop.
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
                client.connected().await?;
            }
            result => return result,
        }
    }
}

fn is_outage(error: &Error) -> bool {
    let cause = error.underlying().unwrap_or(error);
    cause.kind() == ErrorKind::Disconnected
        || matches!(cause.reason_code(), ReasonCode::Q_MGR_QUIESCING | ReasonCode::Q_MGR_STOPPING)
}
