//! A download's own encoding, as the pieces of a message to put.

use std::future::poll_fn;

use baton_amqp::Message as Sections;
use bytes::Bytes;

use super::Download;
use super::transfer::Pieces;
use crate::Result;
use crate::state::Piece;

pub struct Forwarding<'a> {
    download: &'a mut Download,
    first: Option<Piece>,
}

impl<'a> Forwarding<'a> {
    /// `unwanted` names an application property to leave out.
    pub fn new(download: &'a mut Download, unwanted: Option<&str>) -> Result<Self> {
        let (parts, is_last) = match &mut download.arriving {
            None => (download.head().clone().into_parts(), true),
            Some(arriving) => {
                arriving.begin_encoding()?;
                ([arriving.front.clone(), Bytes::new()], arriving.inflow().is_none())
            }
        };
        let parts = unwanted.and_then(|name| without(&parts[0], name)).unwrap_or(parts);
        Ok(Self { download, first: Some(Piece { parts, is_last }) })
    }
}

/// Gives `None` if there is no such property.
fn without(front: &Bytes, property: &str) -> Option<[Bytes; 2]> {
    let body_offset = baton_amqp::scan(front, false).ok()?.body_offset;
    let mut head = Sections::decode(&front.slice(..body_offset)).ok()?;
    head.application_properties.remove(property)?;
    let mut encoded = Vec::new();
    head.encode(&mut encoded);
    Some([encoded.into(), front.slice(body_offset..)])
}

impl Pieces for Forwarding<'_> {
    async fn next(&mut self) -> Result<Piece> {
        let piece = match (self.first.take(), &mut self.download.arriving) {
            (Some(first), _) => first,
            (None, None) => unreachable!("a whole message is one piece"),
            (None, Some(arriving)) => {
                let next = poll_fn(|context| arriving.poll_encoding(context)).await?;
                Piece { is_last: next.is_none(), parts: [Bytes::new(), next.unwrap_or_default()] }
            }
        };
        self.download.count(piece.parts[0].len() + piece.parts[1].len());
        Ok(piece)
    }
}
