//! The product of many rows with a layer's filters, which is most of a training step's arithmetic.

use crate::product::{multiply, view, view_mut};

/// Multiplies rows by filters: in f32, or with both sides rounded to bf16, which is twice as fast.
#[derive(Default)]
pub struct FilterBank {
    /// Whether to round, where the CPU multiplies bf16. Sums stay in f32. Training tolerates this well.
    pub may_round: bool,
    #[cfg(target_arch = "x86_64")]
    rounded: rounded::Buffers,
}

impl FilterBank {
    /// Gives a function that writes `out = rows · filtersᵀ`. Rows and filters hold `width` values each.
    pub(super) fn load<'a>(
        &'a mut self,
        filters: &'a [f32],
        width: usize,
    ) -> impl FnMut(&mut [f32], &[f32]) + 'a {
        #[cfg(target_arch = "x86_64")]
        let rounding = self.may_round.then(|| self.rounded.load(filters, width)).flatten();
        move |out, rows| {
            #[cfg(target_arch = "x86_64")]
            if let Some(cpu) = rounding {
                return self.rounded.multiply(cpu, out, rows, width);
            }
            multiply(
                view_mut(out, filters.len() / width),
                view(rows, width),
                view(filters, width).transpose(),
            );
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod rounded {
    use std::arch::x86_64::*;
    use std::mem::transmute;
    use std::sync::LazyLock;

    use bytemuck::Zeroable;
    use fearless_simd::prelude::*;
    use fearless_simd::{Avx512, f32x16, u32x16};

    use crate::layers::sparse::transpose;
    use crate::packed::tile::{self, Dot, ROWS};
    use crate::packed::{Kernel, LANES, Words};

    /// The number of bf16 values in a vector.
    const VALUES: usize = 2 * LANES;

    /// Proof that the CPU has AVX-512 with its bf16 extension.
    #[derive(Clone, Copy)]
    pub struct Bf16(Avx512);

    static CPU: LazyLock<Option<Bf16>> = LazyLock::new(|| match Kernel::choose() {
        Kernel::Avx512(simd) if is_x86_feature_detected!("avx512bf16") => Some(Bf16(simd)),
        _ => None,
    });

    impl Bf16 {
        /// Runs `body`, which must be inlined to gain from it, with these instructions enabled.
        #[inline(always)]
        fn enable(self, body: impl FnOnce()) {
            #[target_feature(
                enable = "adx,aes,avx512bitalg,avx512bw,avx512cd,avx512dq,avx512f,avx512ifma,avx512vbmi,avx512vbmi2,avx512vl,avx512vnni,avx512vpopcntdq,bmi1,bmi2,cmpxchg16b,fma,fxsr,gfni,lzcnt,movbe,pclmulqdq,popcnt,rdrand,rdseed,sha,vaes,vpclmulqdq,xsave,xsavec,xsaveopt,xsaves,avx512bf16"
            )]
            fn enabled(body: impl FnOnce()) {
                body();
            }
            // SAFETY: `Avx512` stands for all of these but the last, which `CPU` has checked.
            unsafe { enabled(body) }
        }

        #[inline(always)]
        fn round(self, values: &[f32]) -> u32x16<Avx512> {
            let low = f32x16::from_slice(self.0, &values[..LANES]);
            let high = f32x16::from_slice(self.0, &values[LANES..VALUES]);
            // SAFETY: `self` proves that the instruction exists, and both types are 512 plain bits.
            unsafe { transmute::<__m512bh, __m512i>(_mm512_cvtne2ps_pbh(high.into(), low.into())) }
                .simd_into(self.0)
        }
    }

    impl Dot for Bf16 {
        type Simd = Avx512;
        // A word holds two numbers, but the tile would take the sums of packed words for integers.
        const PACK: usize = 1;

        #[inline(always)]
        fn simd(self) -> Avx512 {
            self.0
        }

        #[inline(always)]
        fn add(self, sums: u32x16<Avx512>, a: u32x16<Avx512>, b: u32x16<Avx512>) -> u32x16<Avx512> {
            // SAFETY: as in `round`.
            let sums = unsafe {
                let (a, b) =
                    (transmute::<__m512i, __m512bh>(a.into()), transmute::<__m512i, __m512bh>(b.into()));
                _mm512_dpbf16_ps(sums.bitcast::<f32x16<_>>().into(), a, b)
            };
            f32x16::simd_from(self.0, sums).bitcast()
        }
    }

    #[derive(Default)]
    pub struct Buffers {
        panels: Vec<Words>,
        tile: Vec<Words>,
    }

    impl Buffers {
        /// Rounds and packs the filters, if the CPU can and they fill whole vectors.
        pub fn load(&mut self, filters: &[f32], width: usize) -> Option<Bf16> {
            let cpu = CPU.filter(|_| width.is_multiple_of(VALUES))?;
            self.panels.resize(filters.len() / VALUES, Words::zeroed());
            self.tile.resize(ROWS * width / VALUES, Words::zeroed());
            cpu.enable(
                #[inline(always)]
                || {
                    for (panel, filters) in
                        self.panels.chunks_mut(width / 2).zip(filters.chunks(LANES * width))
                    {
                        for (step, words) in panel.chunks_exact_mut(LANES).enumerate() {
                            let mut square = [u32x16::splat(cpu.0, 0); LANES];
                            for (filter, row) in square.iter_mut().enumerate() {
                                *row = cpu.round(&filters[filter * width + step * VALUES..]);
                            }
                            for (words, column) in words.iter_mut().zip(transpose(square)) {
                                words.set(column);
                            }
                        }
                    }
                },
            );
            Some(cpu)
        }

        pub fn multiply(&mut self, cpu: Bf16, out: &mut [f32], rows: &[f32], width: usize) {
            let (depth, panels) = (width / 2, self.panels.len() / (width / 2));
            cpu.enable(
                #[inline(always)]
                || {
                    for (out, rows) in out.chunks_mut(ROWS * panels * LANES).zip(rows.chunks(ROWS * width)) {
                        for (words, values) in self.tile.iter_mut().zip(rows.chunks_exact(VALUES)) {
                            words.set(cpu.round(values));
                        }
                        let rows = tile::rows(&self.tile, 0, depth, depth);
                        tile::multiply(
                            cpu,
                            rows,
                            &self.panels,
                            panels,
                            None,
                            #[inline(always)]
                            |first, columns| {
                                for (row, out) in out.chunks_exact_mut(panels * LANES).take(ROWS).enumerate()
                                {
                                    for (panel, column) in (first..).zip(columns) {
                                        column[row].store_slice(&mut out[panel * LANES..][..LANES]);
                                    }
                                }
                            },
                        );
                    }
                },
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layers::check::random;
    use crate::math::dot;

    #[test]
    fn rounded_products_stay_close_to_plain_ones_at_tile_edges() {
        let mut bank = FilterBank { may_round: true, ..Default::default() };
        for (rows, filters, width) in [(0, 16, 32), (1, 16, 32), (6, 112, 96), (13, 64, 288), (7, 32, 9)] {
            let (rows, filters) = (random(rows, width, 1), random(filters, width, 2));
            let mut out = vec![f32::NAN; rows.rows() * filters.rows()];
            bank.load(filters.values(), width)(&mut out, rows.values());
            let plain = rows.iter_rows().flat_map(|row| filters.iter_rows().map(|filter| dot(row, filter)));
            // Rounding moves each term by less than 1%, in a random direction.
            assert!(
                out.iter()
                    .zip(plain)
                    .all(|(ours, plain)| (ours - plain).abs() < 0.015 * (width as f32).sqrt())
            );
        }
    }
}
