//! The `baton` command.

mod access;
mod alert;
mod arguments;
mod attributes;
mod backup;
mod bench;
mod bridge;
mod cert;
mod compat;
mod completions;
mod connection;
mod consume;
mod context;
mod demo;
mod diagnose;
mod dlq;
mod ems;
mod entry;
mod estate;
mod explain;
mod export;
mod failure;
mod gateway;
mod get;
mod key;
mod local;
mod log;
mod logging;
mod man;
mod manager;
mod moving;
mod mqsc;
mod multicast_daemon;
mod nodes;
mod output;
mod plugin;
mod progress;
mod put;
mod queue;
mod replica;
mod request;
mod serve;
mod signals;
mod spool;
mod status;
mod store;
mod subscribe;
mod subscription;
mod take;
mod target;
mod token;
mod top;
mod topic;
mod trace;
mod transaction;
mod trigger_monitor;
mod unload;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use baton_model::admin::EntryKind;
use clap::error::ErrorKind;
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use context::Context;
use failure::{Failure, Outcome, without_passwords};
use target::{Binding, Target};

#[global_allocator]
static ALLOCATOR: baton_memory::Allocator = baton_memory::Allocator;

#[derive(Parser)]
#[command(version, about, max_term_width = 100)]
#[command(after_help = "Exit status: 0 done, 1 refused or failed, 2 wrong usage.

Examples:
  baton demo
  baton serve --dev
  baton put ORDERS 'one anvil'
  baton get ORDERS")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: Context,
}

#[derive(Subcommand)]
enum Command {
    /// Run a queue manager
    Serve(serve::Serve),
    /// Put messages on a queue
    Put(put::Put),
    /// Take messages from a queue
    Get(get::Get),
    /// Show a queue's messages without taking them
    Browse(get::Browse),
    /// Handle messages as they come, each in a unit of work
    Consume(consume::Consume),
    /// Publish messages to a topic
    Publish(put::Publish),
    /// Print what is published to a topic
    Subscribe(subscribe::Subscribe),
    /// Put a request on a queue, and print its reply
    Request(request::Request),
    /// Move messages from one queue to another: all or none
    Move(moving::Move),
    /// Write a queue's messages to a file, as dmpmqmsg does or in JSON Lines
    Unload(unload::Unload),
    /// Put the messages of such a file on a queue
    Load(unload::Load),
    /// List, retry and forward dead letters, or handle them by a runmqdlq rules table
    #[command(subcommand)]
    Dlq(dlq::Dlq),
    /// Create, change, list and delete queues
    #[command(subcommand)]
    Queue(queue::Queue),
    /// Create, change, list and delete topics
    #[command(subcommand)]
    Topic(topic::Topic),
    /// Create, list and delete subscriptions
    #[command(subcommand)]
    Subscription(subscription::Subscription),
    /// Create, list and delete bridges, which copy messages between destinations
    #[command(subcommand)]
    Bridge(bridge::Bridge),
    /// Create, change, list and delete stores, which keep persistent messages
    #[command(subcommand)]
    Store(store::Store),
    /// Set up and control workers that take turns with a token
    #[command(subcommand, after_help = token::EXAMPLES)]
    Token(token::Token),
    /// Manage services: programs that run with the queue manager
    #[command(subcommand, after_help = entry::service_help())]
    Service(entry::Startable),
    /// Manage processes, which say what a trigger starts
    #[command(subcommand, after_help = entry::process_help())]
    Process(entry::Defined),
    /// Manage listeners: further ports for clients
    #[command(subcommand, after_help = entry::listener_help())]
    Listener(entry::Startable),
    /// Start programs for the queues that trigger them
    TriggerMonitor(trigger_monitor::TriggerMonitor),
    /// List and end connections
    #[command(subcommand)]
    Connection(connection::Connection),
    /// Create, change, list and delete built-in users
    #[command(subcommand)]
    User(access::User),
    /// Create, change, list and delete groups of users
    #[command(subcommand)]
    Group(access::Group),
    /// Give a user or a group rights, or list the grants
    Grant(access::Grant),
    /// Take rights away, also from links that are open
    Revoke(access::Revoke),
    /// Find out whether a user has a right, and why
    #[command(subcommand)]
    Auth(access::Auth),
    /// Manage channels: for clients, to and from other queue managers, and for multicast
    #[command(subcommand)]
    Channel(gateway::Channel),
    /// Manage routes, which share global topics and queues with other queue managers
    #[command(subcommand)]
    Route(gateway::Route),
    /// Manage transports, which import from and export to other messaging systems
    #[command(subcommand)]
    Transport(gateway::Transport),
    /// List XA branches, and settle those in doubt by hand
    #[command(subcommand)]
    Transaction(transaction::Transaction),
    /// Show and change the queue manager's own attributes
    #[command(subcommand)]
    Manager(manager::Manager),
    /// Run the commands of TIBCO EMS's tibemsadmin, typed or from a script
    Ems(Box<ems::Ems>),
    /// Define what an export, or another product's configuration, does
    #[command(subcommand)]
    Import(ems::Import),
    /// Show and change a replicated group
    #[command(subcommand, after_help = replica::EXAMPLES)]
    Replica(replica::Replica),
    /// Run IBM MQ's MQSC commands, as runmqsc does
    Mqsc(mqsc::Mqsc),
    /// Serve this host's subscribers from multicast channels
    MulticastDaemon(multicast_daemon::MulticastDaemon),
    /// Show the queue manager's state and totals
    Status {
        /// Act as a Nagios plug-in: one line, and exit 0 (OK), 1 (warning), 2 (critical) or 3
        #[arg(long)]
        check: bool,
    },
    /// Watch problems, rates, queues, channels and stores
    Top(top::Top),
    /// Find what is wrong, with evidence and the commands that mend it
    Diagnose(diagnose::Diagnose),
    /// List, acknowledge and silence alerts
    #[command(subcommand, after_help = alert::EXAMPLES)]
    Alert(alert::Alert),
    /// Show the path of a traced message
    Trace(trace::Trace),
    /// Show and change the level of the log
    #[command(subcommand)]
    Log(log::Log),
    /// Stop the queue manager
    Stop(manager::Stop),
    /// Copy a running queue manager's definitions and messages to a file
    Backup(backup::Backup),
    /// Make a data directory from a backup
    Restore(backup::Restore),
    /// Verify a data directory, and salvage what is intact
    Check(backup::Check),
    /// Write all definitions as MQSC or JSON
    Export(export::Export),
    /// Stand in for IBM's and TIBCO's commands
    #[command(subcommand)]
    Compat(compat::Compat),
    /// Make certificates for TLS
    #[command(subcommand)]
    Cert(cert::Cert),
    /// Make and rotate the keys for encryption at rest
    #[command(subcommand)]
    Key(key::Key),
    /// Say what a reason code means and what to do about it
    Explain(explain::Explain),
    /// Measure a broker under load
    Bench(bench::Bench),
    /// Kill workers and a temporary broker, and check that strict order holds
    Demo,
    /// Print a script that completes commands and options in a shell
    Completions(completions::Completions),
    /// Write a manual page for every command
    Man(man::Man),
}

