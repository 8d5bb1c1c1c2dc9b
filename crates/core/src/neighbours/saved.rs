//! The saved form of the feature space and the neighbourhood.

use std::sync::Arc;

use super::{Cell, FeatureSpace, Kernel, Neighbourhood, Points, Tag};
use crate::Result;
use crate::format::{Extent, MAX_COUNT, Reader, Record};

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
            .with("until_tuning", &self.until_tuning)
    }

    pub fn load(from: Reader, dimensions: usize, outputs: usize) -> Result<Self> {
        let kernel = from.part("kernel");
        let cells = from.each("cells", 1.., |cell| Cell::load(cell, dimensions, outputs).map(Arc::new))?;
        Ok(Self {
            kernel: Kernel { sharpness: kernel.positive("sharpness")?, ridge: kernel.positive("ridge")? },
            centres: from.matrix("centres", cells.len(), dimensions)?,
            cells,
            until_tuning: from.get("until_tuning")?,
        })
    }
}

impl Cell {
    fn save(&self) -> Record<'_> {
        Record::new()
            .with("points", self.points.save())
            .with("coefficients", &self.coefficients)
            .with("left_out", &self.left_out)
    }

    fn load(from: Reader, dimensions: usize, outputs: usize) -> Result<Self> {
        let mut cell = Self::new(Points::load(from.part("points"), dimensions, outputs)?);
        let rows = cell.points.len();
        from.ensure(rows > 0, "has no points")?;
        cell.coefficients = from.matrix("coefficients", rows, outputs)?;
        cell.left_out = from.matrix("left_out", rows, outputs)?;
        Ok(cell)
    }
}

impl Points {
    pub fn save(&self) -> Record<'_> {
        Record::new()
            .with("codes", &self.codes)
            .with("tags", save_tags(&self.tags))
            .with("targets", &self.targets)
    }

    pub fn load(from: Reader, dimensions: impl Extent, outputs: impl Extent) -> Result<Self> {
        let tags = load_tags(from.part("tags"))?;
        Ok(Self {
            codes: from.matrix("codes", tags.len(), dimensions)?,
            targets: from.matrix("targets", tags.len(), outputs)?,
            tags,
        })
    }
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
