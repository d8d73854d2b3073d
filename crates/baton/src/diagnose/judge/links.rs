//! Connections that fail: our own, and those of channels, routes and transports.

use baton_client::{ReasonCode, Refusal};
use baton_model::admin::{Figures, GatewayFigures, QueueFigures, QueuePurpose};
use baton_model::gateway::{GatewayState, GatewayType};

use super::Limits;
use crate::diagnose::finding::{Finding, Kind, baton};
use crate::diagnose::observe::Observation;
use crate::output::{counted, elapsed};

const CHECK_THE_WAY: &str = "Check the host's name, the route to it, and any firewall or proxy. \
    A process that is frozen looks the same, so run `baton status` on its own host too.";

/// A host that refuses a call was reached, and says that nothing listens. Silence, a missing route
/// and a call that is cut off tell of the way there instead.
fn kind_of(Refusal { code, cause, .. }: &Refusal) -> Option<Kind> {
    match *code {
        ReasonCode::HOST_NOT_AVAILABLE if cause.contains("refused") => Some(Kind::ManagerDown),
        ReasonCode::Q_MGR_QUIESCING | ReasonCode::Q_MGR_STOPPING | ReasonCode::STANDBY_Q_MGR => {
            Some(Kind::ManagerDown)
        }
        ReasonCode::HOST_NOT_AVAILABLE
        | ReasonCode::Q_MGR_NOT_AVAILABLE
        | ReasonCode::CONNECTION_BROKEN => Some(Kind::NetworkBreak),
        _ => None,
    }
}

fn stated(refusal: &Refusal) -> Refusal {
    refusal.clone().with_remedy("")
}

/// Why we could not reach an address, which is the refusal's object.
pub fn unreached(refusal: &Refusal) -> Finding {
    let address = &refusal.object;
    let finding = match kind_of(refusal) {
        Some(kind @ Kind::ManagerDown) => {
            let summary =
                format!("The host of {address} answers, but no queue manager serves there.");
            Finding::critical(kind, address, summary)
                .remedy("Start it on that host. The end of its log says why it stopped.")
        }
        Some(kind) => Finding::critical(kind, address, format!("The way to {address} is broken."))
            .remedy(CHECK_THE_WAY),
        None => {
            let summary = format!("This command cannot log in at {address}.");
            Finding::critical(Kind::ConnectionRefused, address, summary).remedy(&refusal.remedy)
        }
    };
    finding.because(stated(refusal))
}

pub fn hung(address: &str, cause: &str) -> Finding {
    Finding::critical(Kind::ManagerDown, address, format!("The queue manager at {address} hangs."))
        .because(format_args!("It was reached, and then: {cause}."))
        .remedy(
            "See whether its process is suspended, or short of processor time or memory. Its \
             number is in the file `lock` of its data directory. Killing it loses nothing \
             persistent that was confirmed.",
        )
}

pub fn judge(seen: &Observation, limits: &Limits) -> Vec<Finding> {
    let now = &seen.now;
    let stopped = now.channels.iter().filter(|it| it.stopped).map(|channel| {
        let name = &channel.name;
        Finding::warning(Kind::FailedChannel, name, format!("Channel {name} refuses its clients."))
            .because("An operator has stopped it.")
            .to("start it", baton("channel start", &[name], &[]))
    });
    let failed =
        now.gateways.iter().filter_map(|it| gateway(it, now).or_else(|| idle(it, seen, limits)));
    let unserved = now.queues.iter().filter_map(|it| unserved(it, now, limits));
    failed.chain(unserved).chain(stopped).collect()
}

