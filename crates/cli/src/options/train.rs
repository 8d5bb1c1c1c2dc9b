//! How a model is trained.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use hedgerow::{Augment, Backbone, Method, Preset, Solver, TrainOptions};

use super::one_of;

#[derive(clap::Args)]
#[command(next_help_heading = "Encoding")]
pub struct EncoderArguments {
    /// Trade time for score: no transformer, a small frozen one, or a larger one fine-tuned
    #[arg(long, default_value = "default", value_parser = one_of!(Preset: "fast", "default", "best"))]
    preset: Preset,
    /// A Hugging Face id, a folder, or `none` to download nothing [default: chosen from the data]
    #[arg(long, value_name = "ID|DIR|none")]
    backbone: Option<String>,
    /// A GloVe or word2vec text file, in place of a backbone
    #[arg(long, value_name = "FILE")]
    word_vectors: Option<PathBuf>,
    /// The side that pictures are scaled to; small defects need more [default: 224; 112 for --preset fast]
    #[arg(long, value_name = "N")]
    image_size: Option<usize>,
    /// The same seed gives the same result at any thread count
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Training")]
pub struct TrainArguments {
    /// A blend of all methods, or one paper's network alone
    #[arg(long, default_value = "blend", value_parser = one_of!(Method: "blend", "regional", "idn"))]
    method: Method,
    /// Also learn from generated examples of rare classes; auto does where validation gains
    #[arg(long, default_value = "auto", value_parser = one_of!(Augment: "auto", "sfgan", "none"))]
    augment: Augment,
    /// Finish by then, on fewer examples or epochs if need be
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// Count every class the same, however rare: more of a rare class is found, at more false alarms
    #[arg(long)]
    balance: bool,
    /// The most epochs for each network
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,
    /// Where regional networks cut the tree over each input; 1 is the whole input
    #[arg(long, value_name = "N")]
    depth: Option<u8>,
    /// Turn the regional network's attention off
    #[arg(long)]
    no_attention: bool,
    /// How --method idn is fitted
    #[arg(long, value_parser = one_of!(Solver: "adam", "admm"))]
    solver: Option<Solver>,
    #[command(flatten)]
    encoder: EncoderArguments,
}

impl EncoderArguments {
    pub fn options(&self) -> TrainOptions {
        TrainOptions {
            preset: self.preset,
            backbone: self.backbone.as_deref().map_or(Backbone::Auto, Backbone::from),
            word_vectors: self.word_vectors.clone(),
            image_size: self.image_size,
            seed: self.seed,
            ..TrainOptions::default()
        }
    }
}

impl TrainArguments {
    /// The time limit counts from `start`, so that reading is part of it.
    pub fn options(&self, start: Instant) -> TrainOptions {
        TrainOptions {
            method: self.method,
            augment: self.augment,
            time_limit: self.time_limit.map(|limit| limit.saturating_sub(start.elapsed())),
            balance: self.balance,
            epochs: self.epochs,
            depth: self.depth,
            no_attention: self.no_attention,
            solver: self.solver,
            ..self.encoder.options()
        }
    }
}

fn seconds(text: &str) -> Result<Duration, String> {
    let limit = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    limit.filter(|limit| !limit.is_zero()).ok_or_else(|| "not a positive number of seconds".into())
}
