//! Users, groups and permissions.

use baton_model::access::{
    ADMINISTRATOR, EVERYONE, Grant, GroupMembers, Object, Principal, UserStatus,
};
use baton_model::admin::{AdminReply, AdminRequest};

use super::layout::table;
use crate::ems::define::{Answer, invalid, not_found, permissions_of};
use crate::ems::definition::Noun;
use crate::{Manager, ask};

fn all_groups(manager: &mut dyn Manager) -> Answer<Vec<GroupMembers>> {
    ask!(manager, AdminRequest::GroupList, AdminReply::Groups(all) => all)
}

/// Those rows that begin with `name`, if one is given.
fn only(noun: Noun, name: Option<&str>, mut rows: Vec<Vec<String>>) -> Answer<Vec<Vec<String>>> {
    rows.retain(|row| name.is_none_or(|name| row[0] == name));
    match name.filter(|_| rows.is_empty()) {
        Some(name) => Err(not_found(noun, name)),
        None => Ok(rows),
    }
}

pub fn users(manager: &mut dyn Manager, name: Option<&str>) -> Answer<String> {
    let all = ask!(manager, AdminRequest::UserList, AdminReply::Users(all) => all)?;
    let row = |it: UserStatus| {
        let has_login = it.enabled && (it.has_password || it.subject.is_some());
        vec![it.name, if has_login { "yes" } else { "no" }.to_owned(), it.description]
    };
    let administrator = [ADMINISTRATOR, "yes", "Administrator"].map(str::to_owned).to_vec();
    let rows = [administrator].into_iter().chain(all.into_iter().map(row)).collect();
    Ok(table(" ", &["User Name", "Login", "Description"], only(Noun::User, name, rows)?))
}

pub fn groups(manager: &mut dyn Manager, name: Option<&str>) -> Answer<String> {
    let rows = all_groups(manager)?.into_iter().map(|it| vec![it.name, it.description]).collect();
    Ok(table(" ", &["Group Name", "Description"], only(Noun::Group, name, rows)?))
}

pub fn members(manager: &mut dyn Manager, group: &str) -> Answer<String> {
    let request = AdminRequest::GroupShow { name: group.to_owned() };
    let members = ask!(manager, request, AdminReply::Members(it) => it.members)?;
    Ok(table(" ", &["User Name"], members.into_iter().map(|name| vec![name]).collect()))
}

fn groups_of(manager: &mut dyn Manager, user: &str) -> Answer<Vec<String>> {
    let all = all_groups(manager)?.into_iter();
    Ok(all.filter(|it| it.members.iter().any(|member| member == user)).map(|it| it.name).collect())
}

pub fn parents(manager: &mut dyn Manager, user: &str) -> Answer<String> {
    Ok(table(
        " ",
        &["Group Name"],
        groups_of(manager, user)?.into_iter().map(|name| vec![name]).collect(),
    ))
}

/// It has what comes through groups and wildcards too.
pub fn acl(manager: &mut dyn Manager, kind: &str, name: Option<&str>) -> Answer<String> {
    let mut all = ask!(manager, AdminRequest::GrantList, AdminReply::Grants(all) => all)?;
    let mut on = |object: Object| all.retain(|it| it.on == object || it.on.covers(&object));
    match (kind.to_ascii_lowercase().as_str(), name.map(str::to_owned)) {
        ("admin", _) => on(Object::Manager),
        ("queue", Some(name)) => on(Object::Queue(name)),
        ("topic", Some(name)) => on(Object::Topic(name).canonical()),
        ("group", Some(name)) => all.retain(|it| it.to == Principal::Group(name.clone())),
        ("user", Some(name)) => {
            let groups = groups_of(manager, &name)?;
            all.retain(|it| match &it.to {
                Principal::User(user) => *user == name,
                Principal::Group(group) => group == EVERYONE || groups.contains(group),
            });
        }
        _ => return Err(invalid("Expected admin, or queue, topic, user or group and a name")),
    }
    let row = |it: &Grant| {
        let on = if it.on == Object::Manager { "admin".to_owned() } else { it.on.to_string() };
        Some(permissions_of(it))
            .filter(|it| !it.is_empty())
            .map(|all| vec![it.to.to_string(), on, all])
    };
    Ok(table(" ", &["Granted To", "On", "Permissions"], all.iter().filter_map(row).collect()))
}
