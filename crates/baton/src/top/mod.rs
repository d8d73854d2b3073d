//! `baton top`.

mod frame;
mod overview;
mod screen;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, IsTerminal};
use std::time::Duration;

use baton_client::{Client, ClientBuilder, Reconnect};
use baton_model::admin::{Alert, Figures};
use clap::Args;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::arguments::parse_interval;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::signals::Signals;
use frame::Size;
use overview::{Overview, Sort};
use screen::Screen;

const ANSWER_TIME: Duration = Duration::from_secs(10);
const CONTROL_C: u8 = 3;
/// Off a terminal no line is cut, and the tables are those of a tall screen.
const UNBOUNDED: Size = Size { columns: usize::MAX, rows: 60 };

#[derive(Args)]
#[command(
    after_help = "Keys: m, d, i, o, a and n sort as --sort does, by its first letter; q quits.
Off a terminal, or with --json, it prints one frame."
)]
pub struct Top {
    /// The time between looks
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = parse_interval)]
    interval: Duration,
    /// The order of the queues
    #[arg(long, value_enum, default_value = "mixed")]
    sort: Sort,
    /// Print one frame, even on a terminal
    #[arg(long)]
    once: bool,
}

impl Top {
    pub async fn run(self, context: &Context) -> Outcome {
        let builder = context.builder()?.reconnect(Reconnect::OFF);
        let client = builder.clone().connect().await?;
        let mut watch = Watch { builder, client: Some(client), last: None };
        let first = watch.look().await?;
        let can_draw = io::stdout().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb");
        if can_draw && !self.once && !context.json {
            return self.show(watch, first).await;
        }
        sleep(self.interval).await;
        let mut overview = watch.look().await?;
        overview.sort(self.sort);
        if let Some(client) = watch.client {
            let _ = client.close().await;
        }
        context.print(&overview, || {
            let lines = frame::draw(&overview, self.sort, UNBOUNDED);
            Vec::from_iter(lines.into_iter().map(|line| line.text)).join("\n")
        })
    }

    async fn show(self, mut watch: Watch, mut overview: Overview) -> Outcome {
        let Self { interval, mut sort, .. } = self;
        let (mut signals, mut hang_up) = (Signals::catch()?, Signals::catch_hang_up()?);
        let mut resized = Signals::catch_resize()?;
        // In a task of its own, a queue manager that does not answer holds up no key.
        let (sender, mut looks) = mpsc::channel(1);
        tokio::spawn(async move {
            loop {
                sleep(interval).await;
                if sender.send(watch.look().await).await.is_err() {
                    return;
                }
            }
        });
        let (screen, mut keys) = Screen::take().map_err(Failure::cannot("use the terminal"))?;
        let mut trouble = None;
        loop {
            overview.sort(sort);
            let lines = frame::with_keys(&overview, sort, trouble.as_deref(), screen.size());
            screen.paint(&lines).map_err(Failure::cannot("write to the terminal"))?;
            tokio::select! {
                Some(look) = looks.recv() => match look {
                    Ok(new) => (overview, trouble) = (new, None),
                    Err(failure) => trouble = Some(failure.to_string()),
                },
                Some(key) = keys.recv() => match key.to_ascii_lowercase() {
                    b'q' | CONTROL_C => return Ok(()),
                    key => sort = Sort::of_key(key).unwrap_or(sort),
                },
                () = resized.next() => {}
                () = signals.next() => return Ok(()),
                () = hang_up.next() => return Ok(()),
            }
        }
    }
}

/// Looks again and again, and connects anew after a failure.
struct Watch {
    builder: ClientBuilder,
    client: Option<Client>,
    last: Option<Figures>,
}

impl Watch {
    async fn look(&mut self) -> Outcome<Overview> {
        let client = match self.client.take() {
            Some(client) => client,
            None => self.builder.clone().connect().await?,
        };
        let late = |_| Failure::new(format_args!("no answer within {ANSWER_TIME:?}"));
        let (now, alerts, holders) = timeout(ANSWER_TIME, ask(&client)).await.map_err(late)??;
        // Counts begin again with each start.
        let before = self.last.as_ref().filter(|it| it.status.epoch == now.status.epoch);
        let overview = Overview::of(before.unwrap_or(&now), &now, alerts, holders);
        (self.client, self.last) = (Some(client), Some(now));
        Ok(overview)
    }
}

async fn ask(client: &Client) -> Outcome<(Figures, Vec<Alert>, BTreeMap<u64, String>)> {
    let admin = client.admin();
    let (figures, alerts) = (admin.figures(false).await?, admin.alert_list().await?.alerts);
    let ids = BTreeSet::from_iter(figures.queues.iter().filter_map(|queue| queue.holder));
    let connections = if ids.is_empty() { Vec::new() } else { admin.connection_list().await? };
    let holders = connections.into_iter().filter(|it| ids.contains(&it.id));
    Ok((figures, alerts, holders.map(|it| (it.id, it.peer.client_id)).collect()))
}
