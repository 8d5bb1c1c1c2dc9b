//! Which instructions multiply, chosen at run time.

/// A way to compute products. Holding one proves that this CPU has its instructions.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kernel {
    /// f32, with whatever vectors the CPU has.
    Portable,
    /// Integers, with AVX-512 VNNI.
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    /// Integers, with the 256-bit VNNI of CPUs that lack AVX-512.
    #[cfg(target_arch = "x86_64")]
    AvxVnni(x86::AvxVnni),
    /// Integers, with AVX2 alone.
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
}

impl Kernel {
    /// All that this CPU can run, the fastest last.
    pub fn available() -> Vec<Self> {
        [
            Some(Self::Portable),
            #[cfg(target_arch = "x86_64")]
            crate::simd::level().as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            x86::AvxVnni::detect().map(Self::AvxVnni),
            #[cfg(target_arch = "x86_64")]
            crate::simd::level().as_avx512().map(Self::Avx512),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// The fastest, unless the user asks for the portable one.
    pub fn choose() -> Self {
        let portable = std::env::var_os("HEDGEROW_PORTABLE").is_some_and(|on| !on.is_empty() && on != "0");
        Self::available().pop().filter(|_| !portable).unwrap_or(Self::Portable)
    }

    pub fn is_portable(self) -> bool {
        matches!(self, Self::Portable)
    }
}

/// Starts to bring a cache line into the second-level cache.
#[inline(always)]
pub(super) fn prefetch(_line: &super::Words) {
    // SAFETY: every x86-64 CPU has this instruction, and the address is that of a reference.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(
            std::ptr::from_ref(_line).cast(),
        );
    }
}

/// Runs `$integer`, compiled for the kernel's instructions and with `$vnni` bound to its
/// [`Vnni`](super::tile::Vnni), or else `$portable`.
macro_rules! with_vnni {
    ($kernel:expr, $vnni:ident => $integer:expr, else $portable:expr) => {
        match $kernel {
            $crate::packed::Kernel::Portable => $portable,
            #[cfg(target_arch = "x86_64")]
            $crate::packed::Kernel::Avx512($vnni) => fearless_simd::Simd::vectorize(
                $vnni,
                #[inline(always)]
                || $integer,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::packed::Kernel::Avx2($vnni) => fearless_simd::Simd::vectorize(
                $vnni,
                #[inline(always)]
                || $integer,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::packed::Kernel::AvxVnni($vnni) => $vnni.enable(
                #[inline(always)]
                || $integer,
            ),
        }
    };
}
pub(crate) use with_vnni;

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::prelude::*;
    use fearless_simd::{Avx2, Avx512, u32x8, u32x16};

    use crate::packed::tile::Vnni;

    impl Vnni for Avx512 {
        type Simd = Self;

        #[inline(always)]
        fn simd(self) -> Self {
            self
        }

        #[inline(always)]
        fn add_bytes(self, sums: u32x16<Self>, a: u32x16<Self>, b: u32x16<Self>) -> u32x16<Self> {
            // SAFETY: `Avx512` stands for Ice Lake's instructions, VNNI among them.
            unsafe { _mm512_dpbusd_epi32(sums.into(), a.into(), b.into()) }.simd_into(self)
        }

        #[inline(always)]
        fn add_shorts(self, sums: u32x16<Self>, a: u32x16<Self>, b: u32x16<Self>) -> u32x16<Self> {
            // SAFETY: as above.
            unsafe { _mm512_dpwssd_epi32(sums.into(), a.into(), b.into()) }.simd_into(self)
        }
    }

    /// Proof that the CPU has AVX2 and AVX-VNNI.
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct AvxVnni(Avx2);

    impl AvxVnni {
        pub(super) fn detect() -> Option<Self> {
            let is_there = is_x86_feature_detected!("avxvnni") && *crate::simd::LIMIT != "avx2";
            crate::simd::level().as_avx2().filter(|_| is_there).map(Self)
        }

        /// Runs `body`, which must be inlined to gain from it, with these instructions enabled.
        #[inline(always)]
        pub fn enable<R>(self, body: impl FnOnce() -> R) -> R {
            #[target_feature(enable = "avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,lzcnt,movbe,popcnt,xsave,avxvnni")]
            fn enabled<R>(body: impl FnOnce() -> R) -> R {
                body()
            }
            // SAFETY: `Avx2` stands for all of these but the last, which `detect` has checked.
            unsafe { enabled(body) }
        }
    }

    macro_rules! by_halves {
        ($name:ident, |$sums:ident, $a:ident, $b:ident| $half:expr) => {
            #[inline(always)]
            fn $name(self, sums: u32x16<Avx2>, a: u32x16<Avx2>, b: u32x16<Avx2>) -> u32x16<Avx2> {
                #[inline(always)]
                unsafe fn half($sums: __m256i, $a: __m256i, $b: __m256i) -> __m256i {
                    // SAFETY: the caller has the instructions.
                    unsafe { $half }
                }
                let (sums, a, b) = (sums.split(), a.split(), b.split());
                // SAFETY: `self` proves that this CPU has the instructions that its type names.
                let (low, high) = unsafe {
                    (half(sums.0.into(), a.0.into(), b.0.into()), half(sums.1.into(), a.1.into(), b.1.into()))
                };
                u32x8::simd_from(self.simd(), low).combine(u32x8::simd_from(self.simd(), high))
            }
        };
    }

    impl Vnni for AvxVnni {
        type Simd = Avx2;

        #[inline(always)]
        fn simd(self) -> Avx2 {
            self.0
        }

        by_halves!(add_bytes, |sums, a, b| _mm256_dpbusd_avx_epi32(sums, a, b));
        by_halves!(add_shorts, |sums, a, b| _mm256_dpwssd_avx_epi32(sums, a, b));
    }

    impl Vnni for Avx2 {
        type Simd = Self;
        const TAKES_OFFSET_OFF: bool = true;

        #[inline(always)]
        fn simd(self) -> Self {
            self
        }

        // Pairs of products saturate at 16 bits, which those of two signed bytes never reach. So `a` loses its
        // offset, and passes its sign on to `b`, which is never -128.
        by_halves!(add_bytes, |sums, a, b| {
            let a = _mm256_xor_si256(a, _mm256_set1_epi8(i8::MIN));
            let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(a), _mm256_sign_epi8(b, a));
            _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)))
        });
        by_halves!(add_shorts, |sums, a, b| _mm256_add_epi32(sums, _mm256_madd_epi16(a, b)));
    }
}
