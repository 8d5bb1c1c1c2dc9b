//! The saved form of a model that draws masks.

use hedgerow_nn::layers::Initialiser;
use hedgerow_nn::loss::Loss;

use super::MaskPredictor;
use super::colours::MOST_CLASSES;
use super::network::PixelNetwork;
use super::palette::Palette;
use super::patches::{PatchClassifier, Patches, SURROUNDINGS};
use super::picture::PictureEncoder;
use super::pixel_features::PixelFeatures;
use super::stages::Stages;
use crate::branches::idn::Idn;
use crate::data::{Kind, Result, Schema, Task};
use crate::encode::backbone::ImageBackbone;
use crate::format::{Reader, Record};
use crate::neighbours::{FeatureSpace, Neighbourhood};

impl MaskPredictor {
    pub fn save(&self) -> Record<'_> {
        Record::new()
            .with("encoder", self.encoder.save())
            .with("palette", self.palette.save())
            .with("stages", self.stages.save())
            .with("report", &self.report)
    }

    /// The predictor of a model that has this schema.
    pub fn load(from: Reader, schema: &Schema) -> Result<Self> {
        from.ensure((schema.kind, schema.task) == (Kind::Image, Task::Mask), "does not suit the schema")?;
        let encoder = PictureEncoder::load(from.part("encoder"))?;
        let palette = Palette::load(from.part("palette"))?;
        let stages = Stages::load(from.part("stages"), &encoder, palette.len())?;
        Ok(Self { encoder, palette, stages, report: from.get("report")? })
    }
}

impl PictureEncoder {
    fn save(&self) -> Record<'_> {
        Record::new()
            .with("backbone", self.backbone.as_ref().map(ImageBackbone::save))
            .with("image_size", &self.image_size)
    }

    fn load(from: Reader) -> Result<Self> {
        Ok(Self {
            backbone: from.optional("backbone", ImageBackbone::load)?,
            image_size: from.within("image_size", Self::SIZES)?,
        })
    }
}

impl Palette {
    fn save(&self) -> Record<'_> {
        Record::new().with("colours", &self.colours).with("blurred", &self.blurred)
    }

    fn load(from: Reader) -> Result<Self> {
        let palette =
            Self { colours: from.list("colours", 2..=MOST_CLASSES)?, blurred: from.get("blurred")? };
        from.ensure(palette.colours.is_sorted(), "has colours that do not ascend")?;
        Ok(palette)
    }
}

impl Stages {
    fn save(&self) -> Record<'_> {
        Record::new().with("patches", self.patches.save()).with("network", self.network.save())
    }

    fn load(from: Reader, encoder: &PictureEncoder, classes: usize) -> Result<Self> {
        let features = encoder.backbone.as_ref().map_or(0, ImageBackbone::width) + SURROUNDINGS;
        Ok(Self {
            patches: Patches::load(from.part("patches"), features, classes)?,
            network: PixelNetwork::load(from.part("network"), classes)?,
            classes,
        })
    }
}

impl Patches {
    fn save(&self) -> Record<'_> {
        Record::new().with_each("classifiers", self.0.iter().map(PatchClassifier::save))
    }

    fn load(from: Reader, features: usize, classes: usize) -> Result<Self> {
        let classifiers =
            from.each("classifiers", .., |from| PatchClassifier::load(from, features, classes))?;
        classifiers.try_into().map(Self).map_err(|_| from.invalid("does not have two classifiers"))
    }
}

impl PatchClassifier {
    fn save(&self) -> Record<'_> {
        match self {
            Self::Kernel(space, neighbourhood) => Record::new()
                .variant("kernel")
                .with("space", space.save())
                .with("neighbourhood", neighbourhood.save()),
            Self::Idn(idn) => idn.save().variant("idn"),
        }
    }

    fn load(from: Reader, features: usize, classes: usize) -> Result<Self> {
        match from.variant() {
            "kernel" => {
                let space = FeatureSpace::load(from.part("space"), features)?;
                let neighbourhood =
                    Neighbourhood::load(from.part("neighbourhood"), space.dimensions(), classes)?;
                Ok(Self::Kernel(space, neighbourhood))
            }
            "idn" => {
                let idn = Idn::load(from.clone(), Some(features), Loss::CrossEntropy)?;
                from.ensure(idn.network.head.outputs() == classes, "has another number of classes")?;
                Ok(Self::Idn(idn.into()))
            }
            _ => Err(from.unknown_variant()),
        }
    }
}

impl PixelNetwork {
    fn save(&self) -> Record<'_> {
        Record::new()
            .with("scaling", &self.scaling)
            .with("hidden", &self.layers[0].outputs())
            .with("weights", &self.weights)
    }

    fn load(from: Reader, classes: usize) -> Result<Self> {
        let features = PixelFeatures::width(classes);
        let mut layout = Initialiser::layout_only();
        Ok(Self {
            scaling: from.matrix("scaling", 2, features)?,
            layers: Self::layers(&mut layout, features, from.positive("hidden")?, classes),
            weights: from.matrix("weights", 1, layout.count())?,
        })
    }
}
