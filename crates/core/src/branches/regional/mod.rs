//! The regional CNN-LSTM with attention: a convolution within each region of an input, an LSTM across the
//! regions, and attention over both the regions and the dimensions of the result.

mod body;

pub use self::body::{RegionalBody, RegionalShape};
use crate::branches::network::{Network, Output};
use crate::encode::Tokens;

/// A trained regional network.
#[derive(Clone, Debug)]
pub struct Regional {
    /// Its layers and weights.
    pub network: Network<RegionalBody>,
}

impl Regional {
    /// The depth at which the tree over each input is cut.
    pub fn depth(&self) -> u8 {
        self.network.body.depth
    }

    /// Answers for each input, on all threads.
    ///
    /// # Panics
    /// If the tokens are of another kind or width than those of training.
    pub fn run(&self, tokens: &[&Tokens]) -> Output {
        self.network.output(self.network.features(tokens))
    }
}
