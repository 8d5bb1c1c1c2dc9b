//! Dropout without a stored mask.

use crate::vectorised;

/// Zeroes a random share of values and scales up the rest. The default drops nothing.
///
/// The mask is a hash of the seed and the position, so the backward pass is the same call on the gradient.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dropout {
    /// The share to drop, below 1.
    pub rate: f32,
    /// Chooses the mask.
    pub seed: u32,
}

impl Dropout {
    /// An independent mask, for the `site`th place in a network that drops values.
    pub fn at(self, site: u32) -> Self {
        Self { seed: mix(self.seed.wrapping_add(site)), ..self }
    }

    /// Applies the mask.
    pub fn apply(self, values: &mut [f32]) {
        if self.rate == 0.0 {
            return;
        }
        let (threshold, scale) = ((self.rate * u32::MAX as f32) as u32, 1.0 / (1.0 - self.rate));
        vectorised!({
            let mut counter = self.seed;
            for value in values.iter_mut() {
                *value *= if mix(counter) < threshold { 0.0 } else { scale };
                counter = counter.wrapping_add(1);
            }
        });
    }
}

/// MurmurHash3's finaliser.
#[inline(always)]
fn mix(bits: u32) -> u32 {
    let bits = (bits ^ (bits >> 16)).wrapping_mul(0x85eb_ca6b);
    let bits = (bits ^ (bits >> 13)).wrapping_mul(0xc2b2_ae35);
    bits ^ (bits >> 16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_keep_the_mean_and_differ_by_site() {
        let [first, again, second] = [0, 0, 1].map(|site| {
            let mut values = vec![1.0; 10_000];
            Dropout { rate: 0.3, seed: 7 }.at(site).apply(&mut values);
            values
        });
        assert_eq!(first, again);
        assert!((first.iter().sum::<f32>() / 10_000.0 - 1.0).abs() < 0.03);
        let both_dropped = first.iter().zip(&second).filter(|(a, b)| **a + **b == 0.0).count();
        assert!((800..1000).contains(&both_dropped), "{both_dropped}");
    }
}
