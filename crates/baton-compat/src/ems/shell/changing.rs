//! The commands that change something, and what they say when they have.

use baton_model::QueueName;
use baton_model::access::Principal;
use baton_model::address::Kind;
use baton_model::admin::{AdminReply, AdminRequest, EntryKind};
use baton_model::attribute::INHERIT;
use baton_model::gateway::Family;
use baton_model::wire::{DEAD_LETTER_QUEUE, TEMPORARY_PATTERN};

use super::Dialogue;
use crate::ems::command::Command;
use crate::ems::define::{
    Answer, Definer, Destination, found, invalid, is_monitor, not_found, settings,
};
use crate::ems::definition::{Definition, Noun, Object};
use crate::ems::show::{find_durable, matches, subscriptions};
use crate::{Verdict, ask};

pub fn carry_out(
    definer: &mut Definer<'_>,
    command: &Command,
    dialogue: &mut dyn Dialogue,
) -> Answer<String> {
    use Command::*;
    let destroys = matches!(command, Delete(_) | DeleteBridge(_) | DeleteAll(..) | Shutdown)
        || matches!(command, Purge(_) | PurgeAll(..));
    if destroys && !dialogue.confirm() {
        return Ok("Nothing was done".to_owned());
    }
    let has_been =
        |noun: Noun, name: &str, what| format!("{} '{name}' has been {what}", noun.title());
    Ok(match command {
        Define(definition) => {
            match (definer.define(definition).map(|()| definition)?, definition.subject()) {
                (_, Some((noun, name))) => has_been(noun, &name, "created"),
                (Definition::Members { group, .. }, _) => members_added(definer, group),
                (Definition::Acl(acl), _) => granted(definer, &acl.to),
                _ => String::new(),
            }
        }
        Edit(edit, object) => {
            definer.edit(*edit, object)?;
            has_been(object.noun, &object.name, "updated")
        }
        Revoke(acl) => {
            definer.revoke(acl)?;
            format!("Permissions of {} have been updated", acl.to)
        }
        RemoveMembers { group, users } => {
            let attributes = settings([("remove", &users.join(","))]);
            definer.send(AdminRequest::GroupAlter { name: group.clone(), attributes })?;
            has_been(Noun::Group, group, "updated")
        }
        SetPassword { user, password } => {
            let password = password.clone().or_else(|| dialogue.ask("New password: ", true));
            let missing = || invalid("The password is missing; to remove one, give \"\"");
            definer.set_password(user, &password.ok_or_else(missing)?)?;
            format!("Password of user '{user}' has been modified")
        }
        SetServer(parameters) => {
            parameters.iter().try_for_each(|parameter| definer.set_server(parameter))?;
            "Server parameters have been changed".to_owned()
        }
        Delete(object) => {
            delete(definer, object).map(|()| has_been(object.noun, &object.name, "deleted"))?
        }
        DeleteBridge(bridge) => {
            let ((kind, name), (source, target)) = (&bridge.source, bridge.ends());
            let said = has_been(Noun::Bridge, &format!("{source} to {target}"), "deleted");
            if !is_monitor(*kind, name) {
                definer.send(AdminRequest::BridgeDelete { source, target })?;
            } else if !definer.forget_on_monitor(Some(name), &format!("bridge {target}"))? {
                return Err(not_found(Noun::Bridge, &target));
            }
            said
        }
        DeleteAll(noun, pattern) => {
            let count = delete_all(definer, *noun, pattern.as_deref())?;
            format!("{count} {} have been deleted", noun.plural())
        }
        Purge(Object { noun: Noun::Queue, name, .. }) if QueueName::is_pattern(name) => {
            let cause = "A wildcard entry holds no messages; use purge all queues PATTERN";
            return Err(invalid(cause));
        }
        Purge(object) => {
            purge(definer, object).map(|()| has_been(object.noun, &object.name, "purged"))?
        }
        PurgeAll(noun, pattern) => {
            let all = destinations(definer, *noun, pattern.as_deref())?;
            all.iter().try_for_each(|it| purge(definer, &object(*noun, &it.name)))?;
            format!("{} {} have been purged", all.len(), noun.plural())
        }
        Route { name, runs } => {
            let (family, said) = (
                Family::Route,
                has_been(Noun::Route, name, if *runs { "resumed" } else { "suspended" }),
            );
            definer.send(match (name.clone(), runs) {
                (name, true) => AdminRequest::GatewayStart { family, name },
                (name, false) => AdminRequest::GatewayStop { family, name },
            })?;
            said
        }
        Transaction { xid, commits } => {
            let xid = xid
                .parse()
                .map_err(|_| invalid("Invalid XID; write it as `show transactions` does"))?;
            definer.send(match commits {
                true => AdminRequest::TransactionCommit { xid },
                false => AdminRequest::TransactionRollback { xid },
            })?;
            format!("Transaction has been {}", if *commits { "committed" } else { "rolled back" })
        }
        Shutdown => {
            definer.send(AdminRequest::Stop { immediate: false, timeout_ms: None })?;
            "Server is shutting down".to_owned()
        }
        Commit => "Configuration has been saved".to_owned(),
        Needless(why) => {
            definer.note(Verdict::Differs, "", format!("the command does nothing: {why}"));
            String::new()
        }
        Unsupported(why) => return Err(invalid(*why)),
        Show { .. } | WhoAmI | Connect(_) | Disconnect | Echo(_) | Time(_) | Help(_) | Exit => {
            unreachable!("the shell answers it")
        }
    })
}

