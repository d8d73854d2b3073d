//! The help of each family's commands, from the catalogue.

use baton_model::gateway::{Family, GatewayAttribute, GatewayAttributes, GatewayType};
use clap::Command;

use crate::access::CLIENT_CHANNEL_HELP;

const TYPES: &[(GatewayType, &str)] = &[
    (GatewayType::Sender, "type=sender carries a transmission queue to the receiver of its name"),
    (GatewayType::Receiver, "type=receiver takes messages from the sender of its name"),
    (GatewayType::Multicast, "type=multicast sends topics once on the wire, for many hosts"),
    (GatewayType::Route, "A route has the name of the queue manager at its far end"),
    (GatewayType::Amqp, "type=amqp imports from and exports to an AMQP 1.0 broker"),
    (GatewayType::Tibrv, "type=tibrv imports from and exports to TIBCO Rendezvous"),
];

/// Fits the commands that all families share to one of them.
pub fn describe(family: Family) -> impl Fn(Command) -> Command {
    move |command| {
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        let command = command.about(about.replace("GATEWAY", &family.to_string()));
        match command.get_name() {
            "create" | "alter" => command.after_help(attributes(family)),
            _ => command,
        }
    }
}

fn attributes(family: Family) -> String {
    let mut help = match family {
        Family::Channel => format!("{CLIENT_CHANNEL_HELP}\n\n"),
        _ => String::new(),
    };
    for (kind, purpose) in TYPES.iter().filter(|(kind, _)| kind.family() == family) {
        help += &format!("{purpose}:\n");
        let defaults = GatewayAttributes::new(*kind).shown();
        for attribute in GatewayAttribute::all().filter(|it| it.types.contains(kind)) {
            help += &format!("  {}={}", attribute.name, attribute.value);
            if let Some(default) = defaults.get(attribute.name).filter(|it| !it.is_empty()) {
                help += &format!(" [default: {default}]");
            }
            if !attribute.other_names.is_empty() {
                help += &format!(" [also: {}]", attribute.other_names.join(", "));
            }
            help += &format!("\n      {}\n", attribute.meaning);
        }
        help += "\n";
    }
    format!("{help}Examples:\n{}", examples(family))
}

fn examples(family: Family) -> &'static str {
    match family {
        Family::Channel => {
            "  baton channel create PARTNERS require_tls=true max_connections=50 user=partner
  baton channel create A.TO.B type=sender xmit_queue=QMB url=amqps://b.example   # on QMA
  baton channel create A.TO.B type=receiver                                      # on QMB"
        }
        Family::Route => {
            "  baton route create QMB url=amqps://b.example --password-from qma.password   # on QMA
  baton route create QMA                                                      # on QMB"
        }
        _ => {
            "  baton transport create OLD type=amqp url=amqp://old.example:5672
  baton queue alter ORDERS import=OLD"
        }
    }
}
