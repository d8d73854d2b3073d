//! Admin commands for watching a queue manager: figures, alerts, traces and its log.

use baton_model::admin::{Alerts, Figures, TraceStep};

use super::*;

#[doc(hidden)]
impl Admin {
    /// Everything that is measured, as far as the user may view it. With `latency`, each queue
    /// has its own histogram.
    pub async fn figures(&self, latency: bool) -> Result<Figures> {
        ask!(self, AdminRequest::Figures { latency }, AdminReply::Figures(it) => *it)
    }

    /// The alerts that hold, worst first, with the silences and the receivers.
    pub async fn alert_list(&self) -> Result<Alerts> {
        ask!(self, AdminRequest::AlertList, AdminReply::Alerts(all) => all)
    }

    /// Stops the escalation of a rule's alerts: for one object, or for all.
    pub async fn alert_acknowledge(&self, rule: &str, object: Option<&str>) -> Result<Alerts> {
        let (rule, object) = (rule.to_owned(), object.map(str::to_owned));
        ask!(self, AdminRequest::AlertAcknowledge { rule, object }, AdminReply::Alerts(all) => all)
    }

    /// Sends no notice of the alerts that match for so long. Zero ends a silence.
    pub async fn alert_silence(
        &self,
        rule: &str,
        object: Option<&str>,
        duration: Duration,
    ) -> Result<Alerts> {
        let (rule, object) = (rule.to_owned(), object.map(str::to_owned));
        let duration_ms = duration.as_millis().try_into().unwrap_or(u64::MAX);
        let request = AdminRequest::AlertSilence { rule, object, duration_ms };
        ask!(self, request, AdminReply::Alerts(all) => all)
    }

    /// What is remembered of a traced message, oldest first, by its id as JMS writes it.
    pub async fn trace(&self, message_id: &str) -> Result<Vec<TraceStep>> {
        let request = AdminRequest::Trace { message_id: message_id.to_owned() };
        ask!(self, request, AdminReply::Trace(steps) => steps)
    }

    /// The level of the connected instance's log, after setting it if one is given.
    pub async fn log_level(&self, level: Option<&str>) -> Result<String> {
        let request = AdminRequest::LogLevel { level: level.map(str::to_owned) };
        ask!(self, request, AdminReply::LogLevel(level) => level)
    }
}
