use std::sync::Arc;
use std::time::Duration;

use hedgerow_core::masks::{BATCH, parts};
use hedgerow_nn::Rng;
use image::{Rgb, RgbImage};
use rand::{RngExt, SeedableRng};

use super::*;
use crate::masks::Segmenter;
use crate::read::ReadOptions;
use crate::{Backbone, Id, Image, Input, Kind, Method, Model, Target};

const COLOURS: [[u8; 3]; 3] = [[0, 0, 0], [0, 200, 0], [200, 0, 0]];

fn pixels(picture: RgbImage) -> Image {
    Image::Pixels(Arc::new(picture.into()))
}

/// A red disc and a striped band on noise. The stripes average to the noise's grey, so colour alone fails.
fn drawn(seed: u64, width: u32, height: u32) -> Example {
    let rng = &mut Rng::seed_from_u64(seed);
    let [across, down, band] = [(); 3].map(|()| rng.random_range(0.2..0.8));
    let class = |x: u32, y: u32| {
        let (x, y) = (x as f32 / width as f32, y as f32 / height as f32);
        if (x - across).hypot(y - down) < 0.2 { 2 } else { usize::from((y - band).abs() < 0.15) }
    };
    let picture = RgbImage::from_fn(width, height, |x, y| {
        let base = [[110; 3], [50 + 60 * (x % 3) as u8; 3], [180, 70, 70]][class(x, y)];
        Rgb(base.map(|value| value + rng.random_range(0..20)))
    });
    let mask = RgbImage::from_fn(width, height, |x, y| Rgb(COLOURS[class(x, y)]));
    Example::new(Id::Row(seed), Input::Image(pixels(picture)), Target::Mask(pixels(mask)))
}

fn dataset(examples: Vec<Example>) -> Dataset {
    let options = ReadOptions { kind: Some(Kind::Image), task: Some(Task::Mask), ..ReadOptions::default() };
    let table =
        Dataset::from_table(vec!["image".into(), "mask".into()], [["a.png", "b.png"]], None, &options);
    Dataset { examples, ..table.unwrap() }
}

fn pictures(count: u64) -> Dataset {
    dataset((0..count).map(|seed| drawn(seed, 40 + seed as u32, 36)).collect())
}

fn options() -> TrainOptions {
    TrainOptions { backbone: Backbone::None, image_size: Some(84), ..TrainOptions::default() }
}

fn train(dataset: &Dataset, options: &TrainOptions) -> Result<Segmenter> {
    super::train(dataset, options, &Monitor::default()).map(Segmenter)
}

fn error_on_new(segmenter: &Segmenter) -> f64 {
    segmenter.evaluate(&[drawn(100, 50, 30), drawn(101, 33, 47)], &Monitor::default()).unwrap().pixel_error
}

#[test]
fn every_method_and_backbone_finds_shapes_and_textures() {
    let folder = tempfile::tempdir().unwrap();
    hedgerow_fixtures::image_backbone(folder.path());
    let pretrained = Backbone::Named(folder.path().display().to_string());
    for (method, backbone) in
        [(Method::Blend, Backbone::None), (Method::Idn, Backbone::None), (Method::Blend, pretrained)]
    {
        let segmenter = train(&pictures(8), &TrainOptions { method, backbone, ..options() }).unwrap();
        let validation = segmenter.info().training.validation.unwrap();
        assert!(validation.pixel_error < 0.05 && validation.baseline_error > 0.25, "{validation:?}");
        assert!(error_on_new(&segmenter) < 0.05);
    }
}

#[test]
fn masks_keep_the_size_of_each_picture_and_survive_saving() {
    let model = Model::train(&dataset(vec![drawn(1, 330, 300)]), &options(), &Monitor::default()).unwrap();
    let loaded = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    assert!(loaded.segmenter().unwrap().info().training.validation.is_none());
    assert!(loaded.predict("text").unwrap_err().to_string().contains("masks"));

    let sizes = [(1, 1), (3, 200), (701, 403)];
    let mut images = sizes.map(|(width, height)| parts(&drawn(9, width, height)).unwrap().0.clone()).to_vec();
    images.push(Image::Bytes(b"not a picture".as_slice().into()));
    let images = Vec::from_iter(&images);
    let masks = |model: &Model| Vec::from_iter(model.segmenter().unwrap().predict(&images).map(Result::ok));
    let found = masks(&loaded);
    assert!(found == masks(&model) && found[3].is_none());
    for (mask, size) in found.iter().flatten().zip(sizes) {
        assert_eq!((mask.width(), mask.height()), size);
        assert!(mask.as_bytes().as_chunks().0.iter().all(|colour| COLOURS.contains(colour)));
    }
    // The last picture is classified at a smaller size, and the disc must come back to its place.
    let large = loaded.segmenter().unwrap().evaluate(&[drawn(9, 701, 403)], &Monitor::default()).unwrap();
    assert!(large.classes[2].iou.unwrap() > 0.9, "{large:?}");
}

#[test]
fn the_model_depends_on_neither_threads_nor_order() {
    let bytes = |threads: usize, dataset: &Dataset| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Model::train(dataset, &options(), &Monitor::default()).unwrap().to_bytes().unwrap())
    };
    let mut reversed = pictures(3);
    reversed.examples.reverse();
    assert!(bytes(1, &pictures(3)) == bytes(3, &reversed));
}

#[test]
fn masks_may_be_scaled_but_not_of_another_shape() {
    let with_mask = |width, height| {
        let mut dataset = pictures(4);
        dataset.examples[0].target = drawn(0, width, height).target;
        dataset.examples[1].input = Input::Image(Image::Bytes(b"broken".as_slice().into()));
        train(&dataset, &options())
    };
    let scaled = with_mask(80, 72).unwrap();
    assert!(scaled.info().training.examples == 3 && error_on_new(&scaled) < 0.1);
    let error = with_mask(36, 40).err().unwrap().to_string();
    assert_eq!(error, "the mask of example 0 is 36 x 40 pixels, but its picture is 40 x 36");
}

#[test]
fn folds_hold_out_whole_groups() {
    let mut dataset = pictures(6);
    for (row, example) in dataset.examples.iter_mut().enumerate() {
        // The second group's masks contradict the first's, which only a split by group can expose.
        example.group = Some((row % 2).to_string());
        if let (1, Target::Mask(Image::Pixels(mask))) = (row % 2, &mut example.target) {
            Arc::make_mut(mask).as_mut_rgb8().unwrap().pixels_mut().for_each(|pixel| pixel.0.swap(0, 1));
        }
    }
    let result = crossval(&dataset, 5, &options(), &Monitor::default()).unwrap();
    assert_eq!((result.split, result.figures[0].folds.len(), result.pooled.pictures), ("by group", 2, 6));
    assert!(result.pooled.classes[1..].iter().all(|class| class.iou.unwrap() < 0.1));
}

#[test]
fn no_time_still_gives_a_model_and_regional_is_refused() {
    let hurried =
        train(&pictures(40), &TrainOptions { time_limit: Some(Duration::ZERO), ..options() }).unwrap();
    assert!(hurried.info().training.examples <= BATCH && error_on_new(&hurried) < 0.1);
    let refused = train(&pictures(2), &TrainOptions { method: Method::Regional, ..options() });
    assert_eq!(refused.err().unwrap().kind(), crate::ErrorKind::Usage);
}
