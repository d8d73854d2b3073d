//! Going through a queue and moving some of its messages.
//!
//! A message cannot be got by its position. So a survey browses the queue and notes fingerprints,
//! and a sweep then gets from the front, and holds what it passes over until it has met them all.
//! Letters that come meanwhile are left alone, even one that the sweep itself has just retried.

use std::collections::HashMap;

use baton_client::{Browser, Bytes, Client, Consumer, ConsumerOptions, Destination, Download};
use baton_client::{Error, ErrorKind, ReasonCode, Refusal, Wait};
use baton_compat::dlq::{Letter, Target, fingerprint, for_another_queue};

use crate::unload::rest_of;

/// How many messages of each fingerprint are wanted.
pub type Wanted = HashMap<u64, usize>;
/// The inner error leaves the letter where it is, and the outer one ends the sweep.
pub type Attempt = Result<Result<(), Refusal>, Error>;

/// Shows `each` every message, and gives the browser at the end of the queue.
pub async fn survey(
    client: &Client,
    queue: &str,
    selector: &str,
    mut each: impl FnMut(u64, Option<Letter>),
) -> Result<Browser, Error> {
    let mut browser = client.browse_matching(queue, selector).await?;
    while let Some(mut download) = browser.get_stream(Wait::No).await? {
        let (front, _) = download.begin_encoding()?;
        each(fingerprint(&front), Letter::of(&front));
    }
    Ok(browser)
}

pub struct Sweep<'a> {
    client: &'a Client,
    consumer: Consumer,
    wanted: Wanted,
    /// The letter that was last given, and as much of its encoding as has been read.
    current: Option<(Download, Bytes)>,
    passed: Vec<Download>,
    /// A target that refuses one letter is offered no later one, which would overtake it.
    refusals: HashMap<Target, Refusal>,
}

impl<'a> Sweep<'a> {
    pub async fn begin(
        client: &'a Client,
        queue: &str,
        selector: &str,
        wanted: Wanted,
    ) -> Result<Self, Error> {
        let options = ConsumerOptions::new().streaming(true).releasing(true).selector(selector);
        let consumer = client.consumer_with(queue, options).await?;
        let (current, passed, refusals) = Default::default();
        Ok(Self { client, consumer, wanted, current, passed, refusals })
    }

    /// The next wanted letter and its fingerprint. It stays unless it is moved or discarded.
    pub async fn next(&mut self) -> Result<Option<(u64, Letter)>, Error> {
        loop {
            if let Some((mut download, _)) = self.current.take() {
                download.forget_contents();
                self.passed.push(download);
            }
            if self.wanted.is_empty() {
                return Ok(None);
            }
            let Some(download) = self.consumer.get_stream(Wait::No).await? else { return Ok(None) };
            let (download, front) = self.current.insert((download, Bytes::new()));
            *front = download.begin_encoding()?.0;
            let print = fingerprint(front);
            if let Some(left) = self.wanted.remove(&print) {
                self.wanted.extend((left > 1).then(|| (print, left - 1)));
                if let Some(letter) = Letter::of(front) {
                    return Ok(Some((print, letter)));
                }
            }
        }
    }

    /// How many wanted letters have not been met.
    pub fn unmet(&self) -> u64 {
        self.wanted.values().sum::<usize>() as u64
    }

    /// The next letter for this target is put, whatever became of earlier ones.
    pub fn forget_refusal(&mut self, target: &Target) {
        self.refusals.remove(target);
    }

    pub async fn discard(&mut self) -> Attempt {
        if let Some((download, _)) = self.current.take() {
            download.ack_confirmed().await?;
        }
        Ok(Ok(()))
    }

    /// Moves the letter in one unit of work.
    pub async fn move_to(&mut self, target: &Target, keeps_header: bool) -> Attempt {
        let to = match target {
            Target::Queue(name) if *name == self.consumer.address() => {
                let refusal =
                    Refusal::new(ReasonCode::OPTIONS_ERROR, name, "the letter is there already");
                return Ok(Err(refusal.with_remedy("Forward it to another queue.")));
            }
            _ if let Some(refusal) = self.refusals.get(target) => return Ok(Err(refusal.clone())),
            Target::Queue(address) => Destination::Queue(address),
            Target::Topic(name) => Destination::Topic(name),
        };
        let Some((download, encoded)) = &mut self.current else { return Ok(Ok(())) };
        *encoded = rest_of(download, encoded.clone()).await?;
        let unit = self.client.begin().await?;
        let put = async {
            unit.start_put_encoded(to, for_another_queue(encoded, keeps_header)).await?.await
        };
        if let Err(error) = put.await {
            unit.backout().await;
            return self.note_refusal(target, error.underlying().unwrap_or(&error));
        }
        // It joins the unit last, since a backout would count against it.
        if let Some((download, _)) = self.current.take() {
            drop(unit.accept_stream(download)?);
        }
        unit.commit().await.into_result().map(Ok)
    }

    fn note_refusal(&mut self, target: &Target, error: &Error) -> Attempt {
        use ReasonCode as Code;
        let refusal = error.refusal().clone();
        match refusal.code {
            _ if !matches!(error.kind(), ErrorKind::Refused | ErrorKind::Invalid) => {
                return Err(error.clone());
            }
            Code::Q_MGR_QUIESCING | Code::Q_MGR_STOPPING => return Err(error.clone()),
            Code::MSG_TOO_BIG_FOR_Q
            | Code::MSG_TOO_BIG_FOR_Q_MGR
            | Code::MISSING_REPLY_TO_Q
            | Code::FORMAT_ERROR => {}
            _ => drop(self.refusals.insert(target.clone(), refusal.clone())),
        }
        Ok(Err(refusal))
    }

    /// Waits until all that stays is back in its place.
    pub async fn end(self) -> Result<(), Error> {
        let consumer = self.consumer.clone();
        drop(self);
        consumer.close().await
    }
}

impl Drop for Sweep<'_> {
    fn drop(&mut self) {
        let current = self.current.take().map(|(download, _)| download);
        self.passed.drain(..).chain(current).for_each(Download::release);
    }
}
