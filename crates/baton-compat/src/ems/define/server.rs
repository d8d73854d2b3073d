//! The server's parameters.

use baton_model::Refusal;
use baton_model::address::Kind;
use baton_model::admin::{AdminReply, AdminRequest, EntryKind};
use baton_model::gateway::GatewayType;
use baton_model::units::{parse_size, parse_switch};

use super::{Answer, Definer, Destination, extras_of, invalid, kept, ours, settings};
use crate::ems::command::Edit;
use crate::ems::config::HOST_PARAMETERS;
use crate::ems::definition::Object;
use crate::ems::words::Property;
use crate::{Manager, Verdict, ask};

/// The name of the queue manager's extras.
pub const SERVER_EXTRAS: &str = "ems";
/// Each is off in EMS unless it is set. They are kept, and later definitions obey them.
pub const SWITCHES: [&str; 4] = ["flow_control", "routing", "multicast", "tibrv_transports"];
const OUTSIDE_LOGINS: [&str; 5] = ["ldap_", "jaas_", "jaci_", "oauth2_", "user_auth"];

pub fn is_this_server(manager: &mut dyn Manager, name: &str) -> Answer<bool> {
    let kept = kept(manager, EntryKind::ManagerExtras, SERVER_EXTRAS)?;
    let own = ask!(manager, AdminRequest::Status, AdminReply::Status(it) => it.name)?;
    Ok(own == name || kept.get("server").is_some_and(|server| server == name))
}

/// To succeed would say that clients are kept out who are not.
fn only_in_toml(key: &str, ours: &str) -> Refusal {
    invalid(format!(
        "{key} cannot be enforced by a command; set `{ours}` under [tls] in baton.toml"
    ))
}

