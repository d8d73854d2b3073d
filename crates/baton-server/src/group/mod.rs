//! A queue manager as one node of a replicated group: a standby, and active whenever it leads.

mod config;
mod journal;
mod requests;

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;

use baton_model::attribute::{StoreSpec, StoreType};
use baton_model::load::Recovered;
use baton_model::replica::NodeNumber;
use baton_replica::system::{self, Ended, Network, Secret};
use baton_replica::{Replica, Settings, Tenure};
use baton_store::disk::OsDisk;
pub use config::{GroupConfig, GroupOverrides, advertised, parse_advertise};
use journal::Journal;
use parking_lot::Mutex;
pub use requests::{Outcome, is_about_group};

use crate::board::{Board, attend};
use crate::data_dir::DataDir;
use crate::encryption::KeyFile;
use crate::encryption::rotation::Rotation;
use crate::front_desk::FrontDesk;
use crate::init::Occasion;
use crate::mailbox::Dismissal;
use crate::stores::{Stores, open_named};
use crate::{Config, ServerError};

/// What connections may ask of the node.
pub struct Group {
    replica: Replica,
    directory: PathBuf,
    key_file: Option<KeyFile>,
    /// To whom the node hands over once its engine has quiesced.
    transfer: Mutex<Option<Vec<NodeNumber>>>,
    rejoining: tokio::sync::Mutex<()>,
}

pub struct Member {
    replica: Replica,
    ended: Ended,
    data: Arc<DataDir>,
    settings: baton_engine::Config,
}

pub fn secret(config: &Config, group: &GroupConfig) -> Result<Secret, ServerError> {
    Ok(Secret::new(&group.secret()?, &config.name))
}

fn journal_disk(data: &DataDir) -> Result<OsDisk, ServerError> {
    let path = data.journal_path();
    OsDisk::durable(&path).map_err(ServerError::file("create", &path))
}

/// Alone, a member would confirm what its group never hears of.
pub fn refuse_member(data: &DataDir) -> Result<(), ServerError> {
    let has_state = data.journal_path().join(baton_replica::STATE_FILE).exists();
    if has_state && baton_replica::is_replicated(&journal_disk(data)?)? {
        return Err(ServerError::Setting(format!(
            "{} belongs to a node of a group; start it with --node and --replicas",
            data.journal_path().display()
        )));
    }
    Ok(())
}

/// A lone queue manager can found a group only if its journal has all its messages.
fn check_convertible(data: &DataDir, disk: &OsDisk) -> Result<(), ServerError> {
    if !data.has_journal() || baton_replica::is_replicated(disk)? {
        return Ok(());
    }
    let specs =
        StoreSpec::all(&data.open_journal()?.recovered, 0).map_err(ServerError::Definition)?;
    for spec in specs.iter().filter(|spec| spec.decided.is_some()) {
        let refuse = |cause, remedy| {
            let name = &spec.name;
            Err(ServerError::Setting(format!(
                "a group has one journal, but store {name} {cause}; start without --node, and {remedy}"
            )))
        };
        if spec.attributes.kind == StoreType::Dbstore || !spec.attributes.path.is_empty() {
            return refuse("is kept elsewhere", "delete it");
        }
        let held = open_named(data, spec)?.0.recovered;
        if held.queues.iter().any(|queue| !queue.pages.is_empty()) || !held.kept_bodies.is_empty() {
            return refuse("holds messages", "give its destinations store=$sys.failsafe");
        }
    }
    Ok(())
}

