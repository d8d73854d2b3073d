//! A client channel definition table (CCDT) in JSON.

use std::collections::BTreeSet;

use baton_model::{ReasonCode, Refusal};
use serde::Deserialize;

use crate::channel::MAX_ADDRESSES;
use crate::{Address, Channel, fault};

const MAX_WEIGHT: u64 = 99;
const NAMES_SHOWN: usize = 10;
const KEYS: [&str; 13] = [
    "channel",
    "name",
    "type",
    "clientConnection",
    "queueManager",
    "connection",
    "host",
    "port",
    "transmissionSecurity",
    "cipherSpecification",
    "certificatePeerName",
    "connectionManagement",
    "clientWeight",
];

#[derive(Debug)]
pub struct Table {
    file: String,
    rows: Vec<Row>,
}

#[derive(Debug)]
struct Row {
    /// A queue manager, or a group of them.
    manager: String,
    weight: u64,
    checks_peer_name: bool,
    channel: Channel,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a `channel` array")]
struct Document {
    channel: Vec<Definition>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a channel")]
struct Definition {
    name: String,
    r#type: Option<String>,
    client_connection: Option<ClientConnection>,
    transmission_security: Option<Security>,
    connection_management: Option<Management>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct ClientConnection {
    queue_manager: Option<String>,
    connection: Option<Vec<Connection>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a host")]
struct Connection {
    host: String,
    port: Option<Number>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct Security {
    cipher_specification: Option<String>,
    certificate_peer_name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct Management {
    client_weight: Option<Number>,
}

/// Templates often leave quotes around one.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a whole number")]
enum Number {
    Plain(u64),
    Quoted(String),
}

impl Number {
    fn digits(self) -> String {
        match self {
            Self::Plain(number) => number.to_string(),
            Self::Quoted(text) => text.trim().to_owned(),
        }
    }
}

impl Definition {
    fn is_for_clients(&self) -> bool {
        self.r#type.as_ref().is_none_or(|it| it.trim().eq_ignore_ascii_case("clientConnection"))
    }

    fn into_row(self) -> Result<Row, String> {
        let client = self.client_connection.unwrap_or_default();
        let address =
            |it: Connection| Address::new(&it.host, it.port.map(Number::digits).as_deref());
        let addresses = client.connection.into_iter().flatten().map(address);
        let security = self.transmission_security.unwrap_or_default();
        let is_given = |text: Option<String>| text.is_some_and(|text| !text.trim().is_empty());
        let is_tls = is_given(security.cipher_specification);
        let weight = self.connection_management.and_then(|it| it.client_weight);
        let weight = weight.map_or(Some(0), |it| it.digits().parse().ok());
        Ok(Row {
            manager: client.queue_manager.unwrap_or_default().trim().to_owned(),
            weight: (weight.filter(|weight| *weight <= MAX_WEIGHT))
                .ok_or_else(|| format!("its clientWeight is not from 0 to {MAX_WEIGHT}"))?,
            checks_peer_name: is_given(security.certificate_peer_name),
            channel: Channel::new(self.name.trim(), is_tls, addresses.collect::<Result<_, _>>()?)?,
        })
    }
}

impl Table {
    pub fn parse(file: &str, text: &str) -> Result<Self, Refusal> {
        let document: Document = serde_json::from_str(&with_usual_case(text)).map_err(|error| {
            fault(file, format!("it is not a CCDT: {:.300}", error.to_string()))
        })?;
        let definitions = (1..).zip(document.channel).filter(|(_, it)| it.is_for_clients());
        let rows = definitions.map(|(number, definition): (usize, _)| {
            definition.into_row().map_err(|why| fault(file, format!("entry {number}: {why}")))
        });
        match rows.collect::<Result<Vec<_>, _>>()? {
            rows if rows.is_empty() => Err(fault(file, "it has no clientConnection channel")),
            rows => Ok(Self { file: file.to_owned(), rows }),
        }
    }

    /// The way to a queue manager, or to a group if the name begins with `*`. The `seed` orders the
    /// entries that have a weight.
    pub fn choose(&self, manager: Option<&str>, seed: u64) -> Result<Channel, Refusal> {
        let wanted = manager.map_or("", |name| name.strip_prefix('*').unwrap_or(name));
        let names = BTreeSet::from_iter(self.rows.iter().map(|row| row.manager.as_str()));
        let takes_all = wanted.is_empty() && names.len() == 1;
        let rows = Vec::from_iter(self.rows.iter().filter(|it| takes_all || it.manager == wanted));
        let Some(Row { channel: first, .. }) = rows.first().copied() else {
            return Err(self.none_for(wanted, &names));
        };
        // One connection has one channel, and must never fall back from TLS to none.
        let differs = |it: &&Channel| (&it.name, it.is_tls) != (&first.name, first.is_tls);
        if let Some(other) = rows.iter().map(|row| &row.channel).find(differs) {
            let how = match other.name == first.name {
                true => "some have a cipherSpecification and some have none".to_owned(),
                false => format!("they name both channel {} and {}", first.name, other.name),
            };
            return Err(fault(&self.file, format!("the entries for one name must agree: {how}")));
        } else if rows.iter().any(|row| row.checks_peer_name) {
            return Err(fault(&self.file, "certificatePeerName cannot be enforced")
                .with_remedy("Remove it; the certificate must have the host's name instead."));
        } else if rows.len() > MAX_ADDRESSES {
            return Err(fault(&self.file, format!("one name may have {MAX_ADDRESSES} entries")));
        }
        let mut addresses = Vec::new();
        for address in by_weight(rows, seed).into_iter().flat_map(|row| &row.channel.addresses) {
            if !addresses.contains(address) {
                addresses.push(address.clone());
            }
        }
        Channel::new(&first.name, first.is_tls, addresses).map_err(|why| fault(&self.file, why))
    }

    fn none_for(&self, wanted: &str, names: &BTreeSet<&str>) -> Refusal {
        let shown = names.iter().take(NAMES_SHOWN).map(|name| match *name {
            "" => "entries without a queueManager".to_owned(),
            name => format!("{name:.48}"),
        });
        let more = if names.len() > NAMES_SHOWN { " and more" } else { "" };
        let lack = match wanted {
            "" => "no queue manager was named".to_owned(),
            name => format!("no entry is for {name:.48}"),
        };
        let cause = format!("{lack}; it has {}{more}", Vec::from_iter(shown).join(", "));
        Refusal::new(ReasonCode::Q_MGR_NAME_ERROR, &self.file, cause)
    }
}

/// An unknown key is passed over, so one in another case would silently turn TLS off.
fn with_usual_case(text: &str) -> String {
    let (mut parts, mut usual) = (text.split('"').peekable(), Vec::new());
    while let Some(part) = parts.next() {
        let is_key = parts.peek().is_some_and(|next| next.trim_start().starts_with(':'));
        usual.push(
            KEYS.into_iter().find(|key| is_key && key.eq_ignore_ascii_case(part)).unwrap_or(part),
        );
    }
    usual.join("\"")
}

/// Those without a weight come first, as they are. Each next place goes by lot.
fn by_weight(rows: Vec<&Row>, seed: u64) -> Vec<&Row> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut ordered, mut rest): (Vec<_>, Vec<_>) = rows.into_iter().partition(|it| it.weight == 0);
    while !rest.is_empty() {
        let (lot, mut sum) = (random.u64(..rest.iter().map(|row| row.weight).sum::<u64>()), 0);
        let winner = rest.iter().position(|row| {
            sum += row.weight;
            lot < sum
        });
        ordered.push(rest.remove(winner.expect("the lot is less than the sum")));
    }
    ordered
}
