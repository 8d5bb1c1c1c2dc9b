//! Run-time choice of vector instructions.

use std::sync::LazyLock;

#[doc(hidden)]
pub use fearless_simd;
use fearless_simd::Level;

/// What `HEDGEROW_VECTORS` holds the kernels to, so that one machine can stand in for older ones.
#[cfg(target_arch = "x86_64")]
pub(crate) static LIMIT: LazyLock<String> =
    LazyLock::new(|| std::env::var("HEDGEROW_VECTORS").unwrap_or_default());

/// The widest instruction set of this CPU, within that limit.
#[inline]
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| match Level::new() {
        #[cfg(target_arch = "x86_64")]
        widest if ["avx2", "avx-vnni"].contains(&LIMIT.as_str()) => {
            widest.as_avx2().map_or(widest, Level::Avx2)
        }
        widest => widest,
    });
    *LEVEL
}

/// Compiles a block once per instruction set and runs the best version for this CPU.
///
/// Plain loops inside it are vectorised by the compiler. Functions that it calls get the wider
/// instructions only if they are `#[inline(always)]`, as those of [`math`](crate::math) are.
#[macro_export]
macro_rules! vectorised {
    ($body:expr) => {
        $crate::simd::fearless_simd::dispatch!($crate::simd::level(), _simd => $body)
    };
}
