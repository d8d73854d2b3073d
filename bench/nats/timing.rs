//! The warm-up and the timed window.

use std::time::{Duration, Instant};

use tokio::time::sleep;

/// A run fails once nothing has come for this long.
pub const PATIENCE: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Timing {
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    warmup: Duration,
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    duration: Duration,
}

impl Timing {
    /// By how much `completed` rose within the window, and the window's length in seconds.
    pub async fn window(&self, completed: impl Fn() -> u64) -> (u64, f64) {
        let mark = |event: &str| {
            eprintln!("{event}");
            (Instant::now(), completed())
        };
        sleep(self.warmup).await;
        let (opened, before) = mark("window opens");
        sleep(self.duration).await;
        let (closed, after) = mark("window closes");
        (after - before, (closed - opened).as_secs_f64())
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    time.ok_or("expected a number of seconds")
}