impl Definer<'_> {
    pub fn set_server(&mut self, parameter: &Property) -> Answer {
        let (key, text) = (parameter.key(), parameter.text());
        let wrong = |why: String| invalid(format!("Invalid value for {key:.64}: {why}"));
        let is_on = || parse_switch(text).map_err(wrong);
        match key.as_str() {
            _ if parameter.value.is_none() => Err(wrong("it has none".to_owned())),
            "authorization" if is_on()? => self.alter_manager(&key, &key, "enabled"),
            "authorization" => {
                let text = "authorization stays on, so clients need a login and grants; to let anyone \
                            in, use `baton manager alter authorization=disabled`";
                self.note(Verdict::FailsClosed, "", text);
                Ok(())
            }
            "npsend_check_mode" if text.eq_ignore_ascii_case("default") => {
                self.alter_manager(&key, &key, "auth")
            }
            "max_connections" | "npsend_check_mode" | "ft_reconnect_timeout" => {
                self.alter_manager(&key, &key, text)
            }
            "max_client_msg_size" => {
                let most = baton_model::limits::MAX_MESSAGE_LENGTH;
                let size = Some(parse_size(text).map_err(wrong)?).filter(|size| *size > 0);
                self.alter_manager(
                    &key,
                    "max_length",
                    &size.map_or(most, |it| it.min(most)).to_string(),
                )
            }
            _ if SWITCHES.contains(&key.as_str()) => self.set_switch(&key, is_on()?),
            "tibss_transports" | "tibftl_transports" if is_on()? => {
                let product = if key == "tibss_transports" { "SmartSockets" } else { "FTL" };
                Err(invalid(format!(
                    "{key}: {product} has no public protocol, so it is not supported"
                )))
            }
            "ssl_require_client_cert" | "ssl_require_route_cert_only"
                if !self.is_import && is_on()? =>
            {
                Err(only_in_toml(&key, "require_client_certificate"))
            }
            "ssl_crl_path" if !self.is_import => Err(only_in_toml(&key, "revoked")),
            "fips140-2" if is_on()? => Err(invalid("fips140-2: there is no FIPS mode to turn on")),
            _ => self.keep_parameter(parameter),
        }
    }

    fn alter_manager(&mut self, key: &str, attribute: &str, value: &str) -> Answer {
        self.send(AdminRequest::ManagerAlter { attributes: settings([(attribute, value)]) })?;
        self.note(Verdict::Works, key, "server parameters");
        Ok(())
    }

    fn keep_parameter(&mut self, parameter: &Property) -> Answer {
        let key = parameter.key();
        let is_local = key == "user_auth" && parameter.text().eq_ignore_ascii_case("local");
        if OUTSIDE_LOGINS.iter().any(|prefix| key.starts_with(prefix)) && !is_local {
            let text = "only built-in users can log in until baton.toml has an [auth] source; its \
                        users then need `baton grant connect`";
            self.note(Verdict::FailsClosed, &key, text);
        } else if parameter.may_be_secret() {
            self.note(
                Verdict::Unsupported,
                "",
                format!("`{key}` may hold a secret, so it is not kept"),
            );
        } else if !HOST_PARAMETERS.contains(&key.as_str()) {
            self.note(Verdict::WithoutEffect, "", format!("the server's `{key}` has no effect"));
        } else if self.is_import {
            self.note(
                Verdict::Differs,
                &key,
                "the host's settings take effect only through baton.toml",
            );
        } else {
            self.note(
                Verdict::WithoutEffect,
                "",
                format!("`{key}` has no effect: it belongs in baton.toml"),
            );
        }
        if parameter.may_be_secret() { Ok(()) } else { self.keep_on_server(&key, parameter.text()) }
    }

    fn keep_on_server(&mut self, key: &str, value: &str) -> Answer {
        let mut kept = self.kept(EntryKind::ManagerExtras, SERVER_EXTRAS)?;
        kept.insert(key.to_owned(), value.to_owned());
        self.keep(EntryKind::ManagerExtras, SERVER_EXTRAS, kept)
    }

    /// A switch that no EMS input has set is on, as all is in Baton.
    pub(super) fn is_off(&mut self, switch: &str) -> Answer<bool> {
        let kept = self.kept(EntryKind::ManagerExtras, SERVER_EXTRAS)?;
        Ok(kept.get(switch).is_some_and(|value| value == "disabled"))
    }

    fn set_switch(&mut self, switch: &str, is_on: bool) -> Answer {
        self.keep_on_server(switch, if is_on { "enabled" } else { "disabled" })?;
        self.note(Verdict::Works, switch, "server parameters");
        let kind = match switch {
            // An import leaves alone whatever it does not define.
            _ if self.is_import => return Ok(()),
            "flow_control" => {
                return [Kind::Queue, Kind::Topic]
                    .into_iter()
                    .try_for_each(|it| self.review_flow(it));
            }
            "routing" => GatewayType::Route,
            "multicast" => GatewayType::Multicast,
            _ => GatewayType::Tibrv,
        };
        let family = kind.family();
        let request = AdminRequest::GatewayList { family };
        let all = ask!(self.manager, request, AdminReply::Gateways(all) => all)?;
        all.into_iter().filter(|it| it.kind == kind).map(|it| it.name).try_for_each(|name| {
            self.send(match is_on {
                true => AdminRequest::GatewayStart { family, name },
                false => AdminRequest::GatewayStop { family, name },
            })
        })
    }

    /// Sets each `flowControl` again, which moves it into or out of the extras.
    fn review_flow(&mut self, kind: Kind) -> Answer {
        let extras = self.manager.entries(extras_of(kind))?.into_iter();
        let mut sizes: Vec<_> = extras
            .filter_map(|it| Some((it.name, ours(it.attributes).remove("flowcontrol")?)))
            .collect();
        for it in Destination::all(self.manager, kind)? {
            if it.is_static && it.has_own("flow_control") && !it.name.starts_with('$') {
                sizes.push((it.name.clone(), it.value("flow_control").to_owned()));
            }
        }
        sizes.into_iter().try_for_each(|(name, size)| {
            let properties = vec![Property::new("flowControl", size)];
            self.edit(Edit::Add, &Object { noun: kind.into(), name, properties }).map(drop)
        })
    }
}
