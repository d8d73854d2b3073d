//! A receiver's records. They are rules on the channel DEFAULT about its sender's user, and the
//! receiver takes no sender that has entered by another.

use std::collections::BTreeMap;

use baton_model::access::{DEFAULT_CHANNEL, Rule, RuleAction};
use baton_model::admin::{AdminRequest, EntryKind};
use baton_model::attribute::{INHERIT, Settings};
use baton_model::gateway::{Family, GatewayStatus, GatewayType};

use super::Policy;
use super::rules::{self, refuses_any, rule};
use crate::Verdict;
use crate::mqsc::answer::Outcome;
use crate::mqsc::interpreter::Interpreter;
use crate::mqsc::objects::channels::{is_ordinary_user, read_gateway};
use crate::mqsc::objects::links::put;
use crate::mqsc::statement::value;

/// The receiver's attribute. In its extras, it says that MQSC has set that.
const ENTRANCE: &str = "client_channel";

/// A receiver's attributes, without the one that its records gave it.
pub fn without_binding(attributes: &Settings, extras: &Settings) -> Settings {
    let mut native = attributes.clone();
    native.retain(|name, it| name != ENTRANCE || extras.get(ENTRANCE) != Some(it));
    native
}

impl Interpreter<'_> {
    /// Gives the rules for each user that a sender logs in as.
    pub(super) fn bind_partners(
        &mut self,
        policy: &Policy,
    ) -> Outcome<BTreeMap<String, Vec<Rule>>> {
        let (mut extras, mut all) = (self.extras(EntryKind::ChannelExtras)?, BTreeMap::new());
        for status in self.gateway_statuses()?.iter().filter(|it| it.kind == GatewayType::Receiver)
        {
            let (name, given) = (status.name.as_str(), value(&status.attributes, "partner_user"));
            let partner = if given.is_empty() { name } else { given };
            let receiver = read_gateway(status, extras.remove(name).unwrap_or_default());
            let Some(receiver) = receiver.filter(|_| is_ordinary_user(partner)) else { continue };
            let rules = rules::for_receiver(policy, &receiver, partner);
            self.bind(status, &receiver.kept, refuses_any(&rules))?;
            if rules::maps_elsewhere(policy, &receiver, partner) {
                let text = "CHLAUTH: a record that maps a receiver's sender refuses it, unless the \
                            receiver's MCAUSER is that same user";
                self.note(Verdict::FailsClosed, name, text);
            }
            let earlier = all.entry(partner.to_owned()).or_insert_with(|| rules.clone());
            if *earlier != rules {
                *earlier = vec![rule(RuleAction::Block, Some(partner))];
                let text = "Receivers that share an MCAUSER but not their records are closed: give \
                            each its own";
                self.note(Verdict::FailsClosed, name, text);
            }
        }
        Ok(all)
    }

    fn bind(&mut self, receiver: &GatewayStatus, kept: &Settings, has_rules: bool) -> Outcome<()> {
        let (name, actual) = (receiver.name.as_str(), value(&receiver.attributes, ENTRANCE));
        let alter = |entrance: &str| AdminRequest::GatewayAlter {
            family: Family::Channel,
            name: name.to_owned(),
            attributes: Settings::from([(ENTRANCE.to_owned(), entrance.to_owned())]),
        };
        let mut marked = kept.clone();
        if !has_rules {
            if marked.remove(ENTRANCE).is_some_and(|it| it == actual) {
                self.tell(alter(INHERIT))?;
            }
            return self.keep(EntryKind::ChannelExtras, name, kept, marked);
        } else if actual.is_empty() {
            // Noted first, so that no failure leaves a setting that passes for native.
            put(&mut marked, ENTRANCE, DEFAULT_CHANNEL);
            self.keep(EntryKind::ChannelExtras, name, kept, marked)?;
            self.tell(alter(DEFAULT_CHANNEL))?;
        }
        let text = match actual.is_empty() || actual.eq_ignore_ascii_case(DEFAULT_CHANNEL) {
            true => {
                "A receiver's records and SSLPEER bind its sender's user on the channel \
                     DEFAULT, and the sender must enter by that"
            }
            false => {
                "A receiver with a native client_channel follows that channel's rules, and \
                      not its own records or SSLPEER"
            }
        };
        self.note(Verdict::Differs, name, text);
        Ok(())
    }
}