impl Member {
    pub async fn start(
        config: &Config,
        (group, secret): (&GroupConfig, Secret),
        settings: baton_engine::Config,
        data: DataDir,
        client_address: String,
    ) -> Result<(Self, Group), ServerError> {
        let address = group.listen;
        let listener = TcpListener::bind(address);
        let listener = listener.map_err(|source| ServerError::Listen {
            address,
            flag: "--replicas",
            source,
        })?;
        let disk = journal_disk(&data)?;
        check_convertible(&data, &disk)?;
        let node =
            Settings::new(group.node, group.replicas.clone(), client_address, data.store_config);
        let node = Settings { keys: data.keys(), ..node };
        let network = Network { listener, secret, loopback_only: config.dev };
        let (replica, ended) = system::start(Arc::new(disk), node, network).await?;
        data.claim()?;
        let directory =
            std::path::absolute(&config.data).map_err(ServerError::file("open", &config.data))?;
        let (transfer, rejoining) = Default::default();
        let key_file = data.key_file.clone();
        let group = Group { replica: replica.clone(), directory, key_file, transfer, rejoining };
        let settings = baton_engine::Config { replicated: true, ..settings };
        Ok((Self { replica, ended, data: Arc::new(data), settings }, group))
    }

    pub fn open_desk(&self, board: &Arc<Board>) -> Result<FrontDesk, ServerError> {
        let replica = self.replica.clone();
        FrontDesk::open(board, self.settings.clone(), Box::new(move || replica.active_address()))
    }

    /// Runs until it is stopped, or fails.
    pub async fn run(self, board: &Arc<Board>, mut desk: FrontDesk) -> Result<(), ServerError> {
        let replica = self.replica.clone();
        let rotation = Rotation::start(self.data.key_file.clone(), move |keys| {
            let replica = replica.clone();
            async move { replica.rekey(keys).await }
        });
        let served = self.change_roles(board, &mut desk).await;
        drop(rotation);
        self.replica.stop();
        self.ended.await.map_err(ServerError::system("go on"))??;
        served
    }

    async fn change_roles(
        &self,
        board: &Arc<Board>,
        desk: &mut FrontDesk,
    ) -> Result<(), ServerError> {
        let group = board.group.as_ref().expect("a member's board has its group");
        loop {
            let (tenure, recovered) = tokio::select! {
                stopped = desk.serve() => return stopped,
                tenure = self.replica.next_tenure() => match tenure {
                    Some(tenure) => tenure,
                    None => return Ok(()),
                },
            };
            let has_quiesced = self.be_active(board, desk, tenure, recovered).await?;
            let transfer = group.transfer.lock().take().filter(|_| has_quiesced);
            if board.is_stopping() {
                return Ok(());
            } else if let Some(to) = transfer
                && let Err(refusal) = self.replica.transfer(to).await
            {
                tracing::warn!(name: "BTN0503", "the transfer failed: {refusal}");
            }
        }
    }

    /// Says whether the engine finished its work, rather than being deposed.
    async fn be_active(
        &self,
        board: &Arc<Board>,
        desk: &FrontDesk,
        tenure: Tenure,
        recovered: Recovered,
    ) -> Result<bool, ServerError> {
        self.data.claim()?;
        let journal = Box::new(Journal {
            tenure: tenure.clone(),
            runtime: tokio::runtime::Handle::current(),
        });
        let mut stores = Stores::with_journal(
            self.settings.clone(),
            Some(self.data.clone()),
            journal,
            &recovered,
        )?;
        drop(recovered);
        let serving = async {
            board.open(&mut stores, Occasion::Takeover).await?;
            tracing::info!(name: "BTN0501", "this node is now active, in epoch {}", stores.epoch);
            attend(&mut stores).await
        };
        let has_quiesced = tokio::select! {
            ended = serving => match ended {
                Err(ServerError::Store(baton_store::StoreError::Stopped)) => false,
                ended => ended.map(|()| true)?,
            },
            () = tenure.ended() => false,
        };
        // Whoever asked for a stop is dismissed only once the directory is free.
        if !board.is_stopping() {
            board.put_through(&desk.shared);
            stores.hub.dismiss_connections(Dismissal::NoLongerActive);
            tracing::info!(name: "BTN0502", "this node is now a standby");
        }
        stores.abandon().await;
        Ok(has_quiesced)
    }
}
