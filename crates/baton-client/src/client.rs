//! The client.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::admin::{self, Admin};
use crate::cache::Cache;
use crate::handle::Owner;
use crate::{
    Browser, ClientBuilder, Consumer, ConsumerOptions, Delivery, Error, Message, Producer, Result,
    UnitOfWork, Wait, consumer,
};

/// A connection to a queue manager, which mends itself when it is lost. Cheap to clone.
///
/// It closes in the background when its last clone and handle are dropped. Call
/// [`close`](Self::close) to know that the broker has everything.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    producers: Mutex<Cache<Producer>>,
    publishers: Mutex<Cache<Producer>>,
    consumers: Mutex<Cache<Consumer>>,
    streaming_consumers: Mutex<Cache<Consumer>>,
    pub relay: OnceLock<Producer>,
    pub admin: tokio::sync::Mutex<Option<admin::Line>>,
    /// The token queues on which this client has a worker.
    pub token_queues: Mutex<HashSet<String>>,
    pub owner: Arc<Owner>,
}

impl Client {
    /// Connects to `amqp://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...]` with the default settings.
    pub async fn connect(url: &str) -> Result<Self> {
        Self::builder(url).connect().await
    }

    /// Starts to set up a client. A bad URL is reported when it connects.
    pub fn builder(url: &str) -> ClientBuilder {
        ClientBuilder::new(url)
    }

    pub(crate) fn new(owner: Arc<Owner>) -> Self {
        Self(Arc::new(Inner {
            producers: Mutex::default(),
            publishers: Mutex::default(),
            consumers: Mutex::default(),
            streaming_consumers: Mutex::default(),
            relay: OnceLock::new(),
            admin: tokio::sync::Mutex::default(),
            token_queues: Mutex::default(),
            owner,
        }))
    }

    /// Puts a message and waits until the broker has it. See [`Producer::put`].
    ///
    /// The queue stays open for output, until [`close_queue`](Self::close_queue).
    pub async fn put(&self, queue: &str, message: impl Into<Message>) -> Result<()> {
        self.cached_producer(queue).put(message).await
    }

    /// Publishes a message, and waits until every subscription that matches has it.
    pub async fn publish(&self, topic: &str, message: impl Into<Message>) -> Result<()> {
        self.cached_publisher(topic).put(message).await
    }

    /// Takes and acknowledges the next message, or gives `None` if none comes within `wait`.
    ///
    /// To keep the message safe until it is processed, use a [`Consumer`] or a [`UnitOfWork`].
    /// The queue stays open for input, until [`close_queue`](Self::close_queue).
    pub async fn get(&self, queue: &str, wait: impl Into<Wait>) -> Result<Option<Message>> {
        Ok(self.cached_consumer(queue).get(wait).await?.map(Delivery::ack))
    }

    /// Opens a queue for reading without consuming.
    pub async fn browse(&self, queue: &str) -> Result<Browser> {
        self.browse_matching(queue, "").await
    }

    /// [`browse`](Self::browse), showing only the messages that match a JMS selector.
    pub async fn browse_matching(&self, queue: &str, selector: &str) -> Result<Browser> {
        Browser::open(self.owner(), queue, selector).await
    }

    /// Opens a queue for output.
    pub async fn producer(&self, queue: &str) -> Result<Producer> {
        let producer = Producer::attach(self.owner(), queue);
        producer.link.opened().await.map(|_| producer)
    }

    /// Opens a topic for output: each put is a publication.
    pub async fn publisher(&self, topic: &str) -> Result<Producer> {
        let publisher = Producer::attach_to_topic(self.owner(), topic);
        publisher.link.opened().await.map(|_| publisher)
    }

    /// Opens a queue for shared input, without prefetch.
    pub async fn consumer(&self, queue: &str) -> Result<Consumer> {
        self.consumer_with(queue, ConsumerOptions::new()).await
    }

    /// Opens a queue for input.
    pub async fn consumer_with(&self, queue: &str, options: ConsumerOptions) -> Result<Consumer> {
        Consumer::attach(self.owner(), consumer::from_queue(queue), &options).opened().await
    }

    /// Makes a queue that only the returned consumer reads. Others put to its
    /// [`address`](Consumer::address).
    ///
    /// The queue goes with the consumer or the connection. A get that is waiting then fails with
    /// 2009, and the consumer gets a new, empty queue with the next connection.
    pub async fn temporary_queue(&self) -> Result<Consumer> {
        self.temporary_queue_with(ConsumerOptions::new()).await
    }

