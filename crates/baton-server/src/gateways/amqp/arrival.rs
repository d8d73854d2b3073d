//! A message from the far broker, on its way into a local queue.

use baton_client::Download;
use baton_engine::Node;
use baton_model::Refusal;
use baton_model::keys::wide_key;
use bytes::Bytes;

use super::flow::from_far;
use super::rewrite::Front;
use crate::gateways::local::Producer;

/// Less than the first bytes of any long message, wherever its frames end.
const FINGERPRINT_BYTES: usize = 256 << 10;

/// A far delivery. Dropping it gives it back without blame, which a bare download would not.
pub struct Held(Option<Download>);

impl Held {
    pub fn acknowledge(mut self) {
        self.0.take().into_iter().for_each(Download::ack);
    }

    fn download(&mut self) -> &mut Download {
        self.0.as_mut().expect("it is there until it is answered")
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Download::release);
    }
}

pub struct Arrival {
    pub held: Held,
    /// The start of its encoding, which is all of it unless it is long.
    pub first_bytes: Bytes,
    is_long: bool,
}

pub enum Setback {
    /// It can be put again.
    Refused(Refusal),
    /// Part of its body is used up, so it has to be delivered again.
    RefusedLate(Refusal),
    /// One of the two links has ended.
    Broken(Refusal),
}

impl Arrival {
    pub fn new(download: Download) -> Result<Self, Refusal> {
        let mut held = Held(Some(download));
        let (first_bytes, is_long) = held.download().begin_encoding().map_err(from_far)?;
        Ok(Self { held, first_bytes, is_long })
    }

    pub fn is_long(&self) -> bool {
        self.is_long
    }

    pub fn front(&self) -> Result<Front, Refusal> {
        Front::read(&self.first_bytes, !self.is_long)
    }

    /// Knows a long message when it is delivered again, with another header and annotations.
    pub fn fingerprint(&self) -> u128 {
        let start = baton_amqp::scan(&self.first_bytes, !self.is_long).map_or(0, |scan| {
            scan.properties.or(scan.application_properties).map_or(scan.body_offset, |it| it.start)
        });
        let lasting = &self.first_bytes[start..];
        wide_key(&lasting[..lasting.len().min(FINGERPRINT_BYTES)])
    }

    /// Puts `front` in place of its first bytes, then each further part as `frame` makes it.
    pub async fn put(
        &mut self,
        target: &mut Producer,
        to: Option<&Node>,
        front: &[u8],
        frame: fn(Bytes) -> Bytes,
    ) -> Result<(), Setback> {
        target.ready().await.map_err(Setback::Broken)?;
        target.push(to, front, self.is_long).map_err(Setback::Refused)?;
        let mut more = self.is_long;
        while more {
            let next = self.held.download().next_encoding().await;
            let next = next.map_err(|error| Setback::Broken(from_far(error)))?;
            more = next.is_some();
            target.ready().await.map_err(Setback::Broken)?;
            let bytes = next.map(frame).unwrap_or_default();
            target.push(to, &bytes, more).map_err(Setback::RefusedLate)?;
        }
        Ok(())
    }
}
