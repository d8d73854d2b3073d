//! Putting the open stores under the key file's current key, at a start and whenever that changes.

use std::sync::Arc;
use std::time::Duration;

use baton_model::attribute::FAILSAFE_STORE;
use baton_store::encryption::Keyring;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::KeyFile;
use crate::hub::Hub;

const INTERVAL: Duration = Duration::from_secs(1);
/// A store that is under the current key already checks its keychain's copies instead.
const CHECK_INTERVAL: Duration = Duration::from_secs(60);

/// It goes on until it is dropped.
#[derive(Default)]
pub struct Rotation(JoinSet<()>);

impl Rotation {
    /// `rekey` is called until it succeeds. Without a key file, nothing is done.
    pub fn start<F: Future<Output = Result<(), String>> + Send + 'static>(
        file: Option<KeyFile>,
        rekey: impl Fn(Keyring) -> F + Send + 'static,
    ) -> Self {
        let mut this = Self::default();
        if let Some(file) = file {
            this.0.spawn(follow(file, rekey));
        }
        this
    }
}

async fn follow<F: Future<Output = Result<(), String>>>(
    file: KeyFile,
    rekey: impl Fn(Keyring) -> F,
) {
    let (mut settled, mut of_stores, mut of_file) = (None, Complaint(None), Complaint(None));
    let mut checked_at = Instant::now();
    loop {
        let keys = file.keys();
        let current = keys.current().id();
        if settled != Some(current) || checked_at.elapsed() >= CHECK_INTERVAL {
            let outcome = rekey(keys).await;
            if outcome.is_ok() && settled != Some(current) {
                tracing::info!(name: "BTN0221", "every store is encrypted under key {current}");
            }
            (settled, checked_at) = (outcome.is_ok().then_some(current), Instant::now());
            of_stores
                .make(outcome.map_err(|why| format!("key {current} is not yet in use: {why}")));
        }
        tokio::time::sleep(INTERVAL).await;
        let file = file.clone();
        if let Ok(followed) = tokio::task::spawn_blocking(move || file.follow()).await {
            of_file.make(followed.map_err(|error| error.to_string()));
        }
    }
}

/// Logs a trouble once, however long it lasts.
struct Complaint(Option<String>);

impl Complaint {
    fn make(&mut self, outcome: Result<(), String>) {
        let trouble = outcome.err();
        trouble
            .iter()
            .filter(|_| trouble != self.0)
            .for_each(|it| tracing::warn!(name: "BTN0222", "{it}"));
        self.0 = trouble;
    }
}

/// The journal comes last, so that its key tells when the older ones are needed no more.
pub async fn rekey_stores(hub: Arc<Hub>, keys: Keyring) -> Result<(), String> {
    for is_journal in [false, true] {
        let ((sender, mut outcomes), keys) = (mpsc::unbounded_channel(), keys.clone());
        let names = hub.cut(move |name, store| {
            let has_turn = (name == FAILSAFE_STORE) == is_journal;
            let outcome = if has_turn { store.rekey(&keys) } else { Ok(()) };
            drop(sender.send(outcome.map_err(|error| format!("store {name}: {error}"))));
        });
        for _ in names {
            outcomes.recv().await.ok_or("a store was closed meanwhile")??;
        }
    }
    Ok(())
}
