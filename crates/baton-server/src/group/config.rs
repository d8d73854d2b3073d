//! The settings that make a queue manager one node of a group.

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use baton_model::replica::{NodeNumber, check_address, parse_member};
use baton_platform::files::permits_any;

use crate::ServerError;
use crate::config::{parse_address, setting};

const LEAST_SECRET_CHARS: usize = 16;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GroupConfig {
    pub node: NodeNumber,
    /// Replication addresses, this node's included.
    pub replicas: BTreeMap<NodeNumber, String>,
    pub listen: SocketAddr,
    /// Absent only under `--dev`.
    pub secret_file: Option<PathBuf>,
}

/// As the user wrote them.
#[derive(Clone, Debug, Default)]
pub struct GroupOverrides {
    pub node: Option<String>,
    pub replicas: Option<String>,
    pub secret_file: Option<PathBuf>,
}

fn parse_replicas(text: &str, dev: bool) -> Result<BTreeMap<NodeNumber, String>, String> {
    let mut replicas = BTreeMap::new();
    for entry in text.split(',') {
        let (node, address) = parse_member(entry)?;
        if dev {
            parse_address(&address, dev)?;
        }
        if replicas.values().any(|other| *other == address) {
            return Err(format!("{address} is there twice"));
        } else if replicas.insert(node, address).is_some() {
            return Err(format!("node {node} is there twice"));
        }
    }
    Ok(replicas)
}

impl GroupConfig {
    pub(crate) fn load(given: GroupOverrides, dev: bool) -> Result<Option<Self>, ServerError> {
        let wrong = |cause: &str| Err(ServerError::Setting(cause.to_owned()));
        let (node, replicas) = match (given.node, given.replicas) {
            (None, None) if given.secret_file.is_none() => return Ok(None),
            (Some(node), Some(replicas)) => (node, replicas),
            _ => return wrong("a node of a group needs both --node and --replicas"),
        };
        let replicas = setting("replicas", &replicas, |text| parse_replicas(text, dev))?;
        let node = setting("node", &node, |text| {
            let known = text.parse().ok().filter(|node| replicas.contains_key(node));
            known.ok_or_else(|| "expected one of the numbers in --replicas".to_owned())
        })?;
        if given.secret_file.is_none() && !dev {
            return wrong(
                "nodes authenticate each other: give each the same --replica-secret FILE, made \
                 for instance by `(umask 077; openssl rand -hex 32 > FILE)`",
            );
        }
        let listen = setting("replicas", &replicas[&node], |text| parse_address(text, dev))?;
        Ok(Some(Self { node, replicas, listen, secret_file: given.secret_file }))
    }

    pub(super) fn secret(&self) -> Result<String, ServerError> {
        self.secret_file.as_deref().map_or_else(|| Ok("--dev".to_owned()), read_secret)
    }
}

fn read_secret(path: &Path) -> Result<String, ServerError> {
    let bytes = fs::read(path).map_err(ServerError::file("read", path))?;
    let file = fs::metadata(path).map_err(ServerError::file("read", path))?;
    // An editor on one host may have added a byte order mark or a line end.
    let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
    let problem = match text.map(|text| text.trim_start_matches('\u{feff}').trim()) {
        None => "is not UTF-8 text".to_owned(),
        Some(_) if permits_any(&file, 0o007) => {
            "is open to other users; run chmod 600 on it".to_owned()
        }
        Some(text) if text.chars().count() < LEAST_SECRET_CHARS => {
            format!("must hold at least {LEAST_SECRET_CHARS} random characters")
        }
        Some(text) => return Ok(text.to_owned()),
    };
    Err(ServerError::Setting(format!("{} {problem}", path.display())))
}

/// Where clients reach a listener. On every interface, that is the host that other nodes call.
pub fn advertised(
    given: Option<&str>,
    listener: SocketAddr,
    group: Option<&GroupConfig>,
) -> String {
    let own_host = group.and_then(|it| it.replicas[&it.node].rsplit_once(':'));
    match (given, own_host) {
        (Some(given), _) => given.to_owned(),
        (None, Some((host, _))) if listener.ip().is_unspecified() => {
            format!("{host}:{}", listener.port())
        }
        _ => listener.to_string(),
    }
}

pub fn parse_advertise(text: &str) -> Result<String, String> {
    check_address(text).map(|()| text.to_owned())
}
