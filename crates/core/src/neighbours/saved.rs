//! The saved form of the feature space and the neighbourhood.

use std::sync::Arc;

use half::f16;
use hedgerow_nn::Matrix;

use super::{Cell, FeatureSpace, Kernel, Neighbourhood, Points, Tag};
use crate::Result;
use crate::format::{Extent, Field, MAX_BYTES, MAX_COUNT, Reader, Record};

const SPARSE: &str = "sparse";

impl FeatureSpace {
    pub fn save(&self) -> Record<'_> {
        Record::new().with("scaling", &self.scaling).with("projection", self.projection.as_ref())
    }

    /// A space for so many pooled `features`.
    pub fn load(from: Reader, features: usize) -> Result<Self> {
        from.ensure(features > 0, "has no features")?;
        Ok(Self {
            scaling: from.matrix("scaling", 3, features)?,
            projection: from.if_present("projection", |key| from.matrix(key, features, 1..))?,
        })
    }

    /// The length of a point's code.
    pub fn dimensions(&self) -> usize {
        self.projection.as_ref().unwrap_or(&self.scaling).columns()
    }
}

impl Neighbourhood {
    pub fn save(&self) -> Record<'_> {
        let kernel =
            Record::new().with("sharpness", &self.kernel.sharpness).with("ridge", &self.kernel.ridge);
        Record::new()
            .with("kernel", kernel)
            .with_each("cells", self.cells.iter().map(|cell| cell.save()))
            .with("centres", &self.centres)
            .with("dealt", self.is_dealt.then_some(&true))
            .with("until_tuning", &self.until_tuning)
    }

    pub fn load(from: Reader, dimensions: usize, outputs: usize) -> Result<Self> {
        let kernel = from.part("kernel");
        let cells = from.each("cells", 1.., |cell| Cell::load(cell, dimensions, outputs).map(Arc::new))?;
        Ok(Self {
            kernel: Kernel { sharpness: kernel.positive("sharpness")?, ridge: kernel.positive("ridge")? },
            centres: from.matrix("centres", cells.len(), dimensions)?,
            cells,
            is_dealt: from.get::<Option<bool>>("dealt")?.unwrap_or(false),
            max_bytes: super::MAX_BYTES,
            until_tuning: from.get("until_tuning")?,
        })
    }
}

impl Cell {
    fn save(&self) -> Record<'_> {
        Record::new()
            .with("points", self.points.save())
            .with_column("outputs", self.outputs.iter().copied())
            .with("coefficients", &self.coefficients)
            .with("left_out", &self.left_out)
    }

    fn load(from: Reader, dimensions: usize, outputs: usize) -> Result<Self> {
        let mut cell = Self::new(Points::load(from.part("points"), dimensions, outputs)?);
        let rows = cell.points.len();
        from.ensure(rows > 0, "has no points")?;
        // A cell that lists no outputs has them all.
        cell.outputs = from
            .if_present("outputs", |key| from.column(key, 1..))?
            .unwrap_or_else(|| (0..outputs as u32).collect());
        from.ensure(
            are_places(&cell.outputs, outputs),
            "lists outputs that are out of order or out of range",
        )?;
        cell.coefficients = from.matrix("coefficients", rows, cell.outputs.len())?;
        cell.left_out = from.matrix("left_out", rows, cell.outputs.len())?;
        Ok(cell)
    }
}

impl Points {
    pub fn save(&self) -> Record<'_> {
        Record::new()
            .with("codes", &self.codes)
            .with("tags", save_tags(&self.tags))
            .with("targets", save_targets(&self.targets))
    }

    pub fn load(from: Reader, dimensions: impl Extent, outputs: usize) -> Result<Self> {
        let tags = load_tags(from.part("tags"))?;
        Ok(Self {
            codes: from.matrix("codes", tags.len(), dimensions)?,
            targets: load_targets(&from, tags.len(), outputs)?,
            tags,
        })
    }
}

/// Targets that are mostly zeros, as those of many classes are, are saved as the places and values of the rest.
fn save_targets(targets: &Matrix<f16>) -> Field<'_> {
    let set = || (0u64..).zip(targets.values()).filter(|(_, value)| value.to_bits() != 0);
    if set().count() * (size_of::<u64>() + size_of::<f16>()) >= size_of_val(targets.values()) {
        return targets.into();
    }
    Record::new()
        .variant(SPARSE)
        .with_column("places", set().map(|(place, _)| place))
        .with_column("values", set().map(|(_, value)| *value))
        .into()
}

