//! Disks, stores, certificates and replicas.

use baton_client::admin::RunState;
use baton_model::admin::{CertificateFigures, Histogram, StoreFigures, StoreState};
use baton_model::replica::{Duty, GroupStatus, MemberState, MemberStatus};

use super::Limits;
use crate::diagnose::finding::{Finding, Kind, baton};
use crate::diagnose::observe::Observation;
use crate::output::{counted, elapsed, moment, size};

/// Ten times what a spinning disk takes.
const SLOW_SYNC_US: u64 = 100_000;
const STALLED_MS: u64 = 2000;
/// Fewer since the start may all be the start's own.
const ENOUGH_SYNCS: u64 = 5;
const DAY_MS: u64 = 86_400_000;

pub fn judge(seen: &Observation, limits: &Limits) -> Vec<Finding> {
    let (now, name) = (&seen.now, &seen.now.status.name);
    let mut findings = Vec::new();
    if now.status.state == RunState::Quiescing {
        let finding =
            Finding::warning(Kind::ManagerDown, name, format!("{name} is stopping.")).because(
                format_args!("It waits for {} of work.", counted(now.status.units_of_work, "unit")),
            );
        findings.push(finding.to("back them out", baton("stop", &[], &[("immediate", "")])));
    }
    let mut journals = Vec::new();
    for store in &now.stores {
        findings.extend(state(store, seen));
        // Stores that share a journal have the same syncs, and are one finding.
        if !journals.contains(&&store.syncs) {
            let finding = slow_disk(store, seen);
            journals.extend(finding.as_ref().map(|_| &store.syncs));
            findings.extend(finding);
        }
    }
    let certificates = now.host.iter().flat_map(|host| &host.certificates);
    findings.extend(certificates.filter_map(|it| certificate(it, now.at)));
    findings.extend(now.group.iter().flat_map(|group| replicas(group, name, limits)));
    findings
}

fn state(store: &StoreFigures, seen: &Observation) -> Option<Finding> {
    let name = &store.name;
    let finding = match store.state {
        StoreState::Ready => return None,
        StoreState::Full => {
            let free = seen.now.host.as_ref().and_then(|host| host.disk_free_bytes);
            Finding::critical(Kind::FullDisk, name, format!("Store {name} has no room for puts."))
                .because(format_args!("It takes {}.", size(store.disk_bytes)))
                .because_of(free.map(|it| format!("The data directory has {} free.", size(it))))
                .remedy("Free some space, or consume messages. Puts resume by themselves.")
                .to("find the deepest queues", baton("top", &[], &[("sort", "depth")]))
        }
        _ => {
            Finding::critical(Kind::UnavailableStore, name, format!("Store {name} is unavailable."))
                .because_of(&store.trouble)
                .remedy("Bring its disk or database back. The work that waits then goes on.")
                .to("see where it is", baton("store show", &[name], &[]))
        }
    };
    Some(finding)
}

fn slow_disk(store: &StoreFigures, seen: &Observation) -> Option<Finding> {
    let earlier = seen.before.stores.iter().find(|it| it.name == store.name)?;
    let lately = store.syncs.since(&earlier.syncs);
    let is_slow = |syncs: &Histogram| syncs.percentile_us(50).is_some_and(|it| it > SLOW_SYNC_US);
    let took = |syncs: &Histogram, when: &str| {
        let (count, mean) = (syncs.count(), elapsed(syncs.sum_us / syncs.count() / 1000));
        format!("{} {when} took {mean} on average.", counted(count, "sync"))
    };
    // One slow sync on a disk that is otherwise idle or quick means nothing.
    let is_busy = lately.sum_us / 1000 + store.writing_ms >= seen.interval_ms() / 2;
    let evidence = if store.writing_ms >= STALLED_MS {
        format!("One write has taken {} so far.", elapsed(store.writing_ms))
    } else if is_slow(&lately) && is_busy {
        took(&lately, &format!("in the last {}", elapsed(seen.interval_ms())))
    } else if (lately.count() == 0 || is_slow(&lately))
        && store.syncs.count() >= ENOUGH_SYNCS
        && is_slow(&store.syncs)
    {
        took(&store.syncs, "since the start")
    } else {
        return None;
    };
    let summary =
        format!("The disk of store {} is slow, and every commit waits for it.", store.name);
    let finding = Finding::warning(Kind::SlowDisk, &store.name, summary)
        .critical_if(store.writing_ms >= STALLED_MS)
        .because(evidence)
        .remedy(
            "Find what else uses that disk (`iostat -x 1`), or move the store to a faster one.",
        );
    Some(finding.to("see where it is", baton("store show", &[&store.name], &[])))
}

