//! Asking another node, one request at a time.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use openraft::AsyncRuntime;
use tokio::sync::oneshot;

use crate::message::{Answer, Numbered, Request};
use crate::{Host, Link};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// A connection that is made when it is needed. A call on it may be dropped at any point.
pub struct Line<H> {
    host: Arc<H>,
    address: String,
    link: Option<Link>,
    connecting: Option<oneshot::Receiver<io::Result<Link>>>,
    calls: u64,
}

impl<H: Host> Line<H> {
    pub fn new(host: Arc<H>, address: String) -> Self {
        Self { host, address, link: None, connecting: None, calls: 0 }
    }

    pub fn hang_up(&mut self) {
        (self.link, self.connecting) = (None, None);
    }

    /// It outlives the call, since a heartbeat is given less time than a distant handshake takes.
    async fn connect(&mut self) -> Result<Link, String> {
        let connecting = self.connecting.get_or_insert_with(|| {
            let ((mut made, link), host) = (oneshot::channel(), self.host.clone());
            let address = self.address.clone();
            drop(H::Runtime::spawn(async move {
                tokio::select! {
                    biased;
                    () = made.closed() => {}
                    link = H::Runtime::timeout(CONNECT_TIMEOUT, host.connect(&address)) => {
                        drop(made.send(link.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))));
                    }
                }
            }));
            link
        });
        let link = connecting.await;
        self.connecting = None;
        link.map_err(|why| why.to_string())?.map_err(|why| why.to_string())
    }

    pub async fn call(&mut self, content: Request, bodies: Vec<Bytes>) -> Result<Answer, String> {
        self.exchange(content, bodies).await.map(|(answer, _)| answer)
    }

    /// Returns the answer's bodies too.
    pub async fn exchange(
        &mut self,
        content: Request,
        bodies: Vec<Bytes>,
    ) -> Result<(Answer, Vec<Bytes>), String> {
        self.calls += 1;
        let frame = Numbered { number: self.calls, content }.encode(bodies);
        let link = match self.link.take().filter(|link| !link.outgoing.is_closed()) {
            Some(link) => link,
            None => self.connect().await?,
        };
        let link = self.link.insert(link);
        if link.outgoing.send(frame).await.is_ok() {
            while let Some(frame) = link.incoming.recv().await {
                match Numbered::decode(&frame)? {
                    Numbered { number, .. } if number != self.calls => {}
                    Numbered { content: Answer::Refused(cause), .. } => return Err(cause),
                    Numbered { content, .. } => return Ok((content, frame.bodies)),
                }
            }
        }
        self.hang_up();
        Err("it closed the connection".to_owned())
    }
}
