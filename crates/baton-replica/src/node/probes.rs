//! Exchanging reports with every other node, several times a second.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use baton_model::replica::NodeNumber;
use openraft::AsyncRuntime;

use super::{Node, Signal};
use crate::line::Line;
use crate::message::{Answer, Report, Request};
use crate::{Host, PATIENCE};

const INTERVAL: Duration = Duration::from_millis(100);

/// By node: its address, and what ends its task.
#[derive(Default)]
pub struct Probes(BTreeMap<NodeNumber, (String, Signal)>);

impl<H: Host> Node<H> {
    /// Where the other nodes are. The roster knows better than the command line.
    pub fn addresses(&self) -> BTreeMap<NodeNumber, String> {
        let mut addresses = self.settings.seeds.clone();
        addresses.extend(self.roster().members.into_iter().map(|(id, it)| (id.node(), it.address)));
        addresses.remove(&self.settings.node);
        addresses
    }

    pub(super) fn update_probes(self: &Arc<Self>, Probes(running): &mut Probes) {
        let addresses = self.addresses();
        let outdated =
            running.extract_if(.., |node, (address, _)| addresses.get(node) != Some(address));
        outdated.for_each(|(_, (_, end))| end.raise());
        for (node, address) in addresses {
            running.entry(node).or_insert_with(|| {
                let (end, probe) =
                    (Signal::default(), self.clone().keep_probing(node, address.clone()));
                let ended = end.clone();
                self.spawn(async move { ended.unless(probe).await.unwrap_or_default() });
                (address, end)
            });
        }
    }

    async fn keep_probing(self: Arc<Self>, node: NodeNumber, address: String) {
        let mut line = Line::new(self.host.clone(), address.clone());
        loop {
            let report = self.probe(node, &mut line).await;
            let is_exposed =
                self.settings.keys.is_some() && report.as_ref().is_ok_and(|it| !it.is_encrypted);
            let outcome = report.map(drop);
            let before = self.survey.lock().attempts.insert(node, outcome.clone());
            match (before, outcome) {
                (None | Some(Err(_)), Ok(())) => {
                    tracing::info!(name: "BTN0507", "in touch with node {node} at {address}");
                    if is_exposed {
                        tracing::warn!(
                            name: "BTN0509",
                            "node {node} has no key file, so its copy is not encrypted"
                        );
                    }
                }
                (before, Err(cause)) if before != Some(Err(cause.clone())) => {
                    tracing::warn!(
                        name: "BTN0508",
                        "cannot reach node {node} at {address}: {cause}"
                    );
                }
                _ => {}
            }
            H::Runtime::sleep(INTERVAL).await;
        }
    }

    pub async fn probe(&self, node: NodeNumber, line: &mut Line<H>) -> Result<Report, String> {
        let call = line.call(Request::Report(Box::new(self.report())), Vec::new());
        match H::Runtime::timeout(PATIENCE, call).await {
            Ok(Ok(Answer::Report(report))) if report.id.node() == node => {
                self.survey.lock().hear((*report).clone(), self.now());
                Ok(*report)
            }
            Ok(Ok(Answer::Report(report))) => {
                Err(format!("node {} answers there", report.id.node()))
            }
            Ok(Ok(_)) => Err("its answer is no report".to_owned()),
            Ok(Err(cause)) => Err(cause),
            Err(_) => {
                line.hang_up();
                Err("it does not answer".to_owned())
            }
        }
    }
}
