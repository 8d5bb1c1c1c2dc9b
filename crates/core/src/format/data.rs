//! The saved form of the types in [`crate::data`], which comes before this module and cannot use it.

use serde_json::Value;

use super::{Plain, Reader, Record, words};
use crate::data::{
    Break, DateOrder, FileLayout, Kind, MOST_CLASSES, Outputs, Result, Scale, Schema, Task, Trend, Windows,
};

/// The most steps in a window, a stride or a horizon. No recording is as long, and sums cannot overflow.
const MOST_STEPS: usize = usize::MAX / 4;

words!(Kind { Text => "text", Image => "image", Series => "series", Vector => "vector" });
words!(Task { Class => "class", Multilabel => "multilabel", Rating => "rating", Mask => "mask" });
words!(DateOrder { Dmy => "dmy", Mdy => "mdy" });

impl Plain for Break {
    fn to_json(&self) -> Option<Value> {
        [self.at, self.depth.into()].to_json()
    }

    fn from_json(json: &Value) -> Option<Self> {
        let [at, depth]: [u32; 2] = Plain::from_json(json)?;
        Some(Self { at, depth: depth.try_into().ok()? })
    }
}

pub fn save_schema(schema: &Schema) -> Record<'_> {
    Record::new()
        .with("kind", &schema.kind)
        .with("task", &schema.task)
        .with("targets", &schema.targets)
        .with("inputs", &schema.inputs)
        .with("label_type", &schema.label_type)
        .with("layout", schema.layout.save())
}

pub fn load_schema(from: Reader) -> Result<Schema> {
    Ok(Schema {
        kind: from.get("kind")?,
        task: from.get("task")?,
        targets: from.get("targets")?,
        inputs: from.get("inputs")?,
        label_type: from.get("label_type")?,
        layout: FileLayout::load(from.part("layout"))?,
    })
}

impl FileLayout {
    fn save(&self) -> Record<'_> {
        Record::new()
            .with("columns", &self.columns)
            .with("id", &self.id)
            .with("group", &self.group)
            .with("time", &self.time)
            .with("label_separator", &self.label_separator)
            .with("date_order", &self.date_order)
            .with("steps", &self.steps)
            .with("windows", self.windows.as_ref().map(Windows::save))
            .with("classes", &self.classes)
    }

    fn load(from: Reader) -> Result<Self> {
        Ok(Self {
            columns: from.get("columns")?,
            id: from.get("id")?,
            group: from.get("group")?,
            time: from.get("time")?,
            label_separator: from.get("label_separator")?,
            date_order: from.get("date_order")?,
            steps: from.get("steps")?,
            windows: from.optional("windows", Windows::load)?,
            classes: from.get("classes")?,
        })
    }
}

impl Windows {
    fn save(&self) -> Record<'_> {
        let trend = |trend: Trend| Record::new().with("horizon", &trend.horizon).with("flat", &trend.flat);
        Record::new()
            .with("length", &self.length)
            .with("stride", &self.stride)
            .with("trend", self.trend.map(trend))
    }

    fn load(from: Reader) -> Result<Self> {
        let trend = |from: Reader| {
            Ok(Trend { horizon: from.within("horizon", ..=MOST_STEPS)?, flat: from.get("flat")? })
        };
        Ok(Self {
            length: from.within("length", 1..=MOST_STEPS)?,
            stride: from.within("stride", 1..=MOST_STEPS)?,
            trend: from.optional("trend", trend)?,
        })
    }
}

impl Outputs {
    pub fn save(&self) -> Record<'_> {
        Record::new()
            .with("task", &self.task)
            .with("names", &self.names.to_vec())
            .with_each("scales", self.scales.iter().map(Scale::save))
    }

    pub fn load(from: Reader) -> Result<Self> {
        let task = from.get("task")?;
        from.ensure(task != Task::Mask, "are those of masks")?;
        let names: Vec<String> = from.list("names", 1..=MOST_CLASSES)?;
        let scales = from.each("scales", if task == Task::Rating { names.len() } else { 0 }, Scale::load)?;
        Ok(Self { task, names: names.into(), scales })
    }
}

impl Scale {
    fn save(&self) -> Record<'_> {
        Record::new()
            .with("mean", &self.mean)
            .with("deviation", &self.deviation)
            .with("least", &self.least)
            .with("greatest", &self.greatest)
    }

    fn load(from: Reader) -> Result<Self> {
        let least = from.get("least")?;
        Ok(Self {
            mean: from.get("mean")?,
            deviation: from.positive("deviation")?,
            least,
            greatest: from.within("greatest", least..)?,
        })
    }
}
