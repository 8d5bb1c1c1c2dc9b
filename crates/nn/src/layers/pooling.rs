//! The sizes of feature maps, and the windows that max-pooling takes over them.

use std::ops::Range;

/// The size of a feature map or a kernel. A sequence has one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// Positions from top to bottom.
    pub rows: usize,
    /// Positions from left to right.
    pub columns: usize,
}

impl Size {
    /// The number of positions.
    pub fn area(self) -> usize {
        self.rows * self.columns
    }
}

/// How a feature map is divided into windows that each give one maximum per filter.
#[derive(Clone, Copy, Debug)]
pub enum Pooling {
    /// Windows of 2 x 2. The size rounds up, so short inputs pass.
    Halve,
    /// This many windows, whatever the size of the map. They may overlap by one position.
    Cells(Size),
}

impl Pooling {
    /// The size of a map after pooling.
    pub fn output(self, input: Size) -> Size {
        match self {
            Self::Halve => Size { rows: input.rows.div_ceil(2), columns: input.columns.div_ceil(2) },
            Self::Cells(cells) => cells,
        }
    }

    /// The rows of each row of windows, and the columns of each column of windows.
    pub(super) fn windows(self, input: Size) -> [Vec<Range<usize>>; 2] {
        let output = self.output(input);
        [(input.rows, output.rows), (input.columns, output.columns)].map(|(length, cells)| {
            let window = |cell: usize| match self {
                Self::Halve => 2 * cell..length.min(2 * cell + 2),
                Self::Cells(_) => cell * length / cells..((cell + 1) * length).div_ceil(cells),
            };
            (0..cells).map(window).collect()
        })
    }
}
