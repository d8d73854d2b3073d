//! The queue manager's log. A line is made where it happens and written by a thread of its own.
//!
//! Every call names its message id, which `docs/logs.md` lists.

mod line;
mod queue;
mod sink;

use std::sync::Arc;

use baton_server::{Config, LogFormat, LogLevel, ServerError};
use line::Line;
use queue::{FLUSH_PATIENCE, Queue};
use sink::Sink;
use tracing::level_filters::LevelFilter;
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;

#[derive(Clone)]
pub struct Log {
    queue: Arc<Queue>,
    format: LogFormat,
    level: LogLevel,
    has_file: bool,
}

impl Log {
    pub fn start(Config { log: config, data, .. }: &Config) -> Result<Self, ServerError> {
        config.prepare(data)?;
        let (queue, mut sink) = (Arc::<Queue>::default(), Sink::new(config));
        let log = Self {
            queue: queue.clone(),
            format: config.format,
            level: config.level.clone(),
            has_file: config.file.is_some(),
        };
        let write = move || {
            loop {
                queue.serve(|lines, lost| sink.write(lines, lost));
            }
        };
        let thread = std::thread::Builder::new().name("log".into()).spawn::<_, ()>(write);
        thread.map_err(|it| ServerError::System {
            action: "start a thread",
            cause: it.to_string(),
        })?;
        tracing_subscriber::registry().with(log.clone()).init();
        Ok(log)
    }

    /// Waits a moment for all that was logged to be written.
    pub fn flush(&self) {
        self.queue.flush();
    }

    /// Says why the process is ending: in the log, and to whoever watches standard error.
    /// If that takes no more, `end` is called all the same.
    pub fn last_words(
        &self,
        log: impl FnOnce(),
        print: impl FnOnce(),
        end: impl FnOnce() + Send + 'static,
    ) {
        let _ = std::thread::Builder::new().spawn(|| {
            std::thread::sleep(2 * FLUSH_PATIENCE);
            end();
        });
        let is_json = self.format == LogFormat::Json;
        if self.has_file || is_json {
            log();
        }
        self.flush();
        if self.has_file || !is_json {
            print();
        }
    }
}

/// Libraries' lines have no ids, and the Raft library reports every lost heartbeat.
fn is_ours(metadata: &Metadata<'_>) -> bool {
    metadata.is_event() && metadata.target().starts_with("baton")
}

impl<S: Subscriber> Layer<S> for Log {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        if is_ours(metadata) { Interest::sometimes() } else { Interest::never() }
    }

    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        is_ours(metadata) && *metadata.level() <= self.level.get()
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::DEBUG)
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let is_error = *event.metadata().level() == Level::ERROR;
        self.queue.add(&Line::of(event).render(self.format), is_error);
    }
}
