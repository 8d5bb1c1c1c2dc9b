//! One file per command.

mod audit;
mod augment;
mod completions;
mod crossval;
mod evaluate;
mod explain;
mod info;
mod learn;
mod predict;
mod serve;
mod train;
mod watch;

pub use self::predict::fail_for_rows;
use crate::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Train a model on labelled data
    Train(train::Train),
    /// Predict each row of some data, as it is read
    Predict(predict::Predict),
    /// Score a model on labelled data
    Evaluate(evaluate::Evaluate),
    /// Show the parts of each input, and the training examples, behind its answer
    Explain(explain::Explain),
    /// Estimate by cross-validation how well a model would do
    Crossval(crossval::Crossval),
    /// Teach a model new examples, corrections and classes
    Learn(learn::Learn),
    /// Follow a stream, raise an alarm at each shift, and perhaps adapt
    Watch(watch::Watch),
    /// List likely wrong labels, duplicates and outliers
    Audit(audit::Audit),
    /// Answer over HTTP, with a web page that shows the evidence
    Serve(serve::Serve),
    /// Generate pictures or series for rare classes
    Augment(augment::Augment),
    /// Describe a model
    Info(info::Info),
    /// Print a shell's completions
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Train(command) => command.run(context),
            Self::Predict(command) => command.run(context),
            Self::Evaluate(command) => command.run(context),
            Self::Explain(command) => command.run(context),
            Self::Crossval(command) => command.run(context),
            Self::Learn(command) => command.run(context),
            Self::Watch(command) => command.run(context),
            Self::Audit(command) => command.run(context),
            Self::Serve(command) => command.run(context),
            Self::Augment(command) => command.run(context),
            Self::Info(command) => command.run(context),
            Self::Completions(command) => command.run(),
        }
    }
}