    /// [`temporary_queue`](Self::temporary_queue) with options.
    pub async fn temporary_queue_with(&self, options: ConsumerOptions) -> Result<Consumer> {
        Consumer::attach(self.owner(), consumer::from_temporary_queue(), &options).opened().await
    }

    /// Makes a topic to which the returned consumer subscribes. Others publish to its
    /// [`address`](Consumer::address).
    ///
    /// It goes, and is replaced, as a [`temporary_queue`](Self::temporary_queue) is.
    pub async fn temporary_topic(&self) -> Result<Consumer> {
        let options = ConsumerOptions::new();
        Consumer::attach(self.owner(), consumer::from_temporary_topic(), &options).opened().await
    }

    /// Begins a unit of work. Several may be open at once.
    ///
    /// Only the first costs a round trip, since each commit or backout prepares the next.
    pub async fn begin(&self) -> Result<UnitOfWork> {
        UnitOfWork::begin(self).await
    }

    /// The admin commands.
    pub fn admin(&self) -> Admin {
        Admin::new(self.clone())
    }

    /// The name that operators see.
    pub fn client_id(&self) -> &str {
        &self.owner().settings.client_id
    }

    /// The name of the queue manager that it last reached.
    pub fn manager_name(&self) -> String {
        self.owner().lock().manager_name()
    }

    /// What the broker that it last reached calls its software, if it says.
    #[doc(hidden)]
    pub fn broker_product(&self) -> Option<String> {
        self.owner().lock().broker_product()
    }

    /// Whether there is a connection at this moment.
    pub fn is_connected(&self) -> bool {
        self.owner().lock().is_connected()
    }

    /// Waits until there is a connection. Fails if the client has ended.
    pub async fn connected(&self) -> Result<()> {
        self.owner().until(|state| state.connected().transpose()).await
    }

    /// Waits until the client has ended, and tells why. One that does not reconnect ends with its
    /// connection.
    pub async fn ended(&self) -> Error {
        self.owner().until(|state| state.check_usable().err()).await
    }

    /// Closes the handles that calls naming this queue have left open.
    pub async fn close_queue(&self, queue: &str) -> Result<()> {
        let producer = self.0.producers.lock().remove(queue);
        let consumers = [&self.0.consumers, &self.0.streaming_consumers];
        let consumers = consumers.map(|cache| cache.lock().remove(queue));
        if let Some(producer) = producer {
            producer.close().await?;
        }
        for consumer in consumers.into_iter().flatten() {
            consumer.close().await?;
        }
        Ok(())
    }

    /// Closes the connection, for every clone and handle.
    ///
    /// It waits up to 30 s for queued puts to be confirmed and acknowledgements to be durable.
    /// Open units of work are backed out.
    ///
    /// It does not wait out an outage: without a connection it ends at once, and fails if that
    /// gives up a put or a commit. To wait, call [`connected`](Self::connected) first.
    pub async fn close(&self) -> Result<()> {
        self.owner().lock().begin_close();
        self.owner().until(|state| state.closed()).await
    }

    pub(crate) fn owner(&self) -> &Arc<Owner> {
        &self.0.owner
    }

    pub(crate) fn cached_producer(&self, queue: &str) -> Producer {
        self.0.producers.lock().get_or_open(queue, || Producer::attach(self.owner(), queue))
    }

    pub(crate) fn cached_publisher(&self, topic: &str) -> Producer {
        let open = || Producer::attach_to_topic(self.owner(), topic);
        self.0.publishers.lock().get_or_open(topic, open)
    }

    pub(crate) fn cached_streaming_consumer(&self, queue: &str) -> Consumer {
        self.0.streaming_consumers.lock().get_or_open(queue, || {
            let options = ConsumerOptions::new().streaming(true);
            Consumer::attach(self.owner(), consumer::from_queue(queue), &options)
        })
    }

    pub(crate) fn cached_consumer(&self, queue: &str) -> Consumer {
        self.0.consumers.lock().get_or_open(queue, || {
            Consumer::attach(self.owner(), consumer::from_queue(queue), &ConsumerOptions::new())
        })
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("client_id", &self.client_id())
            .field("is_connected", &self.is_connected())
            .finish()
    }
}