fn certificate(certificate: &CertificateFigures, now: u64) -> Option<Finding> {
    let CertificateFigures { subject, expires_at } = certificate;
    let left = expires_at.saturating_sub(now);
    let summary = match left {
        0 => format!("The certificate {subject} has expired."),
        _ => format!("The certificate {subject} expires in {}.", elapsed(left)),
    };
    let finding = Finding::warning(Kind::ExpiringCertificate, subject, summary)
        .critical_if(left < 7 * DAY_MS)
        .because(format_args!("It is valid until {}.", moment(*expires_at)))
        .remedy(
            "Put a new one in place of its files, which needs no restart. With Baton's own CA, \
             `baton cert issue server --host HOST --out renewed` makes one.",
        );
    (left < 30 * DAY_MS).then_some(finding)
}

fn replicas(group: &GroupStatus, name: &str, limits: &Limits) -> Vec<Finding> {
    let see = |it: Finding| it.to("see every member", baton("replica status", &[], &[]));
    let mut findings = Vec::new();
    if group.active.is_none() {
        let finding =
            Finding::critical(Kind::ManagerDown, name, format!("No node of {name} is active."))
                .because(format_args!("Node {} knows of none, in term {}.", group.node, group.term))
                .because_of(&group.trouble)
                .remedy("Start a majority of the voters, and let them reach each other.");
        findings.push(see(finding));
    } else if let Some(trouble) = &group.trouble {
        let node = format!("node {}", group.node);
        let summary = format!("Node {} is in trouble.", group.node);
        findings.push(see(Finding::warning(Kind::UnwellReplica, node, summary).because(trouble)));
    }
    // A standby hears only from the active node, so it cannot speak for the others.
    let is_known = |it: &&MemberStatus| {
        it.node == group.node || group.active.is_none_or(|active| active == group.node)
    };
    let unwell = group.members.iter().filter(is_known).filter_map(|it| member(it, limits));
    findings.extend(unwell.map(see));
    findings
}

fn member(member: &MemberStatus, limits: &Limits) -> Option<Finding> {
    let MemberStatus { node, address, lag, silent_ms, .. } = member;
    let (what, remedy) = match member.state {
        MemberState::Unreachable => ("cannot be reached", "Start it, or mend the way to it."),
        MemberState::Damaged => ("is damaged", "It repairs itself from the others; see its log."),
        MemberState::Superseded => {
            ("was superseded by a promotion", "Run `baton replica rejoin` with its --url.")
        }
        MemberState::Joining => ("has no whole copy yet", "Wait, if its lag is falling."),
        _ if lag.is_some_and(|lag| lag.ms >= limits.patience_ms) => {
            ("lags behind", "Check its disk, and the way to it.")
        }
        _ => return None,
    };
    let duty = if member.duty == Duty::Voter { "voter" } else { "recovery replica" };
    let lacks = |lag: &baton_model::replica::Lag| {
        format!("It lacks {}, and is {} behind.", counted(lag.messages, "message"), elapsed(lag.ms))
    };
    let finding = Finding::warning(
        Kind::UnwellReplica,
        format!("node {node}"),
        format!("Node {node} {what}."),
    )
    .because(format_args!("It is a {duty}, at {address}."))
    .because_of(silent_ms.map(|ms| format!("It was last heard from {} ago.", elapsed(ms))))
    .because_of(lag.as_ref().map(lacks));
    Some(finding.remedy(remedy))
}
