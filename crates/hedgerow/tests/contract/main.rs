//! What every model promises, whatever its kind of input, task, method and preset. Masks answer with pictures, and
//! have their contract beside their code.

mod adapting;
mod leaks;
mod lessons;
mod made_up;
mod options;
mod presets;
mod sequences;
mod streams;

use hedgerow::{ErrorKind, Input, Kind, Method, Model, Monitor, Preset, Series, Target, Task};
use hedgerow_nn::Matrix;

use crate::made_up::{assert_alike, dataset, predict, score, train};

/// Enough for the blend to train all its branches.
const ROWS: usize = 330;

fn in_pool<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

fn holds(kind: Kind, task: Task, method: Method, preset: Preset) {
    let (mut data, test) = (dataset(kind, task, ROWS, 1), dataset(kind, task, 30, 2).examples);
    let options = hedgerow::TrainOptions { epochs: Some(3), ..made_up::with_preset(kind, method, preset) };
    let fit = |data: &hedgerow::Dataset| Model::train(data, &options, &Monitor::default()).unwrap();
    let mut model = in_pool(1, || fit(&data));
    let (predictions, bytes) = (predict(&model, &test), model.to_bytes().unwrap());
    assert!(score(&model, &test) > 0.9, "it learns");

    assert!(in_pool(3, || fit(&data)).to_bytes().unwrap() == bytes, "the thread count changes nothing");
    data.examples.reverse();
    assert_alike(&predict(&fit(&data), &test), &predictions);

    let alone: Vec<_> =
        test.iter().rev().map(|example| model.predict(example.input.clone()).unwrap()).collect();
    assert_alike(&alone.into_iter().rev().collect::<Vec<_>>(), &predictions);
    assert!(model.predict_all(&[] as &[Input]).unwrap().is_empty());

    let mut loaded = Model::from_bytes(&bytes).unwrap();
    assert_eq!(predict(&loaded, &test), predictions);
    for model in [&mut model, &mut loaded] {
        model.learn(&test[..9], &Monitor::default()).unwrap();
    }
    assert!(
        loaded.to_bytes().unwrap() == model.to_bytes().unwrap(),
        "loading changes nothing about learning"
    );
    assert!(score(&model, &test[9..]) > 0.9, "learning does no harm");

    for input in odd_inputs(kind) {
        let prediction = model.predict(input).unwrap();
        assert!(prediction.values().values().iter().all(|value| value.is_finite()));
    }
    let other: Input = if kind == Kind::Text { Input::Vector(vec![1.0]) } else { "text".into() };
    assert_eq!(model.predict(other).unwrap_err().kind(), ErrorKind::Data);
    survives_degenerate_data(kind, task, &options);
}

fn odd_inputs(kind: Kind) -> Vec<Input> {
    let series =
        |values: &[f32]| Input::Series(Series { values: Matrix::new(1, values.len(), values.to_vec()) });
    match kind {
        Kind::Text => vec!["".into(), " \n".into(), "\0🙂".into(), "good bad, ".repeat(500).into()],
        Kind::Image => {
            vec![Input::Image(hedgerow::Image::Pixels(image::DynamicImage::new_rgb8(1, 40).into()))]
        }
        Kind::Series => vec![series(&[1.0]), series(&[5.0; 99]), series(&[f32::NAN, 1e30, f32::NAN, -1e30])],
        Kind::Vector => {
            [f32::NAN, 0.0, f32::MAX, f32::INFINITY].map(|value| Input::Vector(vec![value; 6])).into()
        }
    }
}

fn survives_degenerate_data(kind: Kind, task: Task, options: &hedgerow::TrainOptions) {
    let fit = |rows: usize, change: &dyn Fn(&mut hedgerow::Example)| {
        let mut data = dataset(kind, task, rows, 3);
        data.examples.iter_mut().for_each(change);
        let model = Model::from_bytes(&Model::train(&data, options, &Monitor::default())?.to_bytes()?)?;
        assert!(
            predict(&model, &data.examples).iter().all(|it| it
                .values()
                .values()
                .iter()
                .all(|v| v.is_finite()))
        );
        Ok::<(), hedgerow::Error>(())
    };
    let same = dataset(kind, task, 1, 4).examples.remove(0);
    assert_eq!(fit(0, &|_| ()).unwrap_err().kind(), ErrorKind::Data);
    assert_eq!(fit(9, &|example| example.target = Target::Unknown).unwrap_err().kind(), ErrorKind::Data);
    assert_eq!(fit(9, &|example| example.weight = f32::NAN).unwrap_err().kind(), ErrorKind::Data);
    fit(1, &|_| ()).unwrap();
    fit(3, &|_| ()).unwrap();
    fit(9, &|example| example.input = same.input.clone()).unwrap();
    fit(9, &|example| example.target = same.target.clone()).unwrap();
}

macro_rules! contracts {
    ($($name:ident: $kind:ident $method:ident $($preset:ident)?),*) => {$(
        mod $name {
            use super::*;
            contracts!(@task classes: $kind Class $method $($preset)? Default);
            contracts!(@task labels: $kind Multilabel $method $($preset)? Default);
            contracts!(@task ratings: $kind Rating $method $($preset)? Default);
        }
    )*};
    (@task $name:ident: $kind:ident $task:ident $method:ident $preset:ident $($usual:ident)?) => {
        #[test]
        fn $name() {
            holds(Kind::$kind, Task::$task, Method::$method, Preset::$preset);
        }
    };
}

contracts!(
    text_blend: Text Blend, text_regional: Text Regional, text_idn: Text Idn,
    image_blend: Image Blend, image_regional: Image Regional, image_idn: Image Idn,
    series_blend: Series Blend, series_regional: Series Regional, series_idn: Series Idn,
    vector_blend: Vector Blend, vector_idn: Vector Idn,
    text_fast: Text Blend Fast, text_regional_fast: Text Regional Fast, text_best: Text Blend Best,
    image_fast: Image Blend Fast, image_best: Image Blend Best, series_fast: Series Blend Fast
);

#[test]
fn vectors_have_no_regions() {
    let options = made_up::options(Kind::Vector, Method::Regional);
    let error =
        Model::train(&dataset(Kind::Vector, Task::Class, 9, 1), &options, &Monitor::default()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Usage);
}

#[test]
fn a_model_file_holds_no_training_text_or_ids() {
    let mut data = dataset(Kind::Text, Task::Class, ROWS, 1);
    for example in &mut data.examples {
        let Input::Text(text) = &mut example.input else { unreachable!() };
        text.text += " zqxsecret";
        (example.id, example.group) =
            (hedgerow::Id::Name("zqxname".into()), Some(format!("zqxgroup{}", example.id)));
    }
    assert!(
        !train(&data, Method::Blend).to_bytes().unwrap().windows(6).any(|window| [
            b"zqxsec", b"zqxnam", b"zqxgro"
        ]
        .iter()
        .any(|it| window == *it))
    );
}
