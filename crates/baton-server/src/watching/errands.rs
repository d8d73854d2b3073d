//! The admin commands that an engine permits and audits, and this process carries out.

use std::sync::{Arc, Weak};

use baton_alerts::Watch;
use baton_engine::Errand;
use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::{ReasonCode, Refusal};
use tokio::sync::mpsc;

use crate::LogLevel;
use crate::hub::Hub;
use crate::log_config::parse_level;

/// Where an engine leaves its errands. They are begun in order.
#[derive(Clone)]
pub struct ErrandDesk {
    queue: mpsc::UnboundedSender<(Weak<Hub>, Errand)>,
    hub: Weak<Hub>,
}

impl ErrandDesk {
    pub(super) fn open(alerts: Arc<Watch>, level: LogLevel) -> Self {
        let (queue, mut errands) = mpsc::unbounded_channel::<(Weak<Hub>, Errand)>();
        tokio::spawn(async move {
            while let Some((hub, errand)) = errands.recv().await {
                let (alerts, level) = (alerts.clone(), level.clone());
                let uses_disk = matches!(errand.request, AdminRequest::AlertSilence { .. });
                // A look at the figures, or keeping a silence, may wait for the disk.
                let run = tokio::task::spawn_blocking(move || {
                    let outcome = match &errand.request {
                        AdminRequest::LogLevel { level: wanted } => {
                            log_level(&level, wanted.as_deref(), &errand.user)
                        }
                        request => alerts.answer(request, &errand.user),
                    };
                    if let Some(hub) = hub.upgrade() {
                        hub.with_engine(|engine, _| engine.finish_errand(errand, outcome));
                    }
                });
                // A stalled disk must not hide the alert that tells of it.
                if !uses_disk {
                    let _ = run.await;
                }
            }
        });
        Self { queue, hub: Weak::new() }
    }

    /// One whose answers go to this hub's engine.
    pub fn serving(&self, hub: &Arc<Hub>) -> Self {
        Self { queue: self.queue.clone(), hub: Arc::downgrade(hub) }
    }

    pub fn give(&self, errand: Errand) {
        // If nobody listens, the process is ending.
        let _ = self.queue.send((self.hub.clone(), errand));
    }
}

fn log_level(level: &LogLevel, wanted: Option<&str>, user: &str) -> Result<AdminReply, Refusal> {
    let name = |level: tracing::Level| level.as_str().to_ascii_lowercase();
    if let Some(text) = wanted {
        let wanted = parse_level(text.trim()).map_err(|why| {
            Refusal::new(ReasonCode::OPTIONS_ERROR, "level", format!("{why}, not `{text:.64}`"))
                .with_remedy("Name one of those.")
        })?;
        // Under the more talkative of the two, so that the log explains its own silence.
        level.set(wanted.max(level.get()));
        tracing::warn!(name: "BTN0006", "{user} set the log's level to {}", name(wanted));
        level.set(wanted);
    }
    Ok(AdminReply::LogLevel(name(level.get())))
}
