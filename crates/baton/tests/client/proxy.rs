//! A loopback proxy that loses bytes and cuts connections on demand.

use std::sync::{Arc, Mutex, MutexGuard};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use crate::support::Broker;

#[derive(Default)]
pub struct Direction(Mutex<Traffic>);

#[derive(Default)]
struct Traffic {
    /// How many more half frames pass, if not all.
    allowance: Option<usize>,
    lost: Vec<u8>,
    reads: usize,
}

impl Direction {
    /// Swallows everything from now until the next cut.
    pub fn lose(&self) {
        self.lose_after(0);
    }

    /// Lets this many halves of AMQP frames pass first.
    pub fn lose_after(&self, half_frames: usize) {
        let mut traffic = self.traffic();
        traffic.allowance = Some(half_frames);
        traffic.lost.clear();
    }

    pub fn has_lost_something(&self) -> bool {
        !self.traffic().lost.is_empty()
    }

    /// How many separate runs of bytes have passed.
    pub fn reads(&self) -> usize {
        self.traffic().reads
    }

    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.0.lock().unwrap()
    }

    async fn relay(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) {
        let mut input = Vec::with_capacity(256 << 10);
        while let Ok(1..) = from.read_buf(&mut input).await {
            let passing = self.traffic().sift(&mut input);
            if to.write_all(&passing).await.is_err() {
                return;
            }
        }
    }
}

impl Traffic {
    /// Takes the whole frames out of `input`, and gives what is to pass.
    fn sift(&mut self, input: &mut Vec<u8>) -> Vec<u8> {
        self.reads += 1;
        let (mut passing, mut rest) = (Vec::new(), &input[..]);
        while let Some((frame, after)) = frame_length(rest).and_then(|it| rest.split_at_checked(it))
        {
            let halves = self.allowance.map_or(2, |left| left.min(2));
            self.allowance = self.allowance.map(|left| left - halves);
            let (passed, lost) = frame.split_at(frame.len() * halves / 2);
            passing.extend_from_slice(passed);
            self.lost.extend_from_slice(lost);
            rest = after;
        }
        input.drain(..input.len() - rest.len());
        passing
    }
}

fn frame_length(input: &[u8]) -> Option<usize> {
    let start = input.first_chunk()?;
    Some(if start == b"AMQP" { 8 } else { u32::from_be_bytes(*start) as usize })
}

pub struct Proxy {
    pub url: String,
    pub requests: Direction,
    pub replies: Direction,
    cut: Notify,
    strand: Notify,
    stranded: Mutex<Option<TcpStream>>,
}

impl Proxy {
    /// Serves one connection at a time, until the test's runtime ends.
    pub async fn to(broker: &Broker) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("amqp://{}", listener.local_addr().unwrap());
        let (requests, replies, cut, strand, stranded) = Default::default();
        let proxy = Arc::new(Self { url, requests, replies, cut, strand, stranded });
        tokio::spawn(proxy.clone().serve(listener, broker.address.clone()));
        proxy
    }

    pub fn cut(&self) {
        self.cut.notify_one();
    }

    /// Cuts only the client's side, so that the broker does not notice.
    pub fn strand(&self) {
        self.strand.notify_one();
    }

    /// Hands the broker what the stranded connection had lost, and waits until it has hung up.
    pub async fn deliver_late(&self) {
        let Some(mut broker) = self.stranded.lock().unwrap().take() else { return };
        let lost = self.requests.traffic().lost.clone();
        // These fail if the broker has ended the connection already.
        let _ = broker.write_all(&lost).await;
        let _ = broker.shutdown().await;
        let _ = broker.read_to_end(&mut Vec::new()).await;
    }

    async fn serve(self: Arc<Self>, listener: TcpListener, address: String) {
        while let Ok((mut client, _)) = listener.accept().await {
            let Ok(mut broker) = TcpStream::connect(&address).await else { continue };
            client.set_nodelay(true).and(broker.set_nodelay(true)).unwrap();
            let ((from_client, to_client), (from_broker, to_broker)) =
                (client.split(), broker.split());
            tokio::select! {
                () = self.requests.relay(from_client, to_broker) => {}
                () = self.replies.relay(from_broker, to_client) => {}
                () = self.cut.notified() => {}
                () = self.strand.notified() => *self.stranded.lock().unwrap() = Some(broker),
            }
            self.requests.traffic().allowance = None;
            self.replies.traffic().allowance = None;
        }
    }
}
