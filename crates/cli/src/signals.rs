//! Ctrl-C and SIGTERM, for a command that has work to save before it ends.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// Takes note of the first signal. A second one ends the process at once.
pub struct StopSignal(Arc<AtomicBool>);

impl StopSignal {
    pub fn catch() -> io::Result<Self> {
        let has_come = Arc::<AtomicBool>::default();
        for signal in [SIGINT, SIGTERM] {
            // Handlers run in this order, so the first sees only what earlier signals have set.
            flag::register_conditional_default(signal, Arc::clone(&has_come))?;
            flag::register(signal, Arc::clone(&has_come))?;
        }
        Ok(Self(has_come))
    }

    pub fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
