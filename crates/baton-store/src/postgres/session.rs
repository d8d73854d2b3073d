//! One connection, driven by the thread that calls it. After an error it is only fit to be
//! dropped, which rolls back whatever it had begun, or to go back to a savepoint.

use std::error::Error;
use std::io;
use std::time::Duration;

use futures_util::future::join_all;
use rustc_hash::FxHashMap;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tokio_postgres::types::{FromSqlOwned, ToSql};
use tokio_postgres::{Client, Row, Statement};

use super::target::Target;
use crate::StoreError;
use crate::encryption::{Binding, Cipher};

/// The tables swing between empty and huge, so their statistics mislead: every statement is written
/// for an index, and planned once. The keepalives free the lock of a host that has vanished.
const SETTINGS: &str = "
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
    SET max_parallel_workers_per_gather = 0; SET plan_cache_mode = force_generic_plan;
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0; SET lock_timeout = '2s';
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 20000;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

/// A statement and its parameters.
pub struct Call<'a>(pub &'static str, pub Vec<Box<dyn ToSql + Sync + 'a>>);

macro_rules! call {
    ($sql:expr $(, $parameter:expr)* $(,)?) => {
        $crate::postgres::session::Call($sql, vec![$(Box::new($parameter)),*])
    };
}
pub(super) use call;

pub struct Session {
    client: Client,
    connection: JoinHandle<()>,
    statements: FxHashMap<&'static str, Statement>,
    driver: Driver,
    /// Opens the rows of an encrypted store.
    pub cipher: Option<Cipher>,
}

struct Driver {
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
    place: String,
    patience: Duration,
    timed_out: bool,
}

impl Session {
    /// The database lists the connection under `label`.
    pub fn connect(target: &Target, label: &str) -> Result<Self, StoreError> {
        let place = target.place();
        let refused = |what| StoreError::DatabaseRefused { path: place.clone(), what };
        let tls = target.tls.connector().map_err(refused)?;
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| refused(error.to_string()))?;
        let tasks = runtime.handle().clone();

        let mut config = target.config.clone();
        let each_host = *config.get_connect_timeout().unwrap_or(&target.patience);
        let patience = each_host * config.get_hosts().len() as u32;
        let mut driver = Driver { runtime: Some(runtime), place, patience, timed_out: false };
        let (client, connection) = driver.wait(config.application_name(label).connect(tls))?;
        driver.patience = target.patience;
        // The client hears of whatever ends it.
        let connection = tasks.spawn(async { drop(connection.await) });

        let mut session =
            Self { client, connection, statements: FxHashMap::default(), driver, cipher: None };
        session.script(&format!("SET search_path = \"{}\"; {SETTINGS}", target.schema))?;
        Ok(session)
    }

    pub fn place(&self) -> String {
        self.driver.place.clone()
    }

    pub fn set_patience(&mut self, patience: Duration) {
        self.driver.patience = patience;
    }

    pub fn has_timed_out(&self) -> bool {
        self.driver.timed_out
    }

    /// Runs statements without parameters, as one transaction.
    pub fn script(&mut self, sql: &str) -> Result<(), StoreError> {
        self.driver.wait(self.client.batch_execute(sql))
    }

    /// Sends all the calls in one round trip, and returns the rows of each.
    pub fn run(&mut self, calls: &[Call<'_>]) -> Result<Vec<Vec<Row>>, StoreError> {
        for &Call(sql, _) in calls {
            if !self.statements.contains_key(sql) {
                self.statements.insert(sql, self.driver.wait(self.client.prepare(sql))?);
            }
        }
        // A query is sent when it is first polled, which `join_all` does in order.
        let queries = calls.iter().map(async |Call(sql, parameters)| {
            let parameters: Vec<&(dyn ToSql + Sync)> =
                parameters.iter().map(|it| &**it as _).collect();
            self.client.query(&self.statements[sql], &parameters).await
        });
        self.driver.wait(async { join_all(queries).await.into_iter().collect() })
    }

    /// Like [`run`](Self::run), for a number of calls that is known.
    pub fn ask<const N: usize>(
        &mut self,
        calls: [Call<'_>; N],
    ) -> Result<[Vec<Row>; N], StoreError> {
        Ok(self.run(&calls)?.try_into().expect("each call is answered"))
    }

    pub fn rows(&mut self, call: Call<'_>) -> Result<Vec<Row>, StoreError> {
        self.ask([call]).map(|[rows]| rows)
    }

    /// The first column of the first row, if there is one.
    pub fn value<T: FromSqlOwned>(&mut self, call: Call<'_>) -> Result<Option<T>, StoreError> {
        self.rows(call)?.first().map(|row| self.get(row, 0)).transpose()
    }

    pub fn get<T: FromSqlOwned>(&self, row: &Row, column: usize) -> Result<T, StoreError> {
        row.try_get(column).map_err(|error| {
            self.damaged(format!("column {}: {}", row.columns()[column].name(), describe(&error)))
        })
    }

    /// What a column holds, given its bytes as they are stored. `None` if they do not open.
    pub fn unseal(&self, binding: Binding, stored: Vec<u8>) -> Option<Vec<u8>> {
        match &self.cipher {
            Some(cipher) => cipher.open(binding, stored),
            None => Some(stored),
        }
    }

    pub fn damaged(&self, what: String) -> StoreError {
        StoreError::DatabaseDamaged { path: self.place(), what }
    }

    /// The locks are free once this returns, rather than when the server's process has ended.
    pub fn unlock_and_close(mut self) {
        if self.rows(call!("SELECT pg_advisory_unlock_all()::text")).is_ok() {
            self.close();
        }
    }

    /// Takes leave, so that the database logs no lost connection.
    pub fn close(self) {
        let Self { client, connection, statements, mut driver, .. } = self;
        drop((client, statements));
        drop(driver.wait(async { Ok(connection.await) }));
    }
}

impl Driver {
    fn wait<T>(
        &mut self,
        work: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, StoreError> {
        let runtime = self.runtime.as_ref().expect("it is not being dropped");
        match runtime.block_on(async { tokio::time::timeout(self.patience, work).await }) {
            Ok(result) => result.map_err(|error| classify(self.place.clone(), &error)),
            Err(_) => {
                self.timed_out = true;
                let what = format!("no answer within {} s", self.patience.as_secs());
                Err(unavailable(&self.place, &what))
            }
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // Dropping it would wait for any name lookup that hangs.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

pub fn unavailable(place: &str, what: &str) -> StoreError {
    StoreError::Unavailable(format!("{place} is unavailable: {what}"))
}

fn classify(path: String, error: &tokio_postgres::Error) -> StoreError {
    let what = describe(error);
    let Some(code) = error.code().map(|state| state.code()) else {
        // rustls reports a bad certificate as invalid data.
        let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
        return match cause.is_some_and(|it| it.kind() != io::ErrorKind::InvalidData) {
            false if !error.is_closed() => StoreError::DatabaseRefused { path, what },
            _ => unavailable(&path, &what),
        };
    };
    match code.get(..2) {
        // Connection, transaction state, rollback, resources, locks, shutdown, operating system.
        Some("08" | "25" | "40" | "53" | "55" | "57" | "58") => unavailable(&path, &what),
        // Bad data, a broken constraint, a missing table or column, corruption.
        Some("22" | "23" | "42" | "XX") if !["42501", "42P07", "42939"].contains(&code) => {
            StoreError::DatabaseDamaged { path, what }
        }
        _ => StoreError::DatabaseRefused { path, what },
    }
}

/// The server's details are left out, since they may quote a message.
fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => error.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
