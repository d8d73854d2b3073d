//! How far a long body has come, on standard error if that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

const WITH_LENGTH: &str = "{msg} [{wide_bar}] {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left";
const WITHOUT_LENGTH: &str = "{msg} {spinner} {bytes}, {bytes_per_sec}";
const REDRAW: Duration = Duration::from_millis(200);

/// A bar, which is wiped when it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(action: &'static str) -> Self {
        let bar = ProgressBar::no_length().with_message(action).with_style(style(WITHOUT_LENGTH));
        Self(bar)
    }

    pub fn hidden() -> Self {
        Self(ProgressBar::hidden())
    }

    /// It appears with the first call. A length that has been passed counts as unknown.
    pub fn show(&self, done: u64, length: Option<u64>) {
        let Self(bar) = self;
        if bar.is_hidden() {
            return;
        }
        let length = length.filter(|length| done <= *length);
        if length != bar.length() {
            bar.set_style(style(if length.is_some() { WITH_LENGTH } else { WITHOUT_LENGTH }));
            length.map_or_else(|| bar.unset_length(), |length| bar.set_length(length));
        }
        if bar.position() == 0 {
            // So that the rate falls while the transfer stalls.
            bar.enable_steady_tick(REDRAW);
        }
        bar.set_position(done);
    }

    /// For `on_progress`.
    pub fn observer(self, length: Option<u64>) -> impl Fn(u64) + Send + Sync {
        move |done| self.show(done, length)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.disable_steady_tick();
        if self.0.position() > 0 {
            self.0.finish_and_clear();
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    style.progress_chars("=> ").tick_chars("|/-\\ ")
}
