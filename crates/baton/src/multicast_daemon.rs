//! `baton multicast-daemon`.

use std::io::Write;
use std::net::SocketAddr;

use baton_model::units::parse_size;
use baton_server::multicast::{Daemon, DaemonConfig, OnLoss};
use clap::{Args, ValueEnum};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::signals::Signals;

const LEAST_BACKLOG: u64 = 512 << 10;

#[derive(Args)]
#[command(after_help = "Subscribers log in to the daemon as they would to the queue manager, \
so its --url has no user.

Examples:
  baton multicast-daemon --url amqps://qm1.example.com,qm2.example.com --ca ca.pem")]
pub struct MulticastDaemon {
    /// Where subscribers connect, without TLS
    #[arg(long, default_value = "127.0.0.1:7444", value_name = "ADDRESS:PORT")]
    listen: SocketAddr,
    /// The network interface to receive on [default: the one that leads to the sender]
    #[arg(long, value_name = "NAME|ADDRESS")]
    interface: Option<String>,
    /// The most that waits for one subscriber; then it loses messages, and is told
    #[arg(long, default_value = "16MiB", value_name = "SIZE", value_parser = parse_backlog)]
    max_backlog: u64,
    /// How a subscriber is told that it has missed messages
    #[arg(long, default_value = "notice", value_name = "HOW")]
    on_loss: Telling,
}

#[derive(Clone, Copy, ValueEnum)]
enum Telling {
    /// By a message with the property BATON_LOST, in their place
    Notice,
    /// Its subscription ends with an error
    Close,
}

fn parse_backlog(text: &str) -> Result<u64, String> {
    let bytes = Some(parse_size(text)?).filter(|bytes| *bytes >= LEAST_BACKLOG);
    bytes.ok_or("expected at least 512KiB".to_owned())
}

impl MulticastDaemon {
    pub async fn run(self, context: &Context) -> Outcome {
        tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
        let mut signals = Signals::catch()?;
        let config = DaemonConfig {
            manager: context.builder()?,
            listen: self.listen,
            interface: self.interface.unwrap_or_default(),
            max_backlog: usize::try_from(self.max_backlog).unwrap_or(usize::MAX),
            on_loss: match self.on_loss {
                Telling::Notice => OnLoss::Notice,
                Telling::Close => OnLoss::Close,
            },
        };
        let daemon = Daemon::bind(config).await.map_err(Failure::new)?;
        let address = daemon.address();
        // Whoever started us may not be reading.
        let _ = writeln!(std::io::stdout(), "The multicast daemon is ready at amqp://{address}");
        daemon.run(signals.next()).await;
        Ok(())
    }
}
