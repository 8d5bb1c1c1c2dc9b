//! What a branch makes of one token is worked out when that token is first met, and then looked up.

use std::sync::OnceLock;

/// What has been worked out so far for the tokens, or the runs of tokens, of a table. Working all out at once
/// would slow a cold start, and saving them would multiply the size of a model.
#[derive(Clone, Default)]
pub(super) struct TokenCache<T>(OnceLock<Vec<OnceLock<T>>>);

impl<T: Clone> TokenCache<T> {
    pub fn slots(&self, count: usize) -> &[OnceLock<T>] {
        self.0.get_or_init(|| vec![OnceLock::new(); count])
    }
}
