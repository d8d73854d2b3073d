//! The bytes waiting to be written to the peer.

use super::CallError;
use crate::frame::{self, Layer, MIN_MAX_FRAME_SIZE};
use crate::{DeliveryState, Disposition, Encode, Error, Role};

/// A drained buffer larger than this is freed at once; a smaller one when a timer next fires.
const KEPT_CAPACITY: usize = 512 * 1024;
/// What a disposition that is still being gathered is taken to need.
const DISPOSITION_ESTIMATE: usize = 32;

#[derive(Debug)]
pub struct Output {
    buffer: Vec<u8>,
    /// How much of `buffer` the caller has written.
    written: usize,
    /// A disposition that the next one may extend, and its channel.
    gathering: Option<(u16, Disposition)>,
    /// The peer's max-frame-size.
    pub frame_limit: usize,
}

impl Output {
    pub fn new() -> Self {
        let frame_limit = MIN_MAX_FRAME_SIZE as usize;
        Self { buffer: Vec::new(), written: 0, gathering: None, frame_limit }
    }

    #[inline]
    pub fn len(&self) -> usize {
        let gathering = if self.gathering.is_some() { DISPOSITION_ESTIMATE } else { 0 };
        self.buffer.len() - self.written + gathering
    }

    pub fn unwritten(&mut self) -> &[u8] {
        self.flush_disposition();
        &self.buffer[self.written..]
    }

    pub fn advance(&mut self, count: usize) {
        self.written = self.written.saturating_add(count).min(self.buffer.len());
        // Moving the rest down only once it is the smaller half keeps the copying linear.
        if self.written >= self.buffer.len() - self.written {
            self.buffer.drain(..self.written);
            self.written = 0;
        }
        if self.buffer.capacity() > KEPT_CAPACITY {
            self.release_if_empty();
        }
    }

    pub fn release_if_empty(&mut self) {
        if self.buffer.is_empty() {
            self.buffer = Vec::new();
        }
    }

    /// The buffer, for appending whole frames.
    #[inline]
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        self.flush_disposition();
        &mut self.buffer
    }

    /// Writes a frame that has only small fields, and so fits any peer's limit.
    pub fn small_frame(&mut self, channel: u16, body: &impl Encode) {
        frame::write(self.buffer(), Layer::Amqp, channel, body, &[]);
    }

    pub fn frame(&mut self, channel: u16, body: &impl Encode) -> Result<(), CallError> {
        self.frame_within(self.frame_limit, Layer::Amqp, channel, body)
    }

    pub fn frame_within(
        &mut self,
        limit: usize,
        layer: Layer,
        channel: u16,
        body: &impl Encode,
    ) -> Result<(), CallError> {
        let buffer = self.buffer();
        let start = frame::begin(buffer, layer, channel, body);
        let size = buffer.len() - start;
        if size > limit {
            buffer.truncate(start);
            return Err(CallError::FrameTooLarge { size, limit });
        }
        frame::finish(buffer, start);
        Ok(())
    }

    /// Writes a frame whose only large field is an error, cutting that down until it fits.
    pub fn frame_with_error<T: Encode>(
        &mut self,
        channel: u16,
        mut body: T,
        error_of: fn(&mut T) -> &mut Option<Error>,
    ) {
        while let Err(CallError::FrameTooLarge { size, limit }) = self.frame(channel, &body)
            && let Some(error) = error_of(&mut body)
        {
            error.shorten(size - limit);
        }
    }

    /// Adds a delivery to the disposition being gathered if it continues it, or starts another.
    pub fn disposition(
        &mut self,
        channel: u16,
        role: Role,
        id: u32,
        state: Option<DeliveryState>,
        settled: bool,
    ) {
        if let Some((gathered_channel, gathered)) = &mut self.gathering
            && (*gathered_channel, gathered.role, gathered.settled) == (channel, role, settled)
            && gathered.last.unwrap_or(gathered.first).wrapping_add(1) == id
            && gathered.state == state
        {
            gathered.last = Some(id);
            return;
        }
        self.flush_disposition();
        let next = Disposition { role, first: id, last: None, settled, state, batchable: false };
        self.gathering = Some((channel, next));
    }

    #[inline]
    fn flush_disposition(&mut self) {
        if self.gathering.is_some() {
            self.write_gathered();
        }
    }

    fn write_gathered(&mut self) {
        let Some((channel, mut disposition)) = self.gathering.take() else { return };
        while let Err(CallError::FrameTooLarge { size, limit }) = self.frame(channel, &disposition)
            && let Some(state) = &mut disposition.state
        {
            state.shorten(size - limit);
        }
    }
}
