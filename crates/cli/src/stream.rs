//! Rows in batches, for commands that answer as they read.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use hedgerow::read::{RowError, Rows};
use hedgerow::{Example, Input, Kind, Observer};

use crate::Context;

/// A row, or why it could not be read.
pub type Row = Result<Example, RowError>;

/// How often a command gets a turn while its pipe is silent.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// Calls `handle` with each batch of `rows`, while a progress bar named `stage` follows the file. From a
/// pipe, a batch is whatever has arrived, so that no row waits for later ones. It is empty if nothing has.
pub fn for_each_batch(
    mut rows: Rows,
    (kind, stage): (Kind, &str),
    context: &Context,
    mut handle: impl FnMut(Vec<Row>) -> anyhow::Result<()> + Send,
) -> anyhow::Result<()> {
    const BAR_STEPS: u64 = 1000;
    let size = if kind == Kind::Image { 64 } else { 4096 };
    context.progress.note_all(rows.notes());
    if rows.is_live() {
        let (sender, receiver) = mpsc::sync_channel(size);
        // Never joined: after an error it may be waiting on a pipe that stays silent.
        std::thread::spawn(move || rows.try_for_each(|row| sender.send(row).ok()));
        loop {
            match receiver.recv_timeout(HEARTBEAT) {
                Ok(first) => handle(take([first].into_iter().chain(receiver.try_iter()), size))?,
                Err(RecvTimeoutError::Timeout) => handle(Vec::new())?,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    }
    context.progress.stage(stage, BAR_STEPS);
    let (read, mut batch) = (rows.progress(), take(&mut rows, size));
    while !batch.is_empty() {
        let (fraction, handled) = (read.fraction().unwrap_or(0.0), std::mem::take(&mut batch));
        rayon::join(|| handle(handled), || batch = take(&mut rows, size)).0?;
        context.progress.reach((fraction * BAR_STEPS as f64) as u64);
    }
    context.progress.clear();
    Ok(())
}

/// The next `size` rows, or fewer if their texts are long.
fn take(rows: impl Iterator<Item = Row>, size: usize) -> Vec<Row> {
    const TEXT_BYTES: usize = 2 << 20;
    let (mut batch, mut bytes) = (Vec::new(), 0);
    for row in rows.take(size) {
        if let Ok(Example { input: Input::Text(text), .. }) = &row {
            bytes += text.text.len();
        }
        batch.push(row);
        if bytes >= TEXT_BYTES {
            break;
        }
    }
    batch
}
