//! Rows in batches, for commands that answer as they read.

use std::sync::mpsc;

use hedgerow::read::{RowError, Rows};
use hedgerow::{Example, Kind, Observer};

use crate::Context;

/// A row, or why it could not be read.
pub type Row = Result<Example, RowError>;

/// Calls `handle` with each batch of `rows`, while a progress bar named `stage` follows the file. From a
/// pipe, a batch is whatever has arrived, so that no row waits for later ones.
pub fn for_each_batch(
    rows: Rows,
    (kind, stage): (Kind, &str),
    context: &Context,
    mut handle: impl FnMut(Vec<Row>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    const BAR_STEPS: u64 = 1000;
    let size = if kind == Kind::Image { 64 } else { 2048 };
    rows.notes().iter().for_each(|note| context.progress.note(note));
    let (is_live, read) = (rows.is_live(), rows.progress());
    let (sender, receiver) = mpsc::sync_channel(size);
    // Never joined: after an error it may be waiting on a pipe that stays silent.
    std::thread::spawn(move || {
        rows.map(|row| (row, read.fraction())).try_for_each(|row| sender.send(row).ok())
    });
    if !is_live {
        context.progress.stage(stage, BAR_STEPS);
    }
    while let Ok((first, mut fraction)) = receiver.recv() {
        let mut batch = vec![first];
        while batch.len() < size
            && let Some((row, reached)) =
                if is_live { receiver.try_recv().ok() } else { receiver.recv().ok() }
        {
            batch.push(row);
            fraction = reached;
        }
        handle(batch)?;
        context.progress.reach((fraction.unwrap_or(0.0) * BAR_STEPS as f64) as u64);
    }
    context.progress.clear();
    Ok(())
}
