//! `baton alert`.

use std::time::Duration;

use baton_model::admin::{self, Alerts};
use baton_model::refusal::Printable;
use baton_model::units::parse_duration;
use clap::{Args, Subcommand};

use crate::arguments::parse_not_blank;
use crate::context::Context;
use crate::failure::Outcome;
use crate::output::{Table, elapsed, moment, word};

pub const EXAMPLES: &str = "Examples:
  baton alert list
  baton alert acknowledge queue_full ORDERS
  baton alert silence '*' 'TEST.*' --for 2h
  baton alert silence '*' 'TEST.*' --for 0";

#[derive(Subcommand)]
pub enum Alert {
    /// List the alerts that hold, worst first, with any silences and receivers
    List,
    /// Say that someone is on it, which stops the escalation
    #[command(alias = "ack")]
    Acknowledge(Which),
    /// Send no notices for a time
    Silence {
        #[command(flatten)]
        which: Which,
        /// How long; 0 ends a silence
        #[arg(long = "for", value_name = "TIME", default_value = "1h")]
        #[arg(value_parser = parse_duration)]
        duration: Duration,
    },
}

#[derive(Args)]
pub struct Which {
    /// From `baton alert list`; it may have `*`
    #[arg(value_parser = parse_not_blank)]
    rule: String,
    /// Likewise [default: every object]
    #[arg(value_parser = parse_not_blank)]
    object: Option<String>,
}

impl Which {
    fn words(&self) -> String {
        let on = self.object.as_ref().map(|object| format!(" on {object}")).unwrap_or_default();
        Printable(&format!("{}{on}", self.rule)).to_string()
    }
}

impl Alert {
    pub async fn run(self, context: &Context) -> Outcome {
        let asked = context.with_node(async |client| {
            let admin = client.admin();
            Ok(match &self {
                Self::List => admin.alert_list().await?,
                Self::Acknowledge(Which { rule, object }) => {
                    admin.alert_acknowledge(rule, object.as_deref()).await?
                }
                Self::Silence { which: Which { rule, object }, duration } => {
                    admin.alert_silence(rule, object.as_deref(), *duration).await?
                }
            })
        });
        let alerts = asked.await?;
        context.print(&alerts, || match self {
            Self::List => list(&alerts),
            Self::Acknowledge(which) => format!("Acknowledged {}.", which.words()),
            Self::Silence { which, duration: Duration::ZERO } => {
                format!("Ended the silence of {}.", which.words())
            }
            Self::Silence { which, duration } => {
                format!("Silenced {} for {}.", which.words(), elapsed(duration.as_millis() as u64))
            }
        })
    }
}

fn list(Alerts { alerts, silences, receivers }: &Alerts) -> String {
    let mut parts = vec![if alerts.is_empty() { "No alerts.".to_owned() } else { table(alerts) }];
    if !silences.is_empty() {
        let mut table = Table::new(["SILENCED", "OBJECT", "UNTIL", "BY"]);
        for silence in silences {
            table.row([&silence.rule, &silence.object, &moment(silence.until), &silence.by]);
        }
        parts.push(table.render());
    }
    if !receivers.is_empty() {
        let mut table = Table::new(["RECEIVER", ">SENT", ">DROPPED", "PROBLEM"]);
        for receiver in receivers {
            let problem = receiver.problem.as_deref().unwrap_or_default();
            table.row([&receiver.name, &receiver.sent, &receiver.dropped, &problem]);
        }
        parts.push(table.render());
    }
    parts.join("\n\n")
}

fn table(alerts: &[admin::Alert]) -> String {
    let mut table = Table::new(["SEVERITY", "RULE", "OBJECT", "SINCE", "STATE", "SUMMARY"]);
    for alert in alerts {
        let admin::Alert { rule, object, summary, remedy, .. } = alert;
        let (severity, since) = (word(alert.severity), moment(alert.since));
        table.row([&severity, rule, object, &since, &state(alert), summary]);
        if !remedy.is_empty() {
            table.row([&"", &"", &"", &"", &"", remedy]);
        }
    }
    table.render()
}

pub fn state(alert: &admin::Alert) -> String {
    match &alert.acknowledged_by {
        _ if alert.silenced_until.is_some() => "silenced".to_owned(),
        _ if alert.pending => "pending".to_owned(),
        Some(user) => format!("acknowledged by {user}"),
        None if alert.escalated => "escalated".to_owned(),
        None => "firing".to_owned(),
    }
}
