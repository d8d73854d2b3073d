//! Starting a queue manager, and seeing it to its end.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinSet;

use crate::auth::Authenticator;
use crate::board::{Board, Stopper, attend};
use crate::data_dir::DataDir;
use crate::front_desk::FrontDesk;
use crate::group::{self, Member};
use crate::init::Occasion;
use crate::listener::{Entrance, LOCAL_SEATS};
use crate::mailbox::Dismissal;
use crate::programs::{self, Site};
use crate::security::LocalUrl;
use crate::standby::{self, Instance};
use crate::stores::Stores;
use crate::{Config, ServerError, gateways, http, listener};

/// How long connections get to say goodbye once the stores are closed.
const FAREWELL: Duration = Duration::from_millis(500);

const ROLE_POLL: Duration = Duration::from_millis(100);

/// A running queue manager. It needs a Tokio runtime with I/O and time.
pub struct Server {
    board: Arc<Board>,
    role: Role,
    addresses: Vec<SocketAddr>,
    services: JoinSet<()>,
    /// Each with how many it has in all.
    seats: [(Arc<Semaphore>, u32); 2],
}

enum Role {
    Alone(Stores),
    Member(Box<Member>, FrontDesk),
    Instance(Box<Instance>),
}

async fn bind(address: SocketAddr, flag: &'static str) -> Result<TcpListener, ServerError> {
    TcpListener::bind(address).await.map_err(|source| ServerError::Listen { address, flag, source })
}

impl Server {
    /// Locks the data directory, recovers from it, and begins to accept clients.
    pub async fn start(config: &Config) -> Result<Self, ServerError> {
        let entrance = Entrance::new(config)?;
        let data = DataDir::lock_for(config)?;
        let mut sockets = Vec::new();
        for listener in &config.listeners {
            sockets.push(bind(listener.address, "--listen").await?);
        }
        let http = match bind(config.http, "--http").await {
            Err(error) if !config.http_required => {
                tracing::warn!(name: "BTN0010", "going on without HTTP: {error}");
                None
            }
            bound => Some(bound?),
        };
        let local = match config.dev {
            true => None,
            false => Some(bind((Ipv4Addr::LOCALHOST, 0).into(), "--listen").await?),
        };
        let addresses: Result<Vec<_>, _> = sockets.iter().map(TcpListener::local_addr).collect();
        let addresses = addresses.map_err(ServerError::system("read an address"))?;
        let local_address = local.as_ref().map(TcpListener::local_addr).transpose();
        let local_address = local_address.map_err(ServerError::system("read an address"))?;
        let secret_path = data.secret_path();
        let (board, role) = take_role(config, data, addresses[0]).await?;
        if let Some(tls) = &entrance.tls {
            board.watching.tls.get_or_init(|| tls.clone());
        }

        let mut services = JoinSet::new();
        let seats = [listener::connection_limit(), LOCAL_SEATS as u32]
            .map(|count| (Arc::new(Semaphore::new(count as usize)), count));
        let accept = |socket, entrance, seats: &[(Arc<Semaphore>, u32)]| {
            let seats = seats.iter().map(|(seats, _)| seats.clone()).collect();
            listener::accept(socket, entrance, board.clone(), seats)
        };
        for (socket, listener) in sockets.into_iter().zip(&config.listeners) {
            services.spawn(accept(socket, entrance.of(listener), &seats[..1]));
        }
        if let Some((socket, address)) = local.zip(local_address) {
            services.spawn(advertise(LocalUrl::new(&config.data, address), config, &board));
            services.spawn(accept(socket, entrance.local(), &seats));
        } else {
            LocalUrl::withdraw_any(&config.data);
        }
        services.spawn(gateways::run(board.clone(), entrance.clone()));
        let owner = local_address.map(|address| (address, secret_path.as_path()));
        let first = (entrance.of(&config.listeners[0]), seats[0].0.clone());
        let (site, (starting, started)) =
            (Site::new(config, &addresses, owner, first)?, oneshot::channel());
        services.spawn(programs::run(board.clone(), site, starting));
        // Whoever hears that it is ready may use its defined listeners too.
        let _ = started.await;
        if let Some(socket) = http {
            let (board, seats) = (board.clone(), seats[0].0.clone());
            services.spawn(http::serve(socket, http::Site::new(config, &entrance, board, seats)));
        }
        if let Some(tls) = entrance.tls {
            services.spawn(tls.follow_files());
        }
        services.spawn(board.watching.alerts.clone().run());
        Ok(Self { board, role, addresses, services, seats })
    }

