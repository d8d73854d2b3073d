//! A loopback proxy that loses bytes and cuts connections on demand.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use crate::support::Broker;

#[derive(Default)]
pub struct Direction {
    is_losing: AtomicBool,
    lost_bytes: AtomicUsize,
    reads: AtomicUsize,
}

impl Direction {
    /// Swallows everything from now until the next cut.
    pub fn lose(&self) {
        self.is_losing.store(true, SeqCst);
    }

    pub fn has_lost_something(&self) -> bool {
        self.lost_bytes.load(SeqCst) > 0
    }

    /// How many separate runs of bytes have passed.
    pub fn reads(&self) -> usize {
        self.reads.load(SeqCst)
    }

    async fn relay(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = from.read(&mut buffer).await {
            self.reads.fetch_add(1, SeqCst);
            if self.is_losing.load(SeqCst) {
                self.lost_bytes.fetch_add(count, SeqCst);
            } else if to.write_all(&buffer[..count]).await.is_err() {
                return;
            }
        }
    }
}

pub struct Proxy {
    pub url: String,
    pub requests: Direction,
    pub replies: Direction,
    cut: Notify,
}

impl Proxy {
    /// Serves one connection at a time, until the test's runtime ends.
    pub async fn to(broker: &Broker) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("amqp://{}", listener.local_addr().unwrap());
        let (requests, replies) = Default::default();
        let proxy = Arc::new(Self { url, requests, replies, cut: Notify::new() });
        tokio::spawn(proxy.clone().serve(listener, broker.address.clone()));
        proxy
    }

    pub fn cut(&self) {
        self.cut.notify_one();
    }

    async fn serve(self: Arc<Self>, listener: TcpListener, address: String) {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut broker = TcpStream::connect(&address).await.unwrap();
            client.set_nodelay(true).and(broker.set_nodelay(true)).unwrap();
            let ((from_client, to_client), (from_broker, to_broker)) =
                (client.split(), broker.split());
            tokio::select! {
                () = self.requests.relay(from_client, to_broker) => {}
                () = self.replies.relay(from_broker, to_client) => {}
                () = self.cut.notified() => {}
            }
            self.requests.is_losing.store(false, SeqCst);
            self.replies.is_losing.store(false, SeqCst);
        }
    }
}
