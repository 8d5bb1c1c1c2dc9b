//! Cuts the tokens of an input into regions.

use std::ops::Range;

use crate::Break;
use crate::encode::Layout;

/// The regions of one or more inputs. An input with no tokens has one empty region.
#[derive(Debug, Default)]
pub struct Cut {
    /// The tokens, region after region, numbered through all the inputs.
    pub order: Vec<usize>,
    /// The part of `order` that each region covers.
    pub regions: Vec<Range<usize>>,
    /// The regions that each input covers.
    pub inputs: Vec<Range<usize>>,
}

impl Cut {
    pub fn clear(&mut self) {
        self.order.clear();
        self.regions.clear();
        self.inputs.clear();
    }

    /// Adds an input of `count` tokens, cut at `depth`. Depth 1 is the whole input.
    pub fn push(&mut self, layout: &Layout, count: usize, depth: u8) {
        let (first, earlier_tokens) = (self.regions.len(), self.order.len());
        match layout {
            Layout::Text { spans, breaks } => self.push_text(spans, breaks, count, depth),
            Layout::Steps => self.push_quarters(0..1, 0..count, count, depth),
            Layout::Grid { rows, columns } => self.push_quarters(0..*rows, 0..*columns, *columns, depth),
        }
        if self.regions.len() == first {
            self.push_region(0..0);
        }
        self.order[earlier_tokens..].iter_mut().for_each(|token| *token += earlier_tokens);
        self.inputs.push(first..self.regions.len());
    }

    fn push_region(&mut self, tokens: impl Iterator<Item = usize>) {
        let start = self.order.len();
        self.order.extend(tokens);
        self.regions.push(start..self.order.len());
    }

    fn push_text(&mut self, spans: &[Range<u32>], breaks: &[Break], count: usize, depth: u8) {
        let mut start = 0;
        for boundary in breaks.iter().filter(|boundary| boundary.depth <= depth) {
            // A token goes by its end, because some tokenisers count the space before a word as part of it.
            let length = spans[start..].iter().take_while(|span| span.end <= boundary.at).count();
            if length > 0 {
                self.push_region(start..start + length);
                start += length;
            }
        }
        if start < count {
            self.push_region(start..count);
        }
    }

    /// A series is a grid of one row, whose quarters are its halves.
    fn push_quarters(&mut self, rows: Range<usize>, columns: Range<usize>, stride: usize, depth: u8) {
        match rows.len() * columns.len() {
            0 => {}
            area if area == 1 || depth <= 1 => {
                self.push_region(
                    rows.flat_map(|row| columns.clone().map(move |column| row * stride + column)),
                );
            }
            _ => {
                for rows in halves(&rows) {
                    for columns in halves(&columns) {
                        self.push_quarters(rows.clone(), columns, stride, depth - 1);
                    }
                }
            }
        }
    }
}

fn halves(range: &Range<usize>) -> [Range<usize>; 2] {
    let middle = range.start + range.len().div_ceil(2);
    [range.start..middle, middle..range.end]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn regions(layout: &Layout, count: usize, depth: u8) -> Vec<Vec<usize>> {
        let mut cut = Cut::default();
        cut.push(layout, count, depth);
        cut.regions.into_iter().map(|region| cut.order[region].to_vec()).collect()
    }

    #[test]
    fn series_are_halved_until_single_steps() {
        assert_eq!(regions(&Layout::Steps, 3, 1), [[0, 1, 2]]);
        assert_eq!(regions(&Layout::Steps, 5, 3), [vec![0, 1], vec![2], vec![3], vec![4]]);
        assert_eq!(regions(&Layout::Steps, 2, 200), [[0], [1]]);
        assert_eq!(regions(&Layout::Steps, 0, 3), [[]; 1] as [[usize; 0]; 1]);
    }

    #[test]
    fn grids_are_quartered() {
        let quarters = regions(&Layout::Grid { rows: 3, columns: 4 }, 12, 2);
        assert_eq!(quarters, [vec![0, 1, 4, 5], vec![2, 3, 6, 7], vec![8, 9], vec![10, 11]]);
    }

    #[test]
    fn texts_are_split_at_breaks_up_to_the_depth() {
        let breaks = [(3, 3), (6, 2), (7, 2), (40, 2)].map(|(at, depth)| Break { at, depth }).to_vec();
        let layout = Layout::Text { spans: vec![0..2, 2..5, 5..9, 9..12], breaks };
        assert_eq!(regions(&layout, 4, 2), [[0, 1], [2, 3]]);
        assert_eq!(regions(&layout, 4, 3), [vec![0], vec![1], vec![2, 3]]);
    }
}