/// A note is printed only once, so each answer must tell what was withheld.
fn members_added(definer: &Definer<'_>, group: &str) -> String {
    match definer.noted(Verdict::FailsClosed).join(", ") {
        none if none.is_empty() => format!("Group '{group}' has been updated"),
        users => format!("Not added to group '{group}': {users}"),
    }
}

/// Likewise.
fn granted(definer: &Definer<'_>, to: &Principal) -> String {
    match [Verdict::Works, Verdict::FailsClosed].map(|it| definer.noted(it).is_empty()) {
        [true, _] => format!("No permission has been granted to {to}"),
        [_, true] => format!("Permissions of {to} have been updated"),
        _ => format!("Only some of the permissions have been granted to {to}"),
    }
}

fn object(noun: Noun, name: &str) -> Object {
    Object { noun, name: name.to_owned(), properties: Vec::new() }
}

/// Those that match, but for the queue manager's own.
fn destinations(
    definer: &mut Definer<'_>,
    noun: Noun,
    pattern: Option<&str>,
) -> Answer<Vec<Destination>> {
    let mut all = Destination::all(definer.manager, noun.kind().unwrap_or(Kind::Queue))?;
    all.retain(|it| {
        let is_system = it.name == DEAD_LETTER_QUEUE
            || (it.name.starts_with('$') && it.name != TEMPORARY_PATTERN);
        !is_system && matches(pattern, &it.name)
    });
    Ok(all)
}

