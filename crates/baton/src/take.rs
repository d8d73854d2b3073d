//! Takes messages, acknowledging each only once it is written out.

use baton_client::{Consumer, Download, Wait};

use crate::failure::{Failure, Outcome};
use crate::output::{Printer, counted};

/// Messages are written, synced and acknowledged in batches of at most this size.
pub const BATCH_MESSAGES: u32 = 256;
pub const BATCH_BYTES: usize = 4 << 20;

/// Prints up to `limit` messages, or until none comes within `wait`, and closes the consumer,
/// which must be a streaming one.
pub async fn print(consumer: Consumer, limit: u64, wait: Wait, printer: &mut Printer) -> Outcome {
    let mut taken = 0;
    while taken < limit {
        let mut batch = Vec::new();
        let filled = fill(&mut batch, &consumer, limit - taken, wait).await;
        if batch.is_empty() {
            filled?;
            break;
        }
        if let Err(failure) = write(&mut batch, printer).await {
            batch.into_iter().for_each(Download::release);
            let taken = counted(taken, "message");
            return Err(failure.noting(format_args!("Took {taken}; the rest stay queued.")));
        }
        taken += batch.len() as u64;
        batch.into_iter().for_each(Download::ack);
        filled.map_err(unconfirmed)?;
    }
    consumer.close().await.map_err(unconfirmed)
}

async fn write(batch: &mut [Download], printer: &mut Printer) -> Outcome {
    for download in batch {
        printer.write_download(download).await?;
    }
    printer.make_safe()
}

/// Waits for one message, then adds those that are there already, up to the first long one.
async fn fill(
    batch: &mut Vec<Download>,
    consumer: &Consumer,
    wanted: u64,
    mut wait: Wait,
) -> baton_client::Result<()> {
    let mut bytes = 0;
    while (batch.len() as u64) < wanted.min(BATCH_MESSAGES.into())
        && bytes < BATCH_BYTES
        && let Some(download) = consumer.get_stream(wait).await?
    {
        let whole = download.whole();
        bytes += whole.map_or(BATCH_BYTES, |message| message.as_bytes().map_or(0, <[u8]>::len));
        batch.push(download);
        wait = Wait::No;
    }
    Ok(())
}

fn unconfirmed(error: baton_client::Error) -> Failure {
    Failure::from(error).noting("The last messages written may be delivered again.")
}