/// An end that is dialled has no problem to tell of when its partner is lost, only a backlog.
fn idle(gateway: &GatewayFigures, seen: &Observation, limits: &Limits) -> Option<Finding> {
    let GatewayFigures { family, status } = gateway;
    let (name, age) = (&status.name, seen.now.at.saturating_sub(status.since));
    let waits =
        |it: &GatewayFigures| it.status.state == GatewayState::Inactive && it.status.backlog > 0;
    let before =
        seen.before.gateways.iter().find(|it| (&it.family, &it.status.name) == (family, name));
    (waits(gateway) && before.is_some_and(waits) && age >= limits.patience_ms).then(|| {
        let summary = format!("Messages wait for {family} {name}, which is not connected.");
        let backlog = counted(status.backlog, "message");
        Finding::warning(Kind::FailedChannel, name, summary)
            .because(format_args!(
                "It has been inactive for {}, with a backlog of {backlog}.",
                elapsed(age)
            ))
            .remedy("If the far end dials, run `baton diagnose` there.")
            .to("see more", baton(&format!("{family} status"), &[name], &[]))
    })
}

/// A user's transmission queue that no channel names.
fn unserved(queue: &QueueFigures, now: &Figures, limits: &Limits) -> Option<Finding> {
    let name = &queue.name;
    if queue.purpose != QueuePurpose::Transmission || name.starts_with('$') || queue.consumers > 0 {
        return None;
    }
    let age = queue.oldest_ms.filter(|age| *age >= limits.patience_ms)?;
    let sends = |it: &GatewayFigures| it.status.attributes.get("xmit_queue") == Some(name);
    (!now.gateways.iter().any(sends)).then(|| {
        let summary = format!("No channel sends the messages of transmission queue {name}.");
        let held = counted(queue.depth, "message");
        Finding::warning(Kind::FailedChannel, name, summary)
            .because(format_args!("It holds {held}, and the oldest has waited {}.", elapsed(age)))
            .remedy("Create a sender channel for it, or correct the xmit_queue of the one that was meant.")
            .to("see the channels", baton("channel list", &[], &[]))
    })
}

fn gateway(GatewayFigures { family, status }: &GatewayFigures, now: &Figures) -> Option<Finding> {
    let (name, is_stopped) = (&status.name, status.state == GatewayState::Stopped);
    let command = |verb: &str| baton(&format!("{family} {verb}"), &[name], &[]);
    let state = format!(
        "It has been {} for {}, with a backlog of {}.",
        status.state,
        elapsed(now.at.saturating_sub(status.since)),
        counted(status.backlog, "message")
    );
    let Some(problem) = &status.problem else {
        let summary = format!("An operator has stopped {family} {name}.");
        let finding = Finding::warning(Kind::FailedChannel, name, summary).because(state);
        return is_stopped.then(|| finding.to("start it", command("start")));
    };
    let is_running = status.state == GatewayState::Running;
    let url = status.attributes.get("url").filter(|url| !url.is_empty());
    let finding = match kind_of(problem).filter(|_| !is_running).zip(url) {
        Some((kind @ Kind::ManagerDown, url)) => {
            let summary = format!("The far end of {family} {name} is down.");
            Finding::critical(kind, name, summary)
                .because(format_args!("The host of {url} answers, but nothing serves there."))
                .remedy("Start it there, or correct the url.")
        }
        Some((kind, url)) => {
            let summary = format!("The way from {family} {name} to {url} is broken.");
            Finding::critical(kind, name, summary).remedy(CHECK_THE_WAY)
        }
        None => {
            let what = if is_running { "is held up" } else { "has failed" };
            Finding::critical(Kind::FailedChannel, name, format!("The {family} {name} {what}."))
                .remedy(&problem.remedy)
        }
    };
    let mut finding = (finding.because(stated(problem)).because(state))
        .critical_if(is_stopped || status.backlog > 0);
    if let (ReasonCode::UNKNOWN_CHANNEL_NAME, Some(url)) = (problem.code, url) {
        let create = match status.kind {
            GatewayType::Route => baton("route create", &[&now.status.name], &[("url", url)]),
            _ => baton("channel create", &[name, "type=receiver"], &[("url", url)]),
        };
        finding = finding.apart_to("create its far end", create);
    }
    Some(match is_running || (url.is_none() && !is_stopped) {
        true => finding.to("see more", command("status")),
        false => finding.to("try again at once, when that is mended", command("start")),
    })
}