fn load_targets(points: &Reader, rows: usize, outputs: usize) -> Result<Matrix<f16>> {
    let from = points.part("targets");
    if from.variant() != SPARSE {
        return points.matrix("targets", rows, outputs);
    }
    let size = rows.saturating_mul(outputs);
    from.ensure(size.saturating_mul(size_of::<f16>()) as u64 <= MAX_BYTES, "are too many")?;
    let places: Vec<u64> = from.column("places", ..)?;
    from.ensure(are_places(&places, size), "have places that are out of order or out of range")?;
    let mut targets = Matrix::zeros(rows, outputs);
    for (&place, value) in places.iter().zip(from.column("values", places.len())?) {
        targets.values_mut()[place as usize] = value;
    }
    Ok(targets)
}

/// Whether `places` ascend, and are all less than `count`.
fn are_places<T: Copy + Ord + Into<u64>>(places: &[T], count: usize) -> bool {
    places.is_sorted_by(|a, b| a < b) && places.last().is_none_or(|&last| last.into() < count as u64)
}

fn save_tags(tags: &[Tag]) -> Record<'_> {
    Record::new()
        .with_column("content", tags.iter().map(|tag| tag.content))
        .with_column("fingerprint", tags.iter().map(|tag| tag.fingerprint))
        .with_column("group", tags.iter().map(|tag| tag.group))
        .with_column("row", tags.iter().map(|tag| tag.row))
        .with_column("weight", tags.iter().map(|tag| tag.weight))
        .with_column("scale", tags.iter().map(|tag| tag.scale))
        .with_column("squared_length", tags.iter().map(|tag| tag.squared_length))
        .with_column("outside", tags.iter().map(|tag| tag.outside))
}

fn load_tags(from: Reader) -> Result<Vec<Tag>> {
    let content = from.column("content", ..)?;
    let rows = content.len();
    let fingerprint = from.column("fingerprint", rows)?;
    let group = from.column("group", rows)?;
    let row: Vec<u64> = from.column("row", rows)?;
    let weight: Vec<f32> = from.column("weight", rows)?;
    let scale = from.column("scale", rows)?;
    let squared_length = from.column("squared_length", rows)?;
    let outside = from.column("outside", rows)?;
    from.ensure(row.iter().all(|&row| row <= MAX_COUNT), "hold a row number that is out of range")?;
    from.ensure(weight.iter().all(|&weight| weight >= 0.0), "hold a negative weight")?;
    let tag = |at: usize| Tag {
        content: content[at],
        fingerprint: fingerprint[at],
        group: group[at],
        row: row[at],
        weight: weight[at],
        scale: scale[at],
        squared_length: squared_length[at],
        outside: outside[at],
    };
    Ok((0..rows).map(tag).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::{Archive, Draft};
    use crate::neighbours::testing::points;
    use crate::progress::Unwatched;

    #[test]
    fn dealt_cells_with_few_of_many_classes_are_saved_small_and_answer_as_before() {
        const CLASSES: usize = 2000;
        let mut stored = Points { targets: Matrix::zeros(1200, CLASSES), ..points(1200, 1) };
        (0..1200).for_each(|row| stored.targets.row_mut(row)[row % 7 * 300] = f16::ONE);
        let saved =
            Neighbourhood::new(stored, Kernel { sharpness: 1.0, ridge: 1.0 }, 400, &Unwatched).unwrap();
        let bytes = Draft::new(saved.save()).unwrap().to_bytes();
        assert!(saved.is_dealt && bytes.len() < 1200 * 150, "{} bytes", bytes.len());

        let archive = Archive::from_bytes(&bytes).unwrap();
        let (loaded, queries) = (Neighbourhood::load(archive.root(), 4, CLASSES).unwrap(), points(20, 2));
        assert!(loaded.entries().eq(saved.entries()));
        assert_eq!(loaded.respond(&queries).kernel, saved.respond(&queries).kernel);
        assert!(Neighbourhood::load(Archive::from_bytes(&bytes).unwrap().root(), 4, 1800).is_err());
    }
}