fn main() -> ExitCode {
    baton_memory::configure();
    compat::run_as_called().unwrap_or_else(|| run(std::env::args_os().collect(), Binding::Local))
}

fn run(arguments: Vec<OsString>, binding: Binding) -> ExitCode {
    let is_plugin = plugin::is_asked(&arguments);
    let Cli { command, mut context } = match parse(arguments) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && is_plugin => {
            return plugin::wrong_usage(&error.to_string());
        }
        Err(error) if error.use_stderr() => {
            let _ = write!(std::io::stderr(), "{}", without_passwords(&error.to_string()));
            return ExitCode::from(mqsc::usage_status());
        }
        Err(help) => help.exit(),
    };
    context.target.binding = binding;
    let outcome = match command {
        Command::Serve(serve) => return serve.run(),
        Command::Bench(bench) => return bench.run(),
        Command::Mqsc(mqsc) => return mqsc.run(&context),
        Command::Put(put) => block_on(put.run(&context)),
        Command::Get(get) => block_on(get.run(&context)),
        Command::Browse(browse) => block_on(browse.run(&context)),
        Command::Consume(consume) => block_on(consume.run(&context)),
        Command::Publish(publish) => block_on(publish.run(&context)),
        Command::Subscribe(subscribe) => block_on(subscribe.run(&context)),
        Command::Request(request) => block_on(request.run(&context)),
        Command::Move(moving) => block_on(moving.run(&context)),
        Command::Unload(unload) => block_on(unload.run(&context)),
        Command::Load(load) => block_on(load.run(&context)),
        Command::Dlq(dlq) => block_on(dlq.run(&context)),
        Command::Queue(queue) => block_on(queue.run(&context)),
        Command::Topic(topic) => block_on(topic.run(&context)),
        Command::Subscription(subscription) => block_on(subscription.run(&context)),
        Command::Bridge(bridge) => block_on(bridge.run(&context)),
        Command::Store(store) => block_on(store.run(&context)),
        Command::Token(token) => block_on(token.run(&context)),
        Command::Service(service) => block_on(service.run(EntryKind::Service, &context)),
        Command::Process(process) => {
            block_on(entry::Startable::Defined(process).run(EntryKind::Process, &context))
        }
        Command::Listener(listener) => block_on(listener.run(EntryKind::Listener, &context)),
        Command::TriggerMonitor(monitor) => block_on(monitor.run(&context)),
        Command::Connection(connection) => block_on(connection.run(&context)),
        Command::User(user) => block_on(user.run(&context)),
        Command::Group(group) => block_on(group.run(&context)),
        Command::Grant(grant) => block_on(grant.run(&context)),
        Command::Revoke(revoke) => block_on(revoke.run(&context)),
        Command::Auth(auth) => block_on(auth.run(&context)),
        Command::Channel(channel) => block_on(channel.run(&context)),
        Command::Route(route) => block_on(route.run(&context)),
        Command::Transport(transport) => block_on(transport.run(&context)),
        Command::Transaction(transaction) => block_on(transaction.run(&context)),
        Command::Manager(manager) => block_on(manager.run(&context)),
        Command::Ems(ems) => return ems.run(&context),
        Command::Import(import) => import.run(&context),
        Command::Replica(replica) => block_on(replica.run(&context)),
        Command::MulticastDaemon(daemon) => block_on(daemon.run(&context)),
        Command::Status { check: true } => return plugin::run(&context),
        Command::Status { check: false } => block_on(status::run(&context)),
        Command::Top(top) => block_on(top.run(&context)),
        Command::Diagnose(diagnose) => block_on(diagnose.run(&context)),
        Command::Alert(alert) => block_on(alert.run(&context)),
        Command::Trace(trace) => block_on(trace.run(&context)),
        Command::Log(log) => block_on(log.run(&context)),
        Command::Stop(stop) => block_on(stop.run(&context)),
        Command::Backup(backup) => block_on(backup.run(&context)),
        Command::Restore(restore) => restore.run(&context),
        Command::Check(check) => check.run(&context),
        Command::Export(export) => export.run(&context),
        Command::Compat(compat) => compat.run(&context),
        Command::Cert(cert) => cert.run(&context),
        Command::Key(key) => key.run(&context),
        Command::Explain(explain) => explain.run(&context),
        Command::Completions(completions) => completions.run(Cli::command()),
        Command::Man(man) => man.run(Cli::command(), &context),
        Command::Demo => block_on(demo::run(&context)),
    };
    outcome.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}