fn delete(definer: &mut Definer<'_>, object: &Object) -> Answer {
    let (noun, name) = (object.noun, object.name.clone());
    match noun {
        Noun::Queue => delete_destination(definer, Kind::Queue, &name),
        Noun::Topic if is_monitor(Kind::Topic, &name) => {
            let deleted = found(definer.manager.delete_entry(EntryKind::TopicExtras, &name))?;
            deleted.ok_or_else(|| not_found(noun, &name))
        }
        Noun::Topic => delete_destination(definer, Kind::Topic, &name),
        Noun::Durable => match found(find_durable(definer.manager, &name, object.get("clientid")))?
        {
            Some(it) => {
                let name = it.name.unwrap_or_default();
                definer.send(AdminRequest::SubscriptionDelete { name, client_id: it.client_id })
            }
            None if definer.forget_on_monitor(None, &format!("durable {name}"))? => Ok(()),
            None => Err(not_found(noun, &name)),
        },
        // A factory's name is a JNDI name too.
        Noun::JndiName if definer.manager.entry(EntryKind::Factory, &name)?.is_none() => {
            definer.manager.delete_entry(EntryKind::JndiName, &name)
        }
        Noun::Factory | Noun::JndiName => {
            definer.manager.delete_entry(EntryKind::Factory, &name)?;
            definer.delete_jndi_names(Noun::Factory, &name)
        }
        Noun::User => definer.send(AdminRequest::UserDelete { name }),
        Noun::Group => definer.send(AdminRequest::GroupDelete { name }),
        Noun::Store => definer.send(AdminRequest::StoreDelete { name }),
        Noun::Connection => {
            let id =
                name.parse().map_err(|_| invalid(format!("Invalid connection ID '{name:.64}'")))?;
            definer.send(AdminRequest::ConnectionStop { id })
        }
        _ => definer.send(AdminRequest::GatewayDelete {
            family: noun.family().0,
            name,
            purge: false,
        }),
    }
}

fn delete_destination(definer: &mut Definer<'_>, kind: Kind, name: &str) -> Answer {
    let old = Destination::named(definer.manager, kind, name)?;
    let name = old.name.as_str();
    let heirs =
        definer.prefetch_heirs((kind, name), Some(&old), &settings([("prefetch", INHERIT)]))?;
    definer.send(match kind {
        Kind::Queue => {
            AdminRequest::QueueDelete { name: name.to_owned(), purge: true, force: true }
        }
        Kind::Topic => AdminRequest::TopicDelete { name: name.to_owned() },
    })?;
    definer.pass_on_prefetch(kind, heirs)?;
    definer.delete_jndi_names(kind.into(), name)
}

/// Gives their number.
fn delete_all(definer: &mut Definer<'_>, noun: Noun, pattern: Option<&str>) -> Answer<usize> {
    let names: Vec<String> = match noun {
        Noun::User => ask!(definer.manager, AdminRequest::UserList,
            AdminReply::Users(all) => all.into_iter().map(|it| it.name).collect())?,
        Noun::Group => ask!(definer.manager, AdminRequest::GroupList,
            AdminReply::Groups(all) => all.into_iter().map(|it| it.name).filter(|it| it != "$admin").collect())?,
        Noun::Durable => {
            let mut all = subscriptions(definer.manager)?;
            all.retain(|it| it.durable && matches(pattern, &it.topic));
            for it in &all {
                let (name, client_id) = (it.name.clone().unwrap_or_default(), it.client_id.clone());
                definer.send(AdminRequest::SubscriptionDelete { name, client_id })?;
            }
            return Ok(all.len());
        }
        _ => {
            let all = destinations(definer, noun, pattern)?.into_iter();
            all.filter(|it| it.is_static || noun == Noun::Queue).map(|it| it.name).collect()
        }
    };
    for name in &names {
        // A dynamic queue may go by itself meanwhile.
        found(delete(definer, &object(noun, name)))?;
    }
    Ok(names.len())
}

fn purge(definer: &mut Definer<'_>, object: &Object) -> Answer {
    let Object { noun, name, .. } = object;
    let queues = match noun {
        Noun::Durable => vec![find_durable(definer.manager, name, object.get("clientid"))?.queue],
        Noun::Topic => {
            let topic = Destination::named(definer.manager, Kind::Topic, name)?;
            let all = subscriptions(definer.manager)?.into_iter();
            all.filter(|it| it.topic == topic.name).map(|it| it.queue).collect()
        }
        _ => vec![Destination::named(definer.manager, Kind::Queue, name)?.name],
    };
    queues.into_iter().try_for_each(|name| definer.send(AdminRequest::QueuePurge { name }))
}
