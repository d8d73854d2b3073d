//! A receiver's records. They are rules on the channel DEFAULT about its sender's user, and the
//! receiver takes no sender that has entered by another.

use std::collections::BTreeMap;
use std::rc::Rc;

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

/// The rules for each user that a sender logs in as, and the policy that they follow from.
pub struct Partners {
    policy: Rc<Policy>,
    pub rules: BTreeMap<String, Vec<Rule>>,
}

/// A receiver's attributes, without the one that its records gave it.
pub fn without_binding(attributes: &Settings, extras: &Settings) -> Settings {
    let mut native = attributes.clone();
    native.retain(|name, it| name != ENTRANCE || extras.get(ENTRANCE) != Some(it));
    native
}

impl Interpreter<'_> {
    /// Binds every receiver, unless that has been done under this policy. Put them back in `known`.
    pub(super) fn take_partners(&mut self) -> Outcome<Partners> {
        let policy = self.policy()?;
        if let Some(known) = self.known.partners.take().filter(|it| Rc::ptr_eq(&it.policy, &policy))
        {
            return Ok(known);
        }
        let mut extras = self.extras(EntryKind::ChannelExtras)?;
        let mut all = Partners { policy, rules: BTreeMap::new() };
        for status in self.gateway_statuses()?.iter().filter(|it| it.kind == GatewayType::Receiver)
        {
            self.add_partner(&mut all, status, extras.remove(&status.name).unwrap_or_default())?;
        }
        Ok(all)
    }

    /// A new receiver only adds to what the others need, so they are not read again.
    pub fn enforce_on_new_receiver(&mut self, name: &str) -> Outcome<()> {
        if let Some(mut all) = self.known.partners.take()
            && Rc::ptr_eq(&all.policy, &self.policy()?)
            && let Some(status) = self.gateway_status(name)?
        {
            let extras = self.channel_extras(name)?;
            self.add_partner(&mut all, &status, extras)?;
            self.known.partners = Some(all);
        }
        self.enforce_on_default()
    }

    pub fn enforce_on_receivers(&mut self) -> Outcome<()> {
        self.known.partners = None;
        self.enforce_on_default()
    }

    fn add_partner(
        &mut self,
        all: &mut Partners,
        status: &GatewayStatus,
        extras: Settings,
    ) -> Outcome<()> {
        let (name, given) = (status.name.as_str(), value(&status.attributes, "partner_user"));
        let partner = if given.is_empty() { name } else { given };
        let receiver = read_gateway(status, extras).filter(|_| is_ordinary_user(partner));
        let Some(receiver) = receiver else { return Ok(()) };
        let rules = rules::for_receiver(&all.policy, &receiver, partner);
        self.bind(status, &receiver.kept, refuses_any(&rules))?;
        if rules::maps_elsewhere(&all.policy, &receiver, partner) {
            let text = "CHLAUTH: a record that maps a receiver's sender refuses it, unless the \
                        receiver's MCAUSER is that same user";
            self.note(Verdict::FailsClosed, name, text);
        }
        let earlier = all.rules.entry(partner.to_owned()).or_insert_with(|| rules.clone());
        if *earlier != rules {
            *earlier = vec![rule(RuleAction::Block, Some(partner))];
            let text = "Receivers that share an MCAUSER but not their records are closed: give \
                        each its own";
            self.note(Verdict::FailsClosed, name, text);
        }
        Ok(())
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
