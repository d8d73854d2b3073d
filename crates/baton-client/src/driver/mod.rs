//! The task that owns the socket: it connects, reads, writes, keeps time and reconnects.

mod dial;
mod handshake;
mod login;
mod scram;

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use baton_tls::Connector;
use bytes::BytesMut;
use tokio::time::{Instant, sleep};

use crate::bare::{Bare, Stream};
use crate::builder::Settings;
use crate::handle::{Owner, Shared};
use crate::socket::Reader;
use crate::state::State;
use crate::url::Url;
use crate::{Error, ReasonCode, Refusal, Result};
use dial::Dialler;

/// Received messages are slices of an input buffer of this size.
const INPUT_BYTES: usize = 256 << 10;
/// With less room than this left, the next read gets a fresh buffer.
const MIN_READ_BYTES: usize = 32 << 10;
/// How long output that no one waits for may wait for more to share its write.
const LINGER: Duration = Duration::from_millis(1);

/// Starts the task, which runs until the client has ended.
pub fn start(url: Url, settings: Settings) -> Result<Arc<Owner>> {
    let tls = settings.security.connector(url.is_tls)?;
    let shared = Arc::new(Shared::new(settings));
    let task = run(Running(shared.clone()), url, tls);
    if shared.settings.on_current_runtime {
        tokio::spawn(task);
    } else {
        spawn_thread(task).map_err(|error| {
            let cause = format!("the client's thread cannot start: {error}");
            Refusal::new(ReasonCode::RESOURCE_PROBLEM, "", cause)
                .with_remedy("Raise this process's limits on threads and open files.")
        })?;
    }
    Ok(Arc::new(Owner(shared)))
}

/// Makes one connection, for the caller to run.
pub async fn dial(url: Url, settings: Settings) -> Result<Bare> {
    let (is_tls, tls) = (url.is_tls, settings.security.connector(url.is_tls)?);
    let (wire, peer, reader, input) = Dialler::new(url, tls, &settings).connect(false).await?;
    let (amqp, session, writer, started) = wire.into_parts();
    let address = reader.peer_address().map_err(Error::broken)?;
    let stream = Stream { reader, writer, input };
    Ok(Bare { amqp, session, started, name: peer.container_id, address, is_tls, stream })
}

fn spawn_thread(task: impl Future<Output = ()> + Send + 'static) -> io::Result<()> {
    let thread = std::thread::Builder::new().name("baton-client".to_owned());
    let body = move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime.block_on(task),
        Err(error) => {
            tracing::error!(name: "BTN1104", "the client's runtime cannot start: {error}")
        }
    };
    thread.spawn(body).map(drop)
}

/// Ends the client if its task is dropped, as when the runtime shuts down.
struct Running(Arc<Shared>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.lock().end(Error::broken("the runtime that ran the connection has stopped"));
    }
}

async fn run(running: Running, url: Url, tls: Option<Connector>) {
    let shared = &*running.0;
    shared.runtime.get_or_init(tokio::runtime::Handle::current);
    let mut dialler = Dialler::new(url, tls, &shared.settings);
    loop {
        let has_doubts = shared.lock().has_doubts();
        let dialled = tokio::select! {
            biased;
            () = shared.until(|state| state.has_ended().then_some(())) => return,
            dialled = dialler.connect(has_doubts) => dialled,
        };
        let (wire, peer, reader, input) = match dialled {
            Ok(connection) => connection,
            Err(error) => return shared.lock().end(error),
        };
        shared.lock().connect(wire, peer);
        serve(shared, reader, input).await;
        let mut state = shared.lock();
        state.stop_lingering();
        if !state.has_ended() {
            tracing::warn!(name: "BTN1103", "reconnecting: {}", state.last_loss().refusal().cause);
        }
    }
}

/// Runs one connection until it is lost or closed.
async fn serve(shared: &Shared, mut reader: Reader, mut input: BytesMut) {
    let mut timer = pin!(sleep(Duration::ZERO));
    let mut linger = pin!(sleep(Duration::ZERO));
    let mut is_lingering = false;
    shared.lock().receive(&mut input);
    loop {
        if input.capacity() - input.len() < MIN_READ_BYTES {
            input.reserve(INPUT_BYTES);
        }
        let mut state = tokio::select! {
            biased;
            () = &mut timer => {
                // After this process was held up, unread input shows that the broker was not.
                let read = reader.try_read(&mut input);
                let mut state = shared.lock();
                on_read(&mut state, read, &mut input);
                timer.as_mut().reset(state.handle_timeout());
                state
            }
            () = &mut linger, if is_lingering => {
                is_lingering = false;
                let mut state = shared.lock();
                state.stop_lingering();
                state
            }
            read = reader.read(&mut input) => {
                let mut state = shared.lock();
                on_read(&mut state, read, &mut input);
                state
            }
            () = poll_fn(|context| shared.lock().poll_output(context)) => shared.lock(),
        };
        if state.write_if_due() {
            is_lingering = true;
            linger.as_mut().reset(Instant::now() + LINGER);
        }
        if !state.is_connected() {
            return;
        }
    }
}

fn on_read(state: &mut State, read: io::Result<usize>, input: &mut BytesMut) {
    match read {
        Ok(0) => state.disconnect(Error::broken("the broker's end of the connection went away")),
        Ok(_) => state.receive(input),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
        Err(error) => state.disconnect(Error::broken(format!("the connection failed: {error}"))),
    }
}
