//! The text model of the fast preset: two branches that fold into a few look-ups a token.
//!
//! [`TokenCnn`] is the regional network's convolution over the whole text, and [`TokenNgrams`] a linear model on
//! tokens, their letters and their pairs. What either makes of one token is worked out when that token is
//! first met, and kept in a [`TokenCache`] table. A [`Shortcut`] answers from the two alone.

mod grams;
mod shortcut;
#[cfg(test)]
mod tests;
mod windows;

use std::sync::OnceLock;

pub(crate) use self::grams::TokenNgrams;
pub(crate) use self::shortcut::Shortcut;
pub(crate) use self::windows::TokenCnn;

/// What has been worked out so far for the tokens, or the runs of tokens, of a table. Working all out at once
/// would slow a cold start, and saving them would multiply the size of a model.
#[derive(Clone, Default)]
struct TokenCache<T>(OnceLock<Vec<OnceLock<T>>>);

impl<T: Clone> TokenCache<T> {
    fn slots(&self, count: usize) -> &[OnceLock<T>] {
        self.0.get_or_init(|| vec![OnceLock::new(); count])
    }
}
