//! Run-time choice of vector instructions.

#[doc(hidden)]
pub use fearless_simd;
use fearless_simd::Level;

/// The widest instruction set of this CPU.
#[inline]
pub fn level() -> Level {
    Level::new()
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
