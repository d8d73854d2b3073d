//! One subscriber's connection to the daemon.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use baton_amqp::{
    Attach, Config, Connection, Error, Event, IdleTimeout, LinkId, Open, SaslCode, SaslOffer,
};
use baton_client::bare::refusal_in;
use baton_model::refusal::Printable;
use baton_model::{ReasonCode, Refusal};
use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until, timeout};

use super::daemon::Host;
use super::subscription::{OUTPUT_LIMIT_BYTES, Subscription};
use super::upstream::{News, Upstream};
use crate::amqp::errors::{Scope, to_error};

const NAME: &str = "baton-multicast-daemon";
const PLAIN: &str = "PLAIN";
const ANONYMOUS: &str = "ANONYMOUS";
const MAX_LINKS: usize = 1024;
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const READ_BYTES: usize = 4 << 10;
/// A subscriber is not read while this much waits to be decoded, which is more than any frame.
const MAX_INPUT_BYTES: usize = 256 << 10;
/// Nor while it leaves this much unread, beside one message, since each request adds an answer.
const STALLED_OUTPUT_BYTES: usize = 16 * OUTPUT_LIMIT_BYTES;
const TWIN_CREDIT: u32 = 1024;
/// How long a closing connection waits for its last words to be taken.
const LINGER: Duration = Duration::from_secs(1);

struct Guest {
    host: Arc<Host>,
    wire: Connection,
    started: Instant,
    login: Option<(String, String)>,
    upstream: Upstream,
    subscriptions: BTreeMap<LinkId, Subscription>,
    /// The subscriber's link for each link to the queue manager.
    by_twin: BTreeMap<LinkId, LinkId>,
    twins_made: u64,
    /// The link that sent last, so that they take turns.
    last_sender: LinkId,
    bell: Arc<Notify>,
    is_open: bool,
    is_closed: bool,
}

pub async fn serve(mut socket: TcpStream, host: Arc<Host>, mut stopped: watch::Receiver<()>) {
    // It only costs latency.
    let _ = socket.set_nodelay(true);
    let (mut reader, mut writer) = socket.split();
    let (mut guest, mut input) = (Guest::new(host), BytesMut::new());
    loop {
        guest.on_input(&mut input);
        guest.send();
        if guest.is_closed || guest.wire.is_finished() {
            break;
        }
        let deadline = guest.wire.next_deadline().unwrap_or(guest.started.elapsed() + IDLE_TIMEOUT);
        let output = guest.wire.output();
        let may_read = input.len() < MAX_INPUT_BYTES
            && output.len() < STALLED_OUTPUT_BYTES.saturating_add(guest.host.config.max_backlog);
        input.reserve(READ_BYTES);
        tokio::select! {
            read = reader.read_buf(&mut input), if may_read => if !matches!(read, Ok(1..)) {
                return;
            },
            written = writer.write(output), if !output.is_empty() => match written {
                Ok(count @ 1..) => guest.wire.advance_output(count),
                _ => return,
            },
            news = guest.upstream.news() => guest.on_news(news),
            () = guest.bell.notified() => {}
            () = sleep_until(guest.started + deadline) => {
                guest.is_closed |= guest.wire.handle_timeout(guest.started.elapsed()).is_err();
            }
            _ = stopped.changed() => {
                let cause = "the multicast daemon is stopping";
                guest.close(&Refusal::new(ReasonCode::CONNECTION_BROKEN, "", cause));
            }
        }
    }
    let last_words = guest.wire.output().to_vec();
    drop(guest);
    // Closing a socket with unread input resets it, which could destroy the error on its way.
    let goodbye = async {
        writer.write_all(&last_words).await?;
        writer.shutdown().await?;
        tokio::io::copy(&mut reader, &mut tokio::io::sink()).await
    };
    let _ = timeout(LINGER, goodbye).await;
}

fn read_plain(response: &[u8]) -> Option<(String, String)> {
    match Vec::from_iter(str::from_utf8(response).ok()?.splitn(3, '\0'))[..] {
        [acting_as, user, password] if ["", user].contains(&acting_as) => {
            Some((user.to_owned(), password.to_owned()))
        }
        _ => None,
    }
}

