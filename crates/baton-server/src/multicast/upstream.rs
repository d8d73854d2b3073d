//! A subscriber's connection to the queue manager, which is dialled again when it is lost.

use std::fmt::Display;
use std::future::{pending, poll_fn};
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use baton_amqp::Event;
use baton_client::ClientBuilder;
use baton_client::bare::{Bare, ending_in};
use baton_model::{ReasonCode, Refusal};
use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWrite};
use tokio::time::sleep_until;

/// A queue manager that takes connections only to end them is not hammered.
const REDIAL_PAUSE: Duration = Duration::from_millis(100);
const READ_BYTES: usize = 16 << 10;
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

type Dial = Pin<Box<dyn Future<Output = baton_client::Result<Bare>> + Send>>;

#[derive(Default)]
pub enum Upstream {
    /// The subscriber has yet to say who it is.
    #[default]
    Unknown,
    Dialling(Box<ClientBuilder>, Dial),
    Connected(Box<ClientBuilder>, Box<Line>),
}

pub enum News {
    Connected,
    Event(Event),
    /// It is being dialled again.
    Lost(Refusal),
    Ended(Refusal),
}

pub struct Line {
    bare: Bare,
    input: BytesMut,
}

impl Upstream {
    /// The first connection is tried once, so that the subscriber hears at once what is wrong.
    pub fn dial(builder: ClientBuilder) -> Self {
        Self::Dialling(builder.clone().into(), Box::pin(builder.dial()))
    }

    pub fn redial(&mut self) {
        if let Self::Connected(builder, _) = std::mem::take(self) {
            let patient = builder.clone().retry_first_connect(true);
            let dial = async {
                tokio::time::sleep(REDIAL_PAUSE).await;
                patient.dial().await
            };
            *self = Self::Dialling(builder, Box::pin(dial));
        }
    }

    pub fn connection(&mut self) -> Option<&mut Bare> {
        if let Self::Connected(_, line) = self { Some(&mut line.bare) } else { None }
    }

    /// Dropping the future loses nothing.
    pub async fn news(&mut self) -> News {
        let (refusal, is_final) = match self {
            Self::Unknown => return pending().await,
            Self::Dialling(builder, dial) => match dial.await {
                Ok(bare) => {
                    let line = Line { bare, input: BytesMut::new() };
                    *self = Self::Connected(builder.clone(), line.into());
                    return News::Connected;
                }
                Err(error) => (error.refusal().clone(), true),
            },
            Self::Connected(_, line) => match line.event().await {
                Ok(Event::Closed { error } | Event::SessionEnded { error, .. }) => {
                    ending_in(error.as_ref())
                }
                Ok(event) => return News::Event(event),
                Err(refusal) => (refusal, false),
            },
        };
        if is_final {
            *self = Self::Unknown;
            return News::Ended(refusal);
        }
        self.redial();
        News::Lost(refusal)
    }
}

fn broken(cause: impl Display) -> Refusal {
    Refusal::new(ReasonCode::CONNECTION_BROKEN, "", cause.to_string())
}

impl Line {
    async fn event(&mut self) -> Result<Event, Refusal> {
        let started = self.bare.started;
        loop {
            let amqp = &mut self.bare.amqp;
            if let Some(event) =
                amqp.poll_event(&mut self.input, started.elapsed()).map_err(broken)?
            {
                return Ok(event);
            }
            let deadline = amqp.next_deadline().unwrap_or(started.elapsed() + LONGEST_SLEEP);
            tokio::select! {
                biased;
                read = poll_fn(|context| self.exchange(context)) => if read.map_err(broken)? == 0 {
                    return Err(broken("its end went away"));
                },
                () = sleep_until(started + deadline) => {
                    self.bare.amqp.handle_timeout(started.elapsed()).map_err(broken)?;
                }
            }
        }
    }

    fn exchange(&mut self, context: &mut Context<'_>) -> Poll<io::Result<usize>> {
        self.write(context);
        self.input.reserve(READ_BYTES);
        pin!(self.bare.stream.read_buf(&mut self.input)).poll(context)
    }

    /// If writing fails, reading gives whatever the queue manager said before it went.
    fn write(&mut self, context: &mut Context<'_>) {
        let (amqp, mut stream) = (&mut self.bare.amqp, Pin::new(&mut self.bare.stream));
        while amqp.output_len() > 0
            && let Poll::Ready(Ok(count @ 1..)) = stream.as_mut().poll_write(context, amqp.output())
        {
            amqp.advance_output(count);
        }
        let _ = stream.poll_flush(context);
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.bare.amqp.close(None);
        self.write(&mut Context::from_waker(Waker::noop()));
    }
}