    /// Where it accepts AMQP connections.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    pub fn stopper(&self) -> Stopper {
        Stopper(self.board.clone())
    }

    /// Runs until it is stopped, or a store fails. After a failure the process must end: only a
    /// restart can tell what the disk kept.
    pub async fn wait(mut self) -> Result<(), ServerError> {
        match self.role {
            Role::Alone(mut stores) => attend(&mut stores).await?,
            Role::Member(member, desk) => member.run(&self.board, desk).await?,
            Role::Instance(instance) => instance.run(&self.board).await?,
        }
        // Whoever asked for the stop may start another broker as soon as it is dismissed.
        self.services.shutdown().await;
        self.board
            .close()
            .into_iter()
            .for_each(|it| it.hub.dismiss_connections(Dismissal::Exiting));
        let farewell = async {
            for (seats, count) in &self.seats {
                let _ = seats.acquire_many(*count).await;
            }
        };
        let _ = tokio::time::timeout(FAREWELL, farewell).await;
        if let Some(audit) = &self.board.audit {
            let _ = tokio::time::timeout(FAREWELL, audit.flush()).await;
        }
        Ok(())
    }
}

/// Publishes the address now, and keeps it there. In a shared directory, the active instance does.
fn advertise(
    url: LocalUrl,
    config: &Config,
    board: &Arc<Board>,
) -> impl Future<Output = ()> + use<> {
    let (board, shares) =
        (board.clone(), config.sharing.standby && config.sharing.database.is_none());
    let must_wait = move || shares && board.current().is_none_or(|it| it.find_active.is_some());
    let is_late = must_wait();
    if !is_late {
        url.publish();
    }
    async move {
        while must_wait() {
            tokio::time::sleep(ROLE_POLL).await;
        }
        if is_late {
            url.publish();
        }
        std::future::pending().await
    }
}

/// Leaves the board ready for connections.
async fn take_role(
    config: &Config,
    data: DataDir,
    listener: SocketAddr,
) -> Result<(Arc<Board>, Role), ServerError> {
    let (settings, secret_path) = (engine_settings(config)?, data.secret_path());
    let auth = |common| match config.dev {
        true => Ok(Authenticator::Anyone),
        false => Authenticator::administrator(&secret_path, common),
    };
    let Some(group) = &config.group else {
        group::refuse_member(&data)?;
        if standby::is_needed(config, &data) {
            let (board, instance) = Instance::start(config, settings, data, listener).await?;
            return Ok((board, Role::Instance(Box::new(instance))));
        }
        let board = Board::new(auth(None)?, config, None)?;
        let mut stores = Stores::start(settings, data, &config.stores)?;
        board.open(&mut stores, Occasion::Start).await?;
        return Ok((board, Role::Alone(stores)));
    };
    let secret = group::secret(config, group)?;
    let auth = auth(Some(secret.administrator_password()))?;
    let address = group::advertised(config.advertise.as_deref(), listener, Some(group));
    let (member, group) = Member::start(config, (group, secret), settings, data, address).await?;
    let board = Board::new(auth, config, Some(group))?;
    let desk = member.open_desk(&board)?;
    board.put_through(&desk.shared);
    Ok((board, Role::Member(Box::new(member), desk)))
}

fn engine_settings(config: &Config) -> Result<baton_engine::Config, ServerError> {
    Ok(baton_engine::Config {
        name: config.name.clone(),
        create_on_use: config.dev,
        fresh_id: getrandom::u64().map_err(ServerError::system("get random numbers"))?,
        authorizes: !config.dev,
        audits: config.security.audit_log.is_some(),
        encoding: crate::amqp::ENCODING,
        cache_bytes: config.memory_limit,
        stop_timeout: config.stop_timeout.as_millis() as u64,
        ..baton_engine::Config::default()
    })
}
