//! The one container for weights and activations.

use bytemuck::Pod;

/// A dense matrix in row-major order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix<T = f32> {
    rows: usize,
    columns: usize,
    values: Vec<T>,
}

impl<T: Pod> Matrix<T> {
    /// A matrix of zeros.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, values: bytemuck::zeroed_vec(rows * columns) }
    }

    /// Wraps `values`, which must hold `rows * columns` of them.
    pub fn new(rows: usize, columns: usize, values: Vec<T>) -> Self {
        assert_eq!(values.len(), rows * columns, "values do not fill {rows} x {columns}");
        Self { rows, columns, values }
    }

    /// Stacks rows that each hold `columns` values.
    pub fn from_rows(columns: usize, rows: impl IntoIterator<Item = impl AsRef<[T]>>) -> Self {
        let rows = rows.into_iter();
        let mut matrix = Self { rows: 0, columns, values: Vec::with_capacity(rows.size_hint().0 * columns) };
        rows.for_each(|row| matrix.push_row(row.as_ref()));
        matrix
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// All values, row after row.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// All values, row after row.
    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// All values, row after row.
    pub fn into_values(self) -> Vec<T> {
        self.values
    }

    /// One row.
    #[inline]
    pub fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.columns..][..self.columns]
    }

    /// One row.
    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        &mut self.values[row * self.columns..][..self.columns]
    }

    /// The rows in order.
    pub fn iter_rows(&self) -> impl ExactSizeIterator<Item = &[T]> + Clone {
        (0..self.rows).map(|row| self.row(row))
    }

    /// The rows in order.
    pub fn iter_rows_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [T]> {
        self.values.chunks_exact_mut(self.columns.max(1))
    }

    /// Appends a row.
    pub fn push_row(&mut self, row: &[T]) {
        assert_eq!(row.len(), self.columns, "row of the wrong width");
        self.values.extend_from_slice(row);
        self.rows += 1;
    }

    /// Appends the rows of `other`.
    pub fn append(&mut self, other: &Self) {
        assert_eq!(other.columns, self.columns, "rows of the wrong width");
        self.values.extend_from_slice(&other.values);
        self.rows += other.rows;
    }

    /// A copy cut or padded with zeros to another shape.
    pub fn resized(&self, rows: usize, columns: usize) -> Self {
        let mut resized = Self::zeros(rows, columns);
        let shared = columns.min(self.columns);
        for (new, old) in resized.iter_rows_mut().zip(self.iter_rows()) {
            new[..shared].copy_from_slice(&old[..shared]);
        }
        resized
    }

    /// A copy of the given rows, in the given order.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self::from_rows(self.columns, rows.iter().map(|&row| self.row(row)))
    }

    /// A matrix of the same shape, with `convert` applied to each value.
    pub fn map<U: Pod>(&self, convert: impl FnMut(T) -> U) -> Matrix<U> {
        Matrix::new(self.rows, self.columns, self.values.iter().copied().map(convert).collect())
    }
}