/// Setting up every command's options would take a tenth of a broker's start. Help and mistakes are
/// left to the whole parser.
fn parse_serve(arguments: &[OsString]) -> Option<ArgMatches> {
    arguments.get(1).filter(|first| *first == "serve")?;
    let serve = serve::Serve::augment_args(clap::Command::new("serve"));
    let alone = Context::augment_args(clap::Command::new("baton")).subcommand(serve);
    alone.try_get_matches_from(arguments).ok()
}

fn parse(arguments: Vec<OsString>) -> Result<Cli, clap::Error> {
    const OWN_MANAGER: &str = "starts its own queue manager";
    let matches = match parse_serve(&arguments) {
        Some(matches) => matches,
        None => Cli::command().try_get_matches_from(ems::with_long_flags(arguments))?,
    };
    // Every command takes the options of a connection, but these would ignore them in silence.
    let name = matches.subcommand_name().unwrap_or_default();
    let (what, hint, used): (_, _, &[_]) = match name {
        "serve" => (OWN_MANAGER, "; set its address with --listen, and TLS with --tls", &["data"]),
        "demo" => (OWN_MANAGER, "", &[]),
        "restore" | "check" | "key" => ("works on files", "; name them with --data", &["data"]),
        "completions" | "man" => ("needs no queue manager", "", &[]),
        "compat" => ("works on files", "", &[]),
        "cert" => ("works on files", "; name them with --dir", &["tls_password_file"]),
        _ => return Cli::from_arg_matches(&matches),
    };
    if let Some(option) = Target::typed_option(&matches, used) {
        let cause = format!("`{name}` {what} and takes no {option}{hint}\n");
        return Err(clap::Error::raw(ErrorKind::ArgumentConflict, cause));
    }
    Cli::from_arg_matches(&matches)
}

fn block_on<T>(command: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(Failure::cannot("start"))?;
    let outcome = runtime.block_on(command);
    // A write to a stalled pipe must not keep the process alive.
    runtime.shutdown_background();
    outcome
}
