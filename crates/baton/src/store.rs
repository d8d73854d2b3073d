//! `baton store`.

use std::fmt::Display;

use baton_client::admin::Admin;
use baton_model::admin::{StoreState, StoreStatus};
use baton_model::refusal::Printable;
use clap::Subcommand;
use serde_json::json;

use crate::attributes::{Definition, settings};
use crate::context::Context;
use crate::failure::Outcome;
use crate::output::{Table, fields};

const ATTRIBUTES: &str = "Attributes:
  type=file|mstore|dbstore [default: file]
      Files, under either of EMS's names for them, or PostgreSQL.
  mode=sync|async [default: sync]
      With async, confirmations do not wait for the disk, and a crash may lose the last few.
  path=DIRECTORY [default: stores/NAME] [EMS: file]
      On the queue manager's host. A relative one is in its data directory.
  file_minimum=SIZE [default: 0]
      Disk that is claimed ahead and never given back.
  file_truncate=true|false [default: true] [EMS: mstore_truncate]
      Whether disk past that is given back when it falls free.
  scan_target_interval=TIME [default: 1d]
      How long a scrub of the whole store should take; 0 for no scrub.
  scan_iter_interval=TIME [default: 10s]
      The time between its steps.
  url=postgresql://USER@HOST/DATABASE, username=NAME, password=TEXT [EMS: dbstore_driver_*]
      A dbstore's database.

Example:
  baton store create payments path=/mnt/fast/payments file_minimum=1GiB
  baton queue alter PAYMENTS store=payments";

#[derive(Subcommand)]
pub enum Store {
    /// Make a store
    #[command(after_help = ATTRIBUTES)]
    Create(Definition<false>),
    /// Change some of a store's attributes
    #[command(after_help = ATTRIBUTES)]
    Alter(Definition<true>),
    /// Remove a store that nothing uses, with its files or tables
    Delete { name: String },
    /// List the stores
    List,
    /// Show a store's attributes, and how much it holds
    Show { name: String },
}

impl Store {
    pub async fn run(self, context: &Context) -> Outcome {
        context.with_client(async |client| self.ask(&client.admin(), context).await).await
    }

    async fn ask(self, admin: &Admin, context: &Context) -> Outcome {
        match self {
            Self::Create(Definition { name, attributes }) => {
                let store = admin.store_create(&name, settings(attributes)?).await?;
                context.print(&store, || format!("Created store {}.", Printable(&name)))
            }
            Self::Alter(Definition { name, attributes }) => {
                let store = admin.store_alter(&name, settings(attributes)?).await?;
                context.print(&store, || format!("Altered store {}.", Printable(&name)))
            }
            Self::Delete { name } => {
                admin.store_delete(&name).await?;
                let report = json!({ "name": name, "deleted": true });
                context.print(&report, || format!("Deleted store {}.", Printable(&name)))
            }
            Self::List => {
                let stores = admin.store_list().await?;
                context.print(&stores, || list(&stores))
            }
            Self::Show { name } => {
                let store = admin.store_show(&name).await?;
                context.print(&store, || show(&store))
            }
        }
    }
}

fn state(store: &StoreStatus) -> &'static str {
    match store.state {
        StoreState::Ready => "ready",
        StoreState::Full => "full",
        _ => "unavailable",
    }
}

fn list(stores: &[StoreStatus]) -> String {
    let mut table = Table::new(["NAME", "TYPE", "MODE", "STATE", ">MESSAGES", ">BYTES", ">DISK"]);
    for store in stores {
        let [kind, mode] =
            ["type", "mode"].map(|it| store.attributes.get(it).map_or("", String::as_str));
        table.row([
            &store.name,
            &kind,
            &mode,
            &state(store),
            &store.messages,
            &store.bytes,
            &store.disk_bytes,
        ]);
    }
    table.render()
}

fn show(store: &StoreStatus) -> String {
    let state = state(store);
    let mut lines: Vec<(&str, &dyn Display)> = vec![("name", &store.name), ("state", &state)];
    lines.extend(store.trouble.iter().map(|cause| ("trouble", cause as &dyn Display)));
    lines.extend([
        ("messages", &store.messages as &dyn Display),
        ("bytes", &store.bytes),
        ("moving_out", &store.moving_out),
        ("disk_bytes", &store.disk_bytes),
        ("", &""),
    ]);
    lines.extend(
        store.attributes.iter().map(|(name, value)| (name.as_str(), value as &dyn Display)),
    );
    fields(&lines)
}
