//! Puts a body that is too long to hold in memory.

use std::fs::File;
use std::io::Cursor;

use baton_client::{Client, Destination, ErrorKind, Message, Result, Upload};
use baton_model::utf8::Validator;
use tokio::io::AsyncReadExt;

use super::input::{Input, check_length, extent};
use super::sender::{MAX_ATTEMPTS, account, cause, progress};
use crate::failure::Outcome;
use crate::progress::Progress;
use crate::spool::{SHORT_BYTES, Spool};

pub enum Body {
    Short(Vec<u8>),
    Long(Long),
}

pub enum Long {
    Stored(Spool),
    /// Bytes that are put as they come, and so only once.
    Piped(Option<Box<Upload<'static>>>),
}

/// What the options need of a body.
pub struct Needs {
    pub is_binary: bool,
    /// Its length must be known first, or it is put more than once.
    pub needs_file: bool,
}

impl Body {
    pub async fn read(file: File, input: &Input, needs: Needs) -> Outcome<Self> {
        let failed = |error| input.failure(error);
        if let Some((start, length)) = extent(&file).filter(|(_, length)| *length > SHORT_BYTES) {
            let spool = Spool::in_place(file, start, length, needs.is_binary).map_err(failed)?;
            return Ok(Self::Long(Long::Stored(spool)));
        }
        let (mut file, mut start) = (tokio::fs::File::from_std(file), Vec::new());
        (&mut file).take(SHORT_BYTES + 1).read_to_end(&mut start).await.map_err(failed)?;
        if start.len() as u64 <= SHORT_BYTES {
            return Ok(Self::Short(start));
        }
        // Only its end can show that it is text, and text has its length in front.
        let may_be_text = !needs.is_binary && Validator::default().push(&start);
        let reader = Cursor::new(start).chain(file);
        if !may_be_text && !needs.needs_file {
            let upload = Upload::bytes(reader).on_progress(Progress::new("Putting").observer(None));
            return Ok(Self::Long(Long::Piped(Some(upload.into()))));
        }
        let mut spool =
            Spool::of_reader(reader, Progress::new("Reading")).await?.map_err(failed)?;
        check_length(spool.length).map_err(failed)?;
        spool.is_text &= !needs.is_binary;
        Ok(Self::Long(Long::Stored(spool)))
    }
}

impl Long {
    /// Puts it `count` times, with the head that `head` gives for each number from 1. Even a lone
    /// one has a unit of work, whose outcome can be asked for if the answer is lost.
    pub async fn put(
        mut self,
        client: &Client,
        to: Destination<'_>,
        (count, is_atomic): (u64, bool),
        head: impl Fn(u64) -> Message,
    ) -> Outcome<u64> {
        let (mut put, mut attempts) = (0, 0);
        let together = if is_atomic { count } else { 1 };
        let may_repeat = matches!(self, Self::Stored(_)) && !is_atomic && head(1).is_persistent();
        while put < count {
            let heads = (put + 1..=put + together).map(&head);
            let committed = self.commit(client, to, heads).await;
            attempts += 1;
            match committed.map_err(|failure| failure.noting(progress(put)))? {
                Ok(()) => (put, attempts) = (put + together, 0),
                Err(error)
                    if may_repeat
                        && attempts < MAX_ATTEMPTS
                        && cause(&error).kind() == ErrorKind::Disconnected => {}
                Err(error) => return Err(account(&error, put, together)),
            }
        }
        Ok(put)
    }

    async fn commit(
        &mut self,
        client: &Client,
        to: Destination<'_>,
        heads: impl Iterator<Item = Message>,
    ) -> Outcome<Result<()>> {
        let unit = client.begin().await?;
        for head in heads {
            let upload = match self {
                Self::Stored(spool) => spool.upload()?,
                Self::Piped(upload) => *upload.take().expect("a pipe is put once"),
            };
            if let Err(error) = unit.put_stream(to, upload.with_head(head)).await {
                return Ok(Err(error));
            }
        }
        Ok(unit.commit().await.into_result())
    }
}
