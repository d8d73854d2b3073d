//! Starting a queue manager, and seeing it to its end.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use baton_engine::{Engine, StoreId};
use baton_store::Opened;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;

use crate::amqp::Shared;
use crate::auth::Authenticator;
use crate::data_dir::DataDir;
use crate::hub::{Hub, wall_clock};
use crate::store_thread::StoreThread;
use crate::{Config, ServerError, http, listener};

/// How long connections get to say goodbye once the stores are closed.
const FAREWELL: Duration = Duration::from_millis(500);

/// A running queue manager. It needs a Tokio runtime with I/O and time.
pub struct Server {
    hub: Arc<Hub>,
    addresses: Vec<SocketAddr>,
    services: JoinSet<()>,
    stores_ended: mpsc::UnboundedReceiver<Result<(), ServerError>>,
    seats: Arc<Semaphore>,
    seat_count: u32,
    data: Arc<DataDir>,
}

/// Stops a queue manager from outside, as a signal handler does.
#[derive(Clone)]
pub struct Stopper(Arc<Hub>);

impl Stopper {
    /// Lets units of work in flight finish, within the configured `stop_timeout`.
    pub fn quiesce(&self) {
        self.0.with_engine(|engine, now| engine.stop(false, None, now));
    }

    /// Backs them out.
    pub fn stop_now(&self) {
        self.0.with_engine(|engine, now| engine.stop(true, None, now));
    }
}

async fn bind(address: SocketAddr, flag: &'static str) -> Result<TcpListener, ServerError> {
    TcpListener::bind(address).await.map_err(|source| ServerError::Listen { address, flag, source })
}

impl Server {
    /// Locks the data directory, recovers from it, and begins to accept clients.
    pub async fn start(config: &Config) -> Result<Self, ServerError> {
        let data = Arc::new(DataDir::lock(&config.data)?);
        let mut sockets = Vec::new();
        for listener in &config.listeners {
            sockets.push(bind(listener.address, "--listen").await?);
        }
        let http = match bind(config.http, "--http").await {
            Err(error) if !config.http_required => {
                tracing::warn!("going on without HTTP: {error}");
                None
            }
            bound => Some(bound?),
        };
        let auth = match config.dev {
            true => Authenticator::Anyone,
            false => Authenticator::administrator(&data.secret_path())?,
        };
        let (hub, epoch, stores_ended) = start_engine(config, &data)?;

        let mut services = JoinSet::new();
        let shared = Arc::new(Shared { hub: hub.clone(), auth, name: config.name.clone(), epoch });
        let seat_count = listener::connection_limit();
        let seats = Arc::new(Semaphore::new(seat_count as usize));
        let mut addresses = Vec::new();
        for (socket, listener) in sockets.into_iter().zip(&config.listeners) {
            addresses.push(socket.local_addr().map_err(ServerError::system("read an address"))?);
            services.spawn(listener::accept(
                socket,
                listener.idle_timeout,
                shared.clone(),
                seats.clone(),
            ));
        }
        if let Some(socket) = http {
            services.spawn(http::serve(socket));
        }
        services.spawn(async move { shared.hub.keep_time().await });
        Ok(Self { hub, addresses, services, stores_ended, seats, seat_count, data })
    }

    /// Where it accepts AMQP connections.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    pub fn stopper(&self) -> Stopper {
        Stopper(self.hub.clone())
    }

    /// Runs until it is stopped, or a store fails. After a failure the process must end: only a
    /// restart can tell what the disk kept.
    pub async fn wait(mut self) -> Result<(), ServerError> {
        while let Some(ended) = self.stores_ended.recv().await {
            ended?;
        }
        // Whoever asked for the stop may start another broker as soon as it is dismissed.
        self.services.shutdown().await;
        drop(self.data);
        self.hub.dismiss_connections();
        let _ = tokio::time::timeout(FAREWELL, self.seats.acquire_many(self.seat_count)).await;
        Ok(())
    }
}

type StoresEnded = mpsc::UnboundedReceiver<Result<(), ServerError>>;

fn start_engine(
    config: &Config,
    data: &Arc<DataDir>,
) -> Result<(Arc<Hub>, u64, StoresEnded), ServerError> {
    let Opened { store, recovered, torn_tail } = data.open_journal()?;
    if let Some(torn) = torn_tail {
        tracing::warn!(
            "cut an incomplete last write of {} bytes at offset {} of {}; after a crash that is \
             normal, and nothing in it had been confirmed",
            torn.bytes,
            torn.offset,
            torn.path
        );
    }
    let settings = baton_engine::Config {
        name: config.name.clone(),
        create_on_use: config.dev,
        fresh_id: getrandom::u64().map_err(ServerError::system("get random numbers"))?,
        authorizes: !config.dev,
        encoding: crate::amqp::ENCODING,
        cache_bytes: config.memory_limit,
        stop_timeout: config.stop_timeout.as_millis() as u64,
        ..baton_engine::Config::default()
    };
    let engine = Engine::new(settings, recovered, wall_clock()).map_err(ServerError::Definition)?;
    let epoch = engine.epoch();
    // What is on its way when the disk fills must fit the journal's reserve.
    let hub = Arc::new(Hub::new(engine, data.store_config.segment_bytes as usize / 2));

    let (report, ended) = mpsc::unbounded_channel();
    let journal = StoreThread::new(StoreId::Journal, store, hub.clone());
    spawn("journal", report.clone(), move || journal.run())?;
    let (scratch_hub, data) = (hub.clone(), data.clone());
    spawn("scratch", report, move || {
        // Most queue managers never spill, and need no scratch files.
        if !scratch_hub.inboxes[StoreId::Scratch as usize].wait_for_work() {
            return Ok(());
        }
        let Some(store) = open_scratch(&data, &scratch_hub)? else { return Ok(()) };
        StoreThread::new(StoreId::Scratch, store, scratch_hub).run()
    })?;
    Ok((hub, epoch, ended))
}

/// Waits for room if the disk is full: that is no reason to stop the queue manager. `None` if it
/// stops first.
fn open_scratch(
    data: &DataDir,
    hub: &Hub,
) -> Result<Option<Box<dyn baton_store::Store>>, ServerError> {
    loop {
        let opened = data.open_scratch();
        let full = opened.as_ref().is_err_and(ServerError::is_disk_full);
        hub.with_engine(|engine, _| engine.set_full(StoreId::Scratch, full));
        if !full {
            return opened.map(|opened| Some(opened.store));
        } else if hub.inboxes[StoreId::Scratch as usize].closes_within(Duration::from_millis(200)) {
            return Ok(None);
        }
    }
}

fn spawn(
    name: &str,
    report: mpsc::UnboundedSender<Result<(), ServerError>>,
    work: impl FnOnce() -> Result<(), ServerError> + Send + 'static,
) -> Result<(), ServerError> {
    let run = move || {
        let crashed = || ServerError::system("go on")("a store's thread crashed");
        let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        drop(report.send(ended.unwrap_or_else(|_| Err(crashed()))));
    };
    let spawned = std::thread::Builder::new().name(name.to_owned()).spawn(run);
    spawned.map(drop).map_err(ServerError::system("start a thread"))
}
