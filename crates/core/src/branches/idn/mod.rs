//! The iterative deep neighbourhood: a CNN whose output layer also reads how the network responds to the
//! input's nearest training examples.

mod body;
mod neighbourhood;

pub use self::body::{Cnn, CnnShape, design, size};
pub use self::neighbourhood::{StoredResponses, choose_stored, side_by_side};
use crate::branches::network::{Network, Output};
use crate::encode::Tokens;

/// A trained iterative deep neighbourhood.
#[derive(Clone, Debug)]
pub struct Idn {
    /// The CNN and the output layer.
    pub network: Network<Cnn>,
    /// The training examples that an input's neighbours are taken from.
    pub neighbourhood: StoredResponses,
}

impl Idn {
    /// Answers for each input, on all threads. The features are its representation and then its map.
    ///
    /// # Panics
    /// If the tokens are of another kind or width than those of training.
    pub fn run(&self, tokens: &[&Tokens]) -> Output {
        let features = self.network.features(tokens);
        let maps = self.neighbourhood.maps(&features, |_, _| true);
        self.network.output(side_by_side(&features, maps.iter_rows(), maps.columns()))
    }
}
