//! Weighted sums of a few rows: what is left of a matrix product after a ReLU and a max-pool.

/// A list of (offset, factor) pairs that is filled without branches, since about half of the candidates
/// are dropped at random.
#[derive(Default)]
pub(super) struct Terms {
    slots: Vec<(u32, f32)>,
    count: usize,
}

impl Terms {
    /// Replaces the list with the candidates whose factor is not zero.
    #[inline(always)]
    pub fn refill(&mut self, candidates: impl ExactSizeIterator<Item = (u32, f32)>) {
        if self.slots.len() < candidates.len() {
            self.slots.resize(candidates.len(), (0, 0.0));
        }
        let (slots, mut count) = (self.slots.as_mut_slice(), 0);
        for term in candidates {
            slots[count] = term;
            count += usize::from(term.1 != 0.0);
        }
        self.count = count;
    }

    /// `out += Σ factor * source[offset..]`.
    #[inline(always)]
    pub fn add_to(&self, out: &mut [f32], source: &[f32]) {
        let done = self.add_blocks::<128>(out, source, 0);
        let done = self.add_blocks::<96>(out, source, done);
        let done = self.add_blocks::<64>(out, source, done);
        let done = self.add_blocks::<16>(out, source, done);
        let done = self.add_blocks::<4>(out, source, done);
        self.add_blocks::<1>(out, source, done);
    }

    /// Adds as many blocks of `WIDTH` as fit after `done`, keeping each in registers.
    #[inline(always)]
    fn add_blocks<const WIDTH: usize>(&self, out: &mut [f32], source: &[f32], mut done: usize) -> usize {
        for block in out[done..].as_chunks_mut::<WIDTH>().0 {
            let mut sums = *block;
            for &(offset, factor) in &self.slots[..self.count] {
                let start = offset as usize + done;
                let values = &source[start..start + WIDTH];
                for lane in 0..WIDTH {
                    sums[lane] += factor * values[lane];
                }
            }
            *block = sums;
            done += WIDTH;
        }
        done
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layers::check::random;

    #[test]
    fn blocks_match_a_plain_loop() {
        let source = random(1, 400, 1).into_values();
        let mut terms = Terms::default();
        terms.refill([(3, 2.0), (u32::MAX, 0.0), (50, -1.0)].into_iter());
        for width in 0..300 {
            let mut out = vec![1.0; width];
            crate::vectorised!(terms.add_to(&mut out, &source));
            let plain: Vec<f32> = (0..width).map(|at| 1.0 + 2.0 * source[3 + at] - source[50 + at]).collect();
            assert_eq!(out, plain);
        }
    }
}
