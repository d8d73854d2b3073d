//! Admin commands for client channels.

use baton_model::access::{Channel, ChannelStatus, DEFAULT_CHANNEL, Rule, check_name};
use baton_model::attribute::Settings;
use baton_model::gateway::Family;
use baton_model::limits::MAX_CHANNEL_RULES;
use baton_model::record::{ObjectKind, QueueId};
use baton_model::{ReasonCode, Refusal};

use super::accounts::{taken, unknown};
use crate::Engine;
use crate::access::NamedChannel;

fn no_such_rule(name: &str, number: usize, channel: &Channel) -> Refusal {
    let cause = format!("it has {} rules, so {number} is out of range", channel.rules.len());
    Refusal::new(ReasonCode::OPTIONS_ERROR, name, cause)
        .with_remedy("See their numbers with `baton channel show`.")
}

pub fn add_rule(
    name: &str,
    mut channel: Channel,
    rule: Rule,
    number: Option<usize>,
) -> Result<Channel, Refusal> {
    let number = number.unwrap_or(channel.rules.len() + 1);
    if !(1..=channel.rules.len() + 1).contains(&number) {
        return Err(no_such_rule(name, number, &channel));
    } else if channel.rules.len() >= MAX_CHANNEL_RULES {
        let cause = format!("a channel may have {MAX_CHANNEL_RULES} rules");
        return Err(Refusal::new(ReasonCode::OPTIONS_ERROR, name, cause)
            .with_remedy("Match more with each, by a network or a `*`."));
    }
    let matches_all =
        |it: &Rule| [&it.address, &it.user, &it.subject].iter().all(|it| it.is_none());
    if let Some(last) = channel.rules[..number - 1].iter().position(matches_all).map(|at| at + 1) {
        let cause = format!("rule {last} matches every client, so a later one would match none");
        return Err(Refusal::new(ReasonCode::OPTIONS_ERROR, name, cause)
            .with_remedy(format!("Put it earlier, with --number {last}.")));
    }
    channel.rules.insert(number - 1, rule.checked(name)?);
    Ok(channel)
}

pub fn remove_rule(name: &str, mut channel: Channel, number: usize) -> Result<Channel, Refusal> {
    if !(1..=channel.rules.len()).contains(&number) {
        return Err(no_such_rule(name, number, &channel));
    }
    channel.rules.remove(number - 1);
    Ok(channel)
}

impl Engine {
    fn find_channel(&self, name: &str) -> Result<&NamedChannel, Refusal> {
        self.access.channel(name).ok_or_else(|| unknown("channel", name))
    }

    pub(super) fn create_channel(
        &mut self,
        name: &str,
        changes: &Settings,
    ) -> Result<ChannelStatus, Refusal> {
        check_name(name)?;
        if self.access.channel(name).is_some()
            || self.network.gateways.find(Family::Channel, name).is_some()
        {
            return Err(taken("channel", name));
        }
        self.check_room_to_define(name)?;
        self.store_channel(None, name, Channel::default().with(name, changes)?)
    }

    pub(super) fn edit_channel(
        &mut self,
        name: &str,
        edit: impl FnOnce(Channel) -> Result<Channel, Refusal>,
    ) -> Result<ChannelStatus, Refusal> {
        let NamedChannel { id, name, channel } = self.find_channel(name)?;
        self.store_channel(*id, &name.clone(), edit(channel.clone())?)
    }

    pub(super) fn set_stopped(
        &mut self,
        name: &str,
        stopped: bool,
    ) -> Result<ChannelStatus, Refusal> {
        let was_stopped = self.find_channel(name)?.channel.stopped;
        let status = self.edit_channel(name, |mut channel| {
            channel.stopped = stopped;
            Ok(channel)
        })?;
        if stopped != was_stopped {
            self.announce_client_channel(&status.name, stopped);
        }
        Ok(status)
    }

    fn store_channel(
        &mut self,
        id: Option<QueueId>,
        name: &str,
        channel: Channel,
    ) -> Result<ChannelStatus, Refusal> {
        let id = id.unwrap_or_else(|| self.new_object());
        self.write_object(id, ObjectKind::Channel, name.to_owned(), channel.settings());
        self.access.set_channel(Some(id), name, channel);
        self.show_channel(name)
    }

    pub(super) fn delete_channel(&mut self, name: &str) -> Result<(), Refusal> {
        let found = self.find_channel(name)?;
        let Some(id) = found.id.filter(|_| found.name != DEFAULT_CHANNEL) else {
            let cause = "it takes the clients that name no other";
            return Err(Refusal::new(ReasonCode::OBJECT_IN_USE, name, cause)
                .with_remedy("To refuse those, use `baton channel stop`."));
        };
        self.erase_object(id);
        self.access.channels.remove(&name.to_lowercase());
        Ok(())
    }

    pub(super) fn show_channel(&self, name: &str) -> Result<ChannelStatus, Refusal> {
        self.find_channel(name).map(|named| self.channel_status(named))
    }

    pub(super) fn list_channels(&self) -> Vec<ChannelStatus> {
        self.access.channels.values().map(|named| self.channel_status(named)).collect()
    }

    fn channel_status(&self, NamedChannel { name, channel, .. }: &NamedChannel) -> ChannelStatus {
        let connections = self.access.connections_by_channel.of(name);
        ChannelStatus { name: name.clone(), connections, channel: channel.clone() }
    }
}
