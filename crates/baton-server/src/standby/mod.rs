//! A queue manager as one of several instances on shared storage: a standby until it has the lease.

mod config;
mod database;
mod directory;
mod lease;
pub mod marker;

use std::net::SocketAddr;
use std::sync::Arc;

use baton_store::StoreError;
pub use config::{Database, SharingConfig, SharingOverrides};
use lease::{Event, Keeper, Lease, Terms};
pub use lease::{Outside, Title};

use crate::auth::Authenticator;
use crate::board::{Board, attend};
use crate::data_dir::DataDir;
use crate::encryption::KeyFile;
use crate::front_desk::FrontDesk;
use crate::group::advertised;
use crate::init::Occasion;
use crate::mailbox::Dismissal;
use crate::stores::Stores;
use crate::stores::placing::Placements;
use crate::{Config, ServerError};

pub struct Instance {
    keeper: Keeper,
    stage: Stage,
}

enum Stage {
    Standby(FrontDesk, Box<Start>),
    Active(Active),
}

/// What it takes to become active.
struct Start {
    settings: baton_engine::Config,
    data: DataDir,
    moved: Placements,
}

struct Active {
    stores: Stores,
    title: Title,
}

/// Whether another instance may be, or have been, at work on these stores.
pub fn is_needed(config: &Config, data: &DataDir) -> bool {
    config.sharing.standby || config.sharing.database.is_some() || data.owners_path().exists()
}

impl Instance {
    /// Returns once it is active, or has found another instance so.
    pub async fn start(
        config: &Config,
        settings: baton_engine::Config,
        data: DataDir,
        listener: SocketAddr,
    ) -> Result<(Arc<Board>, Self), ServerError> {
        let address = advertised(config.advertise.as_deref(), listener, None);
        let secret = (!config.dev).then(|| data.secret_path());
        let (lease, auth): (Box<dyn Lease>, _) = match data.database() {
            Some(database) => database::open(database, secret.as_deref())?,
            None => directory::open(&data, secret.as_deref())?,
        };
        let board = Board::new(auth.unwrap_or(Authenticator::Anyone), config, None)?;
        let SharingConfig { standby: waits, lease: duration, .. } = config.sharing;
        let terms = Terms { address, duration, waits, outside: data.outside.clone() };
        let mut keeper = Keeper::start(lease, terms)?;
        let start = Box::new(Start { settings, data, moved: config.stores.clone() });
        let stage = match keeper.next().await? {
            Event::Won(title) => {
                Stage::Active(start.activate(title, &board, Occasion::Start).await?)
            }
            Event::Waiting => {
                let desk = FrontDesk::open(&board, start.settings.clone(), keeper.find_active())?;
                board.put_through(&desk.shared);
                Stage::Standby(desk, start)
            }
        };
        Ok((board, Self { keeper, stage }))
    }

    /// Runs until it is stopped, fails, or is taken over.
    pub async fn run(self, board: &Arc<Board>) -> Result<(), ServerError> {
        let Self { mut keeper, stage } = self;
        let Active { mut stores, title } = match stage {
            Stage::Active(active) => active,
            Stage::Standby(mut desk, start) => {
                let title = tokio::select! {
                    stopped = desk.serve() => return stopped,
                    title = keeper.title() => title?,
                };
                let active = start.activate(title, board, Occasion::Takeover).await?;
                desk.shared.hub.dismiss_connections(Dismissal::NoLongerActive);
                active
            }
        };
        tokio::select! {
            ended = attend(&mut stores) => ended.map_err(|error| explain(error, &title))?,
            error = keeper.failure() => return Err(error),
        }
        drop((stores, title));
        keeper.release().await;
        Ok(())
    }
}

impl Start {
    async fn activate(
        self,
        title: Title,
        board: &Arc<Board>,
        occasion: Occasion,
    ) -> Result<Active, ServerError> {
        let Self { settings, mut data, moved } = self;
        data.title = Some(title.clone());
        // The former owner may have followed a rotation. If not, the keys from the start will do.
        let read_again = |file: &KeyFile| file.read_again(data.protection().ok().flatten());
        if let Some(Err(error)) = data.key_file.as_ref().map(read_again) {
            tracing::warn!(name: "BTN0223", "{error}");
        }
        let mut stores = Stores::start(settings, data, &moved).map_err(|it| explain(it, &title))?;
        board.open(&mut stores, occasion).await.map_err(|it| explain(it, &title))?;
        tracing::info!(name: "BTN0405", "this instance is now active, in epoch {}", stores.epoch);
        Ok(Active { stores, title })
    }
}

/// A successor clears away a former owner's files, so a takeover explains any failure.
fn explain(error: ServerError, title: &Title) -> ServerError {
    match error {
        _ if title.claim.as_ref().is_some_and(|claim| claim.is_lost()) => ServerError::TakenOver,
        ServerError::Store(StoreError::TakenOver { .. }) if title.claim.is_none() => {
            ServerError::TakenOver
        }
        error => error,
    }
}
