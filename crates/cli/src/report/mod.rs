//! `--report FILE.html`: one page with no script, which needs no other file.
//!
//! A command opens a report before its long work, builds a [`Page`] of panels, and writes it. Users'
//! text reaches the page only through templates, which escape it.

mod audit;
mod classes;
mod evaluation;
mod explanations;
mod file;
mod mistakes;
mod page;
mod ratings;
mod watch;

pub use self::audit::audit;
pub use self::evaluation::{crossval, evaluate, train};
pub use self::explanations::Explanations;
pub use self::file::{Report, ReportArguments};
pub use self::mistakes::Judged;
use self::page::Page;
pub use self::watch::{Alarms, change};
