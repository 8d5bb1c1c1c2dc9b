//! A convolution on the rows of a token table, folded into three look-ups a token.

mod convolution;

use hedgerow_nn::math::round;
use hedgerow_nn::{Matrix, vectorised};

pub use self::convolution::PooledConvolution;
use super::token_cache::TokenCache;
use crate::branches::network::Network;
use crate::encode::backbone::{TokenTable, Tokenised};
use crate::encode::{Layout, TokenValues, Tokens};

const FILTERS: usize = PooledConvolution::FILTERS;
/// So many tokens are folded at once, by one matrix product.
const RUN: usize = 16;
/// TokenCache values are 16-bit multiples of this, which halves what a text pulls through the cache.
const UNIT: f32 = 1.0 / 256.0;

/// What a token adds to each filter as the token before, in the middle and after.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Taps([[i16; FILTERS]; 3]);

/// Filters over every three tokens, their maxima, and an output layer.
#[derive(Clone)]
pub struct TokenCnn {
    /// The layers and weights, as they were trained.
    pub network: Network<PooledConvolution>,
    folded: TokenCache<Box<[Taps]>>,
}

impl TokenCnn {
    /// A trained network, with no token folded yet.
    pub fn new(network: Network<PooledConvolution>) -> Self {
        Self { network, folded: TokenCache::default() }
    }

    /// Logits, or standardised ratings, on the calling thread.
    pub fn run(&self, table: &TokenTable, texts: &Tokenised) -> Matrix {
        const NOTHING: &Taps = &Taps([[0; FILTERS]; 3]);
        let (folded, mut features) =
            (self.folded.slots(table.len().div_ceil(RUN)), Matrix::zeros(texts.len(), FILTERS));
        let mut taps: Vec<&Taps> = Vec::new();
        vectorised!(for (text, out) in features.iter_rows_mut().enumerate() {
            taps.clear();
            taps.push(NOTHING);
            for id in texts.text(text).iter().map(|&id| id as usize) {
                taps.push(&folded[id / RUN].get_or_init(|| self.fold(table, id / RUN))[id % RUN]);
            }
            taps.push(NOTHING);
            let mut greatest = [0i16; FILTERS];
            for window in taps.windows(3) {
                let [before, own, after] = [&window[0].0[0], &window[1].0[1], &window[2].0[2]];
                for filter in 0..FILTERS {
                    let sum = before[filter].saturating_add(own[filter]).saturating_add(after[filter]);
                    greatest[filter] = greatest[filter].max(sum);
                }
            }
            for (out, greatest) in out.iter_mut().zip(greatest) {
                *out = UNIT * f32::from(greatest);
            }
        });
        self.network.output(features).logits
    }

    #[cold]
    fn fold(&self, table: &TokenTable, run: usize) -> Box<[Taps]> {
        let ids = Vec::from_iter((run * RUN..table.len()).take(RUN).map(|id| id as u32));
        let tokens = Tokens { values: TokenValues::Vectors(table.embed(&ids)), layout: Layout::Steps };
        let (Network { input_layer, body, weights, .. }, mut read) = (&self.network, Matrix::default());
        input_layer.read(&[&tokens], &mut read, &mut Vec::new());
        let sums = body.convolution.fold(weights.values(), &read);
        let mut folded = vec![Taps([[0; FILTERS]; 3]); ids.len()];
        vectorised!(for (taps, sums) in folded.iter_mut().zip(sums.iter_rows()) {
            for (tap, sum) in taps.0.as_flattened_mut().iter_mut().zip(sums) {
                *tap = round((sum / UNIT).clamp(i16::MIN.into(), i16::MAX.into())) as i16;
            }
        });
        folded.into()
    }
}
