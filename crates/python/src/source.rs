//! Inputs, copied out of Python's objects.

use std::borrow::Cow;
use std::path::PathBuf;

use hedgerow::{Error, Image, Input, Series};
use hedgerow_nn::Matrix;
use image::{DynamicImage, ImageBuffer};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use crate::job::raise;

/// A `hedgerow._data.Source`.
pub enum Source {
    /// Inputs that are ready, and the names of their columns if they had any.
    Inputs(Vec<Input>, Vec<String>),
    /// Texts or the paths of pictures, and the name of their column if it had one.
    Strings(Vec<String>, Vec<String>),
    Frame(Frame),
    File(PathBuf),
}

pub struct Frame {
    pub names: Vec<String>,
    pub columns: Vec<Column>,
}

pub enum Column {
    Numbers(Vec<f64>),
    Cells(Vec<String>),
}

impl FromPyObject<'_, '_> for Source {
    type Error = PyErr;

    fn extract(source: Borrowed<PyAny>) -> PyResult<Self> {
        let (form, content, names): (String, Bound<PyAny>, Vec<String>) = source.extract()?;
        let inputs = match &*form {
            "file" => return Ok(Self::File(content.extract()?)),
            "frame" => return Ok(Self::Frame(Frame { names, columns: each(&content, column)? })),
            "strings" => return Ok(Self::Strings(each(&content, string)?, names)),
            "text" => each(&content, |text| Ok(string(text)?.into()))?,
            "image" => each(&content, |item| Ok(Input::Image(picture(item)?)))?,
            "series" => each(&content, |item| Ok(Input::Series(Series { values: matrix(item)? })))?,
            _ => matrix(&content)?.iter_rows().map(|row| Input::Vector(row.to_vec())).collect(),
        };
        Ok(Self::Inputs(inputs, names))
    }
}

impl Frame {
    pub fn len(&self) -> usize {
        self.columns.first().map_or(0, |column| match column {
            Column::Numbers(numbers) => numbers.len(),
            Column::Cells(cells) => cells.len(),
        })
    }

    /// The rows as vectors, if the frame holds the numeric columns `names` and nothing else.
    pub fn vectors(&self, names: &[String]) -> Option<Vec<Input>> {
        let numbers = |name| match &self.columns[self.names.iter().position(|it| it == name)?] {
            Column::Numbers(numbers) => Some(numbers),
            Column::Cells(_) => None,
        };
        let columns: Vec<&Vec<f64>> = names.iter().map(numbers).collect::<Option<_>>()?;
        let vector = |row: usize| Input::Vector(columns.iter().map(|column| column[row] as f32).collect());
        (columns.len() == self.columns.len()).then(|| (0..self.len()).map(vector).collect())
    }

    /// A row as a file would spell it.
    pub fn row(&self, row: usize) -> impl Iterator<Item = Cow<'_, str>> {
        self.columns.iter().map(move |column| match column {
            Column::Numbers(numbers) if numbers[row].is_nan() => "".into(),
            Column::Numbers(numbers) => numbers[row].to_string().into(),
            Column::Cells(cells) => Cow::from(&cells[row]),
        })
    }

    pub fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = Cow<'_, str>>> {
        (0..self.len()).map(|row| self.row(row))
    }
}

fn each<T>(items: &Bound<PyAny>, convert: impl Fn(&Bound<PyAny>) -> PyResult<T>) -> PyResult<Vec<T>> {
    items.try_iter()?.map(|item| convert(&item?)).collect()
}

/// Half of a surrogate pair, which a text cut in the middle of an emoji can hold, becomes U+FFFD.
fn string(text: &Bound<PyAny>) -> PyResult<String> {
    Ok(text.cast::<PyString>()?.to_string_lossy().into_owned())
}

fn column(column: &Bound<PyAny>) -> PyResult<Column> {
    match PyBuffer::get(column) {
        Ok(numbers) => numbers.to_vec(column.py()).map(Column::Numbers),
        Err(_) => each(column, string).map(Column::Cells),
    }
}

/// A two-dimensional array of `float32`.
pub fn matrix(array: &Bound<PyAny>) -> PyResult<Matrix> {
    let buffer = PyBuffer::get(array)?;
    match *buffer.shape() {
        [rows, columns] => Ok(Matrix::new(rows, columns, buffer.to_vec(array.py())?)),
        ref shape => Err(raise(Error::data(format!("an array has the shape {shape:?}, not two dimensions")))),
    }
}

/// A path, a file's content, or an array of rows, columns and channels.
fn picture(item: &Bound<PyAny>) -> PyResult<Image> {
    if item.is_instance_of::<PyString>() {
        return Ok(Image::File(item.extract()?));
    }
    if let Ok(bytes) = item.cast::<PyBytes>() {
        return Ok(Image::Bytes(bytes.as_bytes().into()));
    }
    let (height, width, channels): (u32, u32, u32) = item.getattr("shape")?.extract()?;
    macro_rules! pixels {
        ($buffer:expr, $($channels:literal => $variant:ident),*) => {{
            let values = $buffer.to_vec(item.py())?;
            match channels {
                $($channels => ImageBuffer::from_raw(width, height, values).map(DynamicImage::$variant),)*
                _ => None,
            }
        }};
    }
    let pixels = match PyBuffer::<u8>::get(item) {
        Ok(buffer) => pixels!(buffer, 1 => ImageLuma8, 2 => ImageLumaA8, 3 => ImageRgb8, 4 => ImageRgba8),
        Err(_) => {
            let buffer = PyBuffer::<u16>::get(item)?;
            pixels!(buffer, 1 => ImageLuma16, 2 => ImageLumaA16, 3 => ImageRgb16, 4 => ImageRgba16)
        }
    };
    pixels.map(|pixels| Image::Pixels(pixels.into())).ok_or_else(|| {
        raise(
            Error::data(format!("a picture has {channels} channels, not 1 to 4"))
                .with_help("order its axes as rows, columns, channels"),
        )
    })
}
