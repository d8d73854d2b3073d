//! A download's own encoding, as the pieces of a message to put.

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
        let (front, more) = download.begin_encoding()?;
        let stripped = unwanted.and_then(|name| without(&front, name));
        let (parts, is_last) = (stripped.unwrap_or([front, Bytes::new()]), !more);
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
        let piece = match self.first.take() {
            Some(first) => first,
            None => {
                let next = self.download.next_encoding().await?;
                Piece { is_last: next.is_none(), parts: [Bytes::new(), next.unwrap_or_default()] }
            }
        };
        self.download.count(piece.parts[0].len() + piece.parts[1].len());
        Ok(piece)
    }
}
