//! Giving back the memory that a busy spell has left free.

use std::sync::Arc;
use std::time::Duration;

use baton_platform::process::processor_time;

use crate::hub::Hub;

const PERIOD: Duration = Duration::from_secs(1);
/// With more processor time than this in a period, the memory would soon be needed again,
const BUSY: Duration = Duration::from_millis(250);
/// unless clients gave fewer commands than this: upkeep alone needs little, and can go on for long.
const FEW_COMMANDS: u64 = 100;
/// Less work than this has not left enough to be worth waking every thread.
const WORTHWHILE: Duration = Duration::from_millis(3);

/// Runs for ever. Each thread has a heap that only it can tidy.
pub async fn keep_tidy(hub: Arc<Hub>) -> ! {
    let (mut looked_at, mut tidied_at) = (Duration::ZERO, Duration::ZERO);
    let mut commands = 0;
    loop {
        tokio::time::sleep(PERIOD).await;
        let (used, earlier) = (processor_time(), commands);
        hub.with_engine(|engine, _| commands = engine.commands());
        if is_due([used, std::mem::replace(&mut looked_at, used), tidied_at], commands - earlier) {
            hub.with_engine(|engine, _| engine.shrink_buffers());
            hub.inboxes.iter().for_each(|inbox| inbox.ask_to_tidy());
            // Network threads answer as they next go idle. This wakes one, which may be all.
            baton_memory::ask_for_release();
            drop(tokio::spawn(async {}).await);
            baton_memory::release();
            tidied_at = processor_time();
        }
    }
}

/// The times are readings of the processor time, and `commands` came since the second.
fn is_due([now, looked_at, tidied_at]: [Duration; 3], commands: u64) -> bool {
    (now < looked_at + BUSY || commands < FEW_COMMANDS) && now >= tidied_at + WORTHWHILE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_tidies_after_clients_work_and_neither_during_it_nor_without_any() {
        let due = |times: [u64; 3], commands| is_due(times.map(Duration::from_millis), commands);
        assert!(!due([5000, 4000, 0], 9000));
        assert!(due([5000, 4000, 0], 3));
        assert!(due([5000, 4990, 0], 9000));
        assert!(!due([5001, 5000, 5000], 0));
    }
}