// The wire's calls fail only once it is closed, which the loop above finds out by itself.
impl Guest {
    fn new(host: Arc<Host>) -> Self {
        let config = Config { max_links: MAX_LINKS, ..Config::default() };
        let offer = SaslOffer { mechanisms: vec![PLAIN.into(), ANONYMOUS.into()], required: false };
        Self {
            host,
            wire: Connection::server(config, offer, Duration::ZERO),
            started: Instant::now(),
            login: None,
            upstream: Upstream::Unknown,
            subscriptions: BTreeMap::new(),
            by_twin: BTreeMap::new(),
            twins_made: 0,
            last_sender: LinkId(0),
            bell: Arc::default(),
            is_open: false,
            is_closed: false,
        }
    }

    fn on_input(&mut self, input: &mut BytesMut) {
        loop {
            match self.wire.poll_event(input, self.started.elapsed()) {
                Ok(Some(event)) => self.on_event(event),
                Ok(None) => return,
                Err(error) => {
                    self.is_closed = true;
                    return tracing::warn!(
                        name: "BTN1003",
                        "closed a subscriber: {}",
                        Printable(&error.description)
                    );
                }
            }
        }
    }

    fn on_event(&mut self, event: Event) {
        match event {
            Event::SaslInit(init) => match (init.mechanism.as_str(), init.initial_response) {
                (ANONYMOUS, _) => drop(self.wire.sasl_outcome(SaslCode::Ok, None)),
                (PLAIN, None) => drop(self.wire.sasl_challenge(Bytes::new())),
                (PLAIN, Some(response)) => self.on_plain(&response),
                _ => drop(self.wire.sasl_outcome(SaslCode::Auth, None)),
            },
            Event::SaslResponse(response) => self.on_plain(&response),
            Event::Opened(open) => self.on_open(&open),
            Event::AttachRequested { link, attach, .. } => self.on_attach(link, &attach),
            Event::Flow { link, limit, drain } => {
                if let Some(subscription) = self.subscriptions.get_mut(&link) {
                    subscription.drain = drain.then_some(limit);
                }
            }
            Event::Detached { link, closed, .. } => {
                self.forget(link);
                self.wire.detach(link, closed, None);
            }
            Event::SessionEnded { links, .. } => links.into_iter().for_each(|it| self.forget(it)),
            Event::Closed { .. } => self.wire.close(None),
            _ => {}
        }
    }

    /// The queue manager judges the password at the open, where a refusal can say why.
    fn on_plain(&mut self, response: &[u8]) {
        self.login = read_plain(response);
        let code = if self.login.is_some() { SaslCode::Ok } else { SaslCode::Auth };
        let _ = self.wire.sasl_outcome(code, None);
    }

    fn on_open(&mut self, open: &Open) {
        let mut builder = self.host.config.manager.clone().client_id(&open.container_id);
        if let Some((user, password)) = self.login.take() {
            builder = builder.credentials(user, password);
        } else if self.host.has_certificate {
            let cause = "an anonymous subscriber would be taken for the daemon's certificate";
            let refusal = Refusal::new(ReasonCode::NOT_AUTHORIZED, "", cause);
            return self.close(&refusal.with_remedy("Give a user and a password."));
        }
        self.upstream = Upstream::dial(builder);
    }

    fn on_attach(&mut self, link: LinkId, attach: &Attach) {
        match Subscription::new(attach, self.host.config.max_backlog, self.bell.clone()) {
            Ok(subscription) => {
                self.subscriptions.insert(link, subscription);
                self.ask_for_twin(link);
            }
            Err(refusal) => self.refuse(link, &refusal),
        }
    }

    fn ask_for_twin(&mut self, link: LinkId) {
        let Some(bare) = self.upstream.connection() else { return };
        let Some(subscription) = self.subscriptions.get_mut(&link) else { return };
        self.twins_made += 1;
        match bare.amqp.attach(bare.session, subscription.request(self.twins_made.to_string())) {
            Ok(twin) => {
                subscription.twin = Some(twin);
                self.by_twin.insert(twin, link);
            }
            Err(error) => {
                self.refuse(link, &Refusal::new(ReasonCode::OPTIONS_ERROR, "", error.to_string()));
            }
        }
    }

