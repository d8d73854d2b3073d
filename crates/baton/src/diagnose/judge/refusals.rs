//! What clients were refused of late: rights, logins and malformed messages.

use std::collections::BTreeMap;

use baton_client::ReasonCode;
use baton_client::admin::{Object, Right};
use baton_model::access::ANONYMOUS;
use baton_model::admin::RecentRefusal;
use baton_model::wire::TEMPORARY_PATTERN;

use super::{Limits, MOST_LISTED};
use crate::diagnose::finding::{Finding, Kind, baton};
use crate::diagnose::observe::Observation;
use crate::output::{counted, elapsed};

/// Fewer may be someone's slip.
const MANY_LOGINS: u64 = 3;

type Group<'a> = Vec<&'a RecentRefusal>;

pub fn right_and_object((right, object): &(String, String)) -> Option<(Right, Object)> {
    let option = shell_words::split(object).ok()?.join("=");
    let on = match option.split_once('=') {
        Some(("--queue", name)) => Object::Queue(name.to_owned()),
        Some(("--topic", name)) => Object::Topic(name.to_owned()),
        _ => Object::Manager,
    };
    Some((right.parse().ok()?, on))
}

pub fn judge(seen: &Observation, limits: &Limits) -> Vec<Finding> {
    let mut grants = BTreeMap::<_, Group<'_>>::new();
    let mut logins = BTreeMap::<_, Group<'_>>::new();
    let mut malformed = BTreeMap::<_, Group<'_>>::new();
    for recent in seen.recent(limits) {
        if let Some(lacked) = &recent.lacked {
            grants.entry((recent.user.clone(), lacked.clone())).or_default().push(recent);
        } else if recent.is_login {
            logins.entry(&recent.user).or_default().push(recent);
        } else if recent.refusal.code == ReasonCode::FORMAT_ERROR {
            malformed.entry(&recent.user).or_default().push(recent);
        }
    }
    if logins.values().flatten().map(|it| it.count).sum::<u64>() < MANY_LOGINS {
        logins.clear();
    }
    let grants = grants.iter().filter_map(|(key, group)| grant(key, group, seen));
    let logins = logins.iter().map(|(user, group)| login(user, group, seen));
    let malformed = malformed.iter().map(|(user, group)| {
        let summary = format!("User {user} sends malformed messages, which are refused.");
        Finding::warning(Kind::MalformedMessage, user, summary)
            .because_of(evidence(group, seen))
            .remedy("Correct the program at that address. None of them was queued.")
            .to("find it, if it is still connected", baton("connection list", &[], &[]))
    });
    grants.chain(logins).chain(malformed).collect()
}

fn evidence(group: &Group<'_>, seen: &Observation) -> Vec<String> {
    let describe = |it: &&RecentRefusal| {
        let (times, ago) = (counted(it.count, "time"), elapsed(seen.now.at.saturating_sub(it.at)));
        let refusal = it.refusal.clone().with_remedy("");
        format!("{times}, last {ago} ago from {}: {refusal}", it.address)
    };
    group.iter().take(MOST_LISTED).map(describe).collect()
}

fn grant(
    key: &(String, (String, String)),
    group: &Group<'_>,
    seen: &Observation,
) -> Option<Finding> {
    let ((user, lacked), decision) = (key, seen.decisions.get(key));
    if decision.is_some_and(|it| it.allowed) {
        return None;
    }
    let (right, on) = right_and_object(lacked)?;
    let summary = format!("User {user} lacks the right `{right}` on {on}.");
    let finding = Finding::warning(Kind::MissingGrant, user, summary)
        .because_of(evidence(group, seen))
        .because_of(decision.map(|it| format!("It would still be refused: {}.", it.rule)));
    let see = |it: Finding| it.to("see the grants", baton("grant list", &[], &[]));
    Some(match decision.and_then(|it| it.command.clone()) {
        Some(_) if is_sweeping(user, right, &on) => see(finding.remedy(
            "The client chose what to ask for, and that grant would reach far. Give it only if \
             you know that it is meant.",
        )),
        Some(command) => finding.to("allow it, if it should be allowed", command),
        None => see(finding),
    })
}

/// Whether a client, by what it tried, would have an operator paste a grant of much more than one
/// application's destination.
fn is_sweeping(user: &str, right: Right, on: &Object) -> bool {
    let is_temporary = on.name() == TEMPORARY_PATTERN;
    let is_systems = on.name().starts_with('$') || on.name().starts_with("SYSTEM.");
    user == ANONYMOUS
        || right == Right::Administer
        || (!is_temporary && (on.is_pattern() || is_systems))
}

fn login(user: &str, group: &Group<'_>, seen: &Observation) -> Finding {
    let finding = Finding::warning(Kind::FailingLogins, user, format!("Logins as {user} fail."))
        .because_of(evidence(group, seen));
    let Some(users) = &seen.users else { return finding.remedy("The log has each cause.") };
    match users.iter().find(|it| it.name == user) {
        Some(known) if !known.enabled => finding.because("The user is disabled.").to(
            "enable it, unless it was disabled on purpose",
            baton("user alter", &[user, "enabled=true"], &[]),
        ),
        Some(_) if user == baton_model::access::ADMINISTRATOR => {
            finding.remedy("Its password is in admin.secret, in the data directory.")
        }
        Some(_) => finding
            .remedy("Correct the client's password. If you do not know the address, block it.")
            .to(
                "set a new one from standard input instead, which locks out all who have the old",
                baton("user alter", &[user], &[("password-from", "-")]),
            ),
        None => finding
            .because("No built-in user has that name.")
            .remedy("Correct the client's user, or see the log for what LDAP or the like answered.")
            .to("see the users", baton("user list", &[], &[])),
    }
}
