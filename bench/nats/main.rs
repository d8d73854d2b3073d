//! The benchmark's client for NATS, which does not speak AMQP.

mod connection;
mod durable;
mod fan_out;
mod jetstream;
mod timing;

use std::net::SocketAddr;
use std::process::ExitCode;

use clap::{Parser, Subcommand, value_parser};
use tokio::task::LocalSet;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Options {
    #[arg(long)]
    server: SocketAddr,
    #[arg(long, value_name = "BYTES", value_parser = value_parser!(u32).range(8..=1 << 20))]
    size: u32,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Scenarios A and B
    Durable(durable::Options),
    /// Scenarios C and D
    FanOut(fan_out::Options),
    /// Build the backlog of scenario F
    Fill {
        count: u64,
        #[arg(long, value_parser = value_parser!(u64).range(1..))]
        queues: u64,
    },
    /// Wait for its first message
    First,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match LocalSet::new().run_until(run(Options::parse())).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("nats-load: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(Options { server, size, command }: Options) -> Result<()> {
    match command {
        Command::Durable(options) => println!("{}", durable::measure(server, size, options).await?),
        Command::FanOut(options) => println!("{}", fan_out::measure(server, size, options).await?),
        Command::Fill { count, queues } => jetstream::fill(server, size, count, queues).await?,
        Command::First => jetstream::first(server, size).await?,
    }
    Ok(())
}
