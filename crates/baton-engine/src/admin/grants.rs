//! Admin commands for grants.

use baton_model::access::{Decision, Grant, Object, Principal, Right, Rights};
use baton_model::record::{ObjectKind, QueueId};
use baton_model::{ReasonCode, Refusal};

use crate::access::Who;
use crate::{ConnectionId, Engine};

impl Engine {
    pub(super) fn grant(&mut self, grant: Grant) -> Result<Grant, Refusal> {
        let grant = grant.checked()?;
        let (id, held) = match self.access.grants.get(&grant.to, &grant.on) {
            Some(held) => held,
            None => {
                self.check_room_to_define(grant.on.name())?;
                (self.new_object(), Rights::default())
            }
        };
        Ok(self.store_grant(id, Grant { rights: held.with(grant.rights), ..grant }))
    }

    pub(super) fn revoke(&mut self, grant: Grant) -> Result<Grant, Refusal> {
        let grant = grant.checked()?;
        let held = self.access.grants.get(&grant.to, &grant.on);
        // Silence here would leave an administrator believing that a wider grant had gone.
        let Some((id, held)) = held.filter(|(_, held)| held.meets(grant.rights)) else {
            let cause = format!("there is no grant of {grant}");
            return Err(Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, grant.on.name(), cause)
                .with_remedy("Name it as `baton grant list` does."));
        };
        Ok(self.store_grant(id, Grant { rights: held.without(grant.rights), ..grant }))
    }

    fn store_grant(&mut self, id: QueueId, grant: Grant) -> Grant {
        match grant.rights.is_empty() {
            true => self.erase_object(id),
            false => {
                self.write_object(id, ObjectKind::Grant, grant.to.to_string(), grant.settings())
            }
        }
        self.access.grants.set(id, grant.clone());
        grant
    }

    pub(super) fn check_right(
        &self,
        asker: ConnectionId,
        (user, groups): (&str, &[String]),
        right: Right,
        on: &Object,
    ) -> Result<Decision, Refusal> {
        let to = Principal::User(user.to_owned());
        Grant { to, on: on.clone(), rights: right.into() }.checked()?;
        // A rehearsal has no connections.
        let own = self.connections.get(&asker).map(|it| Who::on(asker, &it.peer));
        let other = Who { user, groups, connection: None };
        let who = own.filter(|own| own.user == user && groups.is_empty()).unwrap_or(other);
        if self.access.user(user).is_some_and(|user| user.is_disabled) {
            let rule = format!("user {user} is disabled");
            return Ok(Decision { allowed: false, rule, command: None });
        }
        Ok(self.decide(who, right, on))
    }
}
