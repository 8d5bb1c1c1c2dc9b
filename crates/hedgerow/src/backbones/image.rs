//! Opens DINOv2 and ViT.

use hedgerow_core::encode::backbone::{ImageBackbone, Preprocessor};
use hedgerow_nn::Matrix;
use serde::Deserialize;

use super::BackboneRevision;
use super::checkpoint::{Checkpoint, read_json};
use super::hub::Files;
use crate::{Error, Kind, Monitor, Result, Setting, message};

const PREPROCESSOR: &str = "preprocessor_config.json";

const FILES: Files = Files { required: &[PREPROCESSOR], optional: &[] };

/// What we use of [`PREPROCESSOR`].
#[derive(Deserialize)]
struct PreprocessorConfig {
    image_mean: [f32; 3],
    image_std: [f32; 3],
}

/// Opens a folder, or a Hugging Face model by its id, downloading it if the cache lacks it.
///
/// Pictures will be scaled to a square of `size` pixels, rounded to whole patches.
pub fn open_image(
    id_or_dir: &str,
    size: usize,
    monitor: &Monitor,
) -> Result<(ImageBackbone, BackboneRevision)> {
    const LARGEST_SIZE: usize = ImageBackbone::LARGEST_SIZE;
    if !(1..=LARGEST_SIZE).contains(&size) {
        return Err(Error::usage(message!(
            "{} is not between 1 and {LARGEST_SIZE}",
            Setting::ImageSize.is(size)
        )));
    }
    let checkpoint = Checkpoint::open(id_or_dir, Kind::Image, &FILES, monitor)?;
    let transformer = checkpoint.transformer()?;
    let width = transformer.width();
    let mut class = checkpoint.floats("embeddings.cls_token")?;
    let table = checkpoint.halves("embeddings.position_embeddings")?;
    let mut table = table.values().chunks_exact(width);
    for (class, position) in class.values_mut().iter_mut().zip(table.next().unwrap_or_default()) {
        *class += position.to_f32();
    }
    let PreprocessorConfig { image_mean, image_std } = read_json(&checkpoint.folder, PREPROCESSOR)?
        .ok_or_else(|| checkpoint.error(format!("{PREPROCESSOR} has vanished")))?;
    let mut backbone = ImageBackbone {
        name: checkpoint.name.clone(),
        side: 1,
        preprocessor: Preprocessor { image_mean, image_std },
        projection: checkpoint.floats("embeddings.patch_embeddings.projection.weight")?,
        projection_bias: checkpoint.floats("embeddings.patch_embeddings.projection.bias")?,
        class,
        positions: Matrix::from_rows(width, table),
        transformer,
    }
    .checked()
    .map_err(|cause| checkpoint.error(cause))?;
    backbone.side = ((size + backbone.patch_size() / 2) / backbone.patch_size()).max(1);
    Ok((backbone, checkpoint.revision()?))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use half::bf16;
    use hedgerow_core::format::{Archive, Draft};
    use image::{Rgb, RgbImage};

    use super::*;
    use crate::Image;

    fn open() -> ImageBackbone {
        let folder = tempfile::tempdir().unwrap();
        hedgerow_fixtures::image_backbone(folder.path());
        open_image(folder.path().to_str().unwrap(), 110, &Monitor::default()).unwrap().0
    }

    /// A tall grey picture whose top rows are red.
    fn tall(red_rows: u32) -> Image {
        let pixels =
            RgbImage::from_fn(120, 640, |_, y| Rgb(if y < red_rows { [255, 0, 0] } else { [99; 3] }));
        Image::Pixels(Arc::new(pixels.into()))
    }

    #[test]
    fn the_whole_picture_counts_and_a_broken_one_spoils_no_other() {
        let backbone = open();
        assert_eq!(backbone.image_size(), 112);
        let broken = Image::Bytes(b"not a picture"[..].into());
        let results = backbone.encode(&[&tall(0), &broken, &tall(40)], true);
        let [Ok(plain), Err(_), Ok(marked)] = &results[..] else { panic!("{results:?}") };
        assert_ne!(plain.pooled, marked.pooled);

        let bytes = Draft::new(backbone.save()).unwrap().to_bytes();
        let loaded = ImageBackbone::load(Archive::from_bytes(&bytes).unwrap().root()).unwrap();
        assert_eq!(loaded.encode(&[&tall(40)], false).remove(0).unwrap().pooled, marked.pooled);
    }

    #[test]
    fn patches_come_row_after_row_on_any_grid() {
        let backbone = open();
        let [plain, marked] = [0, 100].map(|rows| backbone.patches(&[&tall(rows)], 5, 2).remove(0).unwrap());
        let change = |patch| {
            let difference = |a: bf16, b: bf16| (a.to_f32() - b.to_f32()).abs();
            hedgerow_nn::math::sum_pairs(plain.row(patch), marked.row(patch), difference)
        };
        assert_eq!(plain.rows(), 10);
        assert!((2..10).all(|patch| change(patch) < change(0).min(change(1))));
    }
}