    fn on_news(&mut self, news: News) {
        match news {
            News::Connected if !self.is_open => {
                let mut ours = Open::new(NAME);
                ours.properties.insert("product", NAME);
                ours.properties.insert("version", env!("CARGO_PKG_VERSION"));
                let idle = IdleTimeout::after(IDLE_TIMEOUT);
                self.is_open = self.wire.open(ours, idle, self.started.elapsed()).is_ok();
            }
            News::Connected => {
                let links = Vec::from_iter(self.subscriptions.keys().copied());
                links.into_iter().for_each(|link| self.ask_for_twin(link));
            }
            News::Event(Event::Attached { link: twin, attach, .. }) if !attach.is_refusal() => {
                self.on_granted(twin, &attach);
            }
            News::Event(Event::Transfer(transfer)) => {
                let link = self.by_twin.get(&transfer.link);
                if let Some(subscription) = link.and_then(|it| self.subscriptions.get_mut(it)) {
                    subscription.on_transfer(&transfer);
                    self.renew_credit(transfer.link);
                }
            }
            News::Event(Event::Detached { link, error, .. }) => self.on_twin_gone(link, error),
            News::Event(_) => {}
            News::Lost(refusal) => self.on_outage(&refusal.cause),
            News::Ended(refusal) => self.close(&refusal),
        }
    }

    fn on_granted(&mut self, twin: LinkId, grant: &Attach) {
        let Some(&link) = self.by_twin.get(&twin) else { return };
        let Some(subscription) = self.subscriptions.get_mut(&link) else { return };
        let accepted = subscription.on_granted(grant, &self.host).and_then(|answer| {
            let accepted = answer.map_or(Ok(()), |answer| self.wire.accept(link, answer));
            accepted.map_err(|it| Refusal::new(ReasonCode::OPTIONS_ERROR, "", it.to_string()))
        });
        match accepted {
            Ok(()) => self.renew_credit(twin),
            Err(refusal) => self.refuse(link, &refusal),
        }
    }

    /// The inbox sets the bound, so a slow subscriber never holds the queue manager up.
    fn renew_credit(&mut self, twin: LinkId) {
        let bare = self.upstream.connection();
        if let Some(bare) = bare.filter(|bare| bare.amqp.credit(twin) < TWIN_CREDIT / 2) {
            let _ = bare.amqp.set_credit(twin, TWIN_CREDIT);
        }
    }

    fn on_twin_gone(&mut self, twin: LinkId, error: Option<Error>) {
        self.upstream.connection().into_iter().for_each(|bare| bare.amqp.detach(twin, true, None));
        let Some(link) = self.by_twin.remove(&twin) else { return };
        let refusal = error.as_ref().map(refusal_in);
        let cause = refusal.as_ref().map_or("", |refusal| &refusal.cause);
        match refusal.as_ref().map(|refusal| refusal.code) {
            // A channel has started or stopped, and the next answer says how things stand.
            Some(ReasonCode::MESSAGES_LOST) => {
                self.subscriptions.entry(link).and_modify(|it| it.interrupt(cause));
                self.ask_for_twin(link);
            }
            Some(ReasonCode::Q_MGR_QUIESCING | ReasonCode::Q_MGR_STOPPING) => {
                self.upstream.redial();
                self.on_outage(cause);
            }
            _ => {
                self.forget(link);
                self.wire.detach(link, true, error);
            }
        }
    }

    fn on_outage(&mut self, cause: &str) {
        let cause = format!("the daemon lost its connection to the queue manager: {cause}");
        self.by_twin.clear();
        self.subscriptions.values_mut().for_each(|subscription| subscription.interrupt(&cause));
    }

    /// Gives each link a turn, until the output is full.
    fn send(&mut self) {
        let mut idle = 0;
        while idle < self.subscriptions.len() && self.wire.output_len() < OUTPUT_LIMIT_BYTES {
            let later = self.subscriptions.range(LinkId(self.last_sender.0 + 1)..);
            let Some((&link, _)) = later.chain(&self.subscriptions).next() else { return };
            let subscription = self.subscriptions.get_mut(&link).expect("found above");
            self.last_sender = link;
            idle += 1;
            loop {
                match subscription.send(&mut self.wire, link, self.host.config.on_loss) {
                    Ok(true) => {}
                    Ok(false) => break,
                    Err(refusal) => {
                        idle -= 1;
                        break self.refuse(link, &refusal);
                    }
                }
            }
        }
    }

    fn refuse(&mut self, link: LinkId, refusal: &Refusal) {
        self.forget(link);
        self.wire.refuse(link, to_error(refusal, Scope::LinkOrDelivery, false));
    }

    fn forget(&mut self, link: LinkId) {
        if let Some(twin) = self.subscriptions.remove(&link).and_then(|it| it.twin) {
            self.by_twin.remove(&twin);
            self.upstream
                .connection()
                .into_iter()
                .for_each(|bare| bare.amqp.detach(twin, true, None));
        }
    }

    fn close(&mut self, refusal: &Refusal) {
        self.wire.close(Some(to_error(refusal, Scope::Connection, false)));
        self.is_closed = true;
    }
}
