//! A loopback proxy that loses the reply to a chosen request, and withholds the requests after it.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use crate::server::Postgres;

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// The client's side is closed.
    Cut,
    /// Nothing more is heard.
    Hang,
}

/// The database's side of a failed connection, which it still takes to be alive.
pub struct Stranded {
    server: TcpStream,
    withheld: Vec<u8>,
}

impl Stranded {
    /// Hands the database what was withheld, and waits until it has hung up.
    pub fn deliver_late(mut self) {
        // These fail if it has ended the connection already.
        let _ = self.server.write_all(&self.withheld);
        let _ = self.server.shutdown(Shutdown::Write);
        let _ = self.server.read_to_end(&mut Vec::new());
    }
}

/// The fault, and how many requests are answered before it.
type Plan = Arc<Mutex<Option<(Fault, usize)>>>;

pub struct Proxy {
    pub url: String,
    plan: Plan,
    stranded: Receiver<Stranded>,
}

impl Proxy {
    pub fn to(postgres: &Postgres) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let url = format!("postgresql://baton@{address}/postgres?sslmode=disable");
        let (plan, (strand, stranded), port) = (Plan::default(), channel(), postgres.port);
        let proxy = Self { url, plan: plan.clone(), stranded };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (plan, strand) = (plan.clone(), strand.clone());
                std::thread::spawn(move || relay(client, port, &plan, &strand));
            }
        });
        proxy
    }

    pub fn fail_after(&self, requests: usize, fault: Fault) {
        *self.plan.lock().unwrap() = Some((fault, requests));
    }

    /// Calls off the fault, and says whether it was still to come.
    pub fn relent(&self) -> bool {
        self.plan.lock().unwrap().take().is_some()
    }

    /// Waits until the client has given up a failed connection.
    pub fn stranded(&self) -> Stranded {
        self.stranded.recv().unwrap()
    }
}

/// Passes one request and its whole reply at a time.
fn relay(
    mut client: TcpStream,
    port: u16,
    plan: &Plan,
    strand: &Sender<Stranded>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let mut request = Vec::new();
    read_counted(&mut client, &mut request)?;
    loop {
        server.write_all(&request)?;
        let reply = read_through(&mut server, b"Z")?;
        let mut planned = plan.lock().unwrap();
        if let Some((fault, _)) = planned.take_if(|(_, answered)| *answered == 0) {
            drop(planned);
            if fault == Fault::Cut {
                client.shutdown(Shutdown::Write)?;
            }
            let mut withheld = Vec::new();
            let _ = client.read_to_end(&mut withheld);
            return strand.send(Stranded { server, withheld }).map_err(io::Error::other);
        }
        planned.iter_mut().for_each(|(_, answered)| *answered -= 1);
        drop(planned);
        client.write_all(&reply)?;
        request = read_through(&mut client, b"SQ")?;
    }
}

/// Reads messages, up to one of these types.
fn read_through(stream: &mut TcpStream, last: &[u8]) -> io::Result<Vec<u8>> {
    let (mut bytes, mut kind) = (Vec::new(), [0]);
    while !last.contains(&kind[0]) {
        stream.read_exact(&mut kind)?;
        bytes.extend(kind);
        read_counted(stream, &mut bytes)?;
    }
    Ok(bytes)
}

fn read_counted(stream: &mut TcpStream, bytes: &mut Vec<u8>) -> io::Result<()> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    bytes.extend(length);
    stream.take(u64::from(u32::from_be_bytes(length)) - 4).read_to_end(bytes).map(drop)
}
