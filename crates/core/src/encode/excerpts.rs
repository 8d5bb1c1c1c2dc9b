//! Bounds the tokens of one text that get a vector, each of which takes some two hundred times its letters' memory.

/// About fifty pages. A mean over so many tokens hardly moves with more, and the n-grams still read them all.
const MOST_TOKENS: usize = 1 << 15;
/// An excerpt is about as long as a transformer's window, so that most tokens keep their context.
const EXCERPT_TOKENS: usize = 256;

/// All `tokens` of a text or, if they are too many, excerpts that are evenly spread from its start to its end.
pub(super) fn excerpts<T: Clone>(tokens: Vec<T>) -> Vec<T> {
    const EXCERPTS: u64 = (MOST_TOKENS / EXCERPT_TOKENS) as u64;
    if tokens.len() <= MOST_TOKENS {
        return tokens;
    }
    let last_start = (tokens.len() - EXCERPT_TOKENS) as u64;
    let starts = (0..EXCERPTS).map(|excerpt| (excerpt * last_start / (EXCERPTS - 1)) as usize);
    starts.flat_map(|start| &tokens[start..][..EXCERPT_TOKENS]).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn excerpts_reach_both_ends_in_order_and_cover_each_part_alike() {
        for length in [MOST_TOKENS, MOST_TOKENS + 1, 3 * MOST_TOKENS + 77, 70 * MOST_TOKENS] {
            let kept = excerpts(Vec::from_iter(0..length));
            assert_eq!((kept.len(), kept[0], kept[MOST_TOKENS - 1]), (MOST_TOKENS, 0, length - 1));
            assert!(kept.is_sorted_by(|a, b| a < b));
            let in_first_quarter = kept.partition_point(|&token| token < length / 4);
            assert!(in_first_quarter.abs_diff(MOST_TOKENS / 4) <= EXCERPT_TOKENS);
        }
    }
}
