//! New pictures or series for a data set.

use std::sync::Arc;

use half::f16;
use hedgerow_core::data::Outputs;
use hedgerow_core::encode::picture::Pixels;
use hedgerow_core::encode::{Encoder, images, series};
use hedgerow_nn::layers::Size;
use hedgerow_nn::{Matrix, Rng};
use image::{DynamicImage, GrayImage, RgbImage};
use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::corpus::{Corpus, Shape};
use super::sampling::SampleSpec;
use super::training::{Sfgan, steps_for};
use super::{Settings, Spectra, Strata};
use crate::read::{Dataset, Schema};
use crate::usable::{Skipped, nothing_to_learn};
use crate::{
    Error, ErrorKind, Example, Id, Image, Input, Kind, Monitor, Result, Series, Setting, Task, message,
};

/// The steps of a generator whose samples people will look at.
const USUAL_STEPS: usize = 5000;
/// Longer series are generated at this many steps, and stretched.
const LONGEST_SERIES: usize = 512;
const LARGEST_SIDE: usize = 64;
/// The examples for each class if no number is given and the class is not rare, and the most in all.
const USUAL_COUNT: usize = 100;
const MOST_EXAMPLES: usize = 100_000;

/// What to generate. By default: enough of each rare class or range, or 100 of each if none is rare.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Only these classes or labels.
    pub classes: Vec<String>,
    /// How many examples of each class, or in all with `pairs`.
    pub count: Option<usize>,
    /// Ids of examples. Each new one is more like the first of each pair than like the second.
    pub pairs: Vec<(String, String)>,
    /// The longer side of the pictures, up to 64. By default it is their own, up to 32.
    pub image_size: Option<usize>,
    /// How the generator is trained.
    pub settings: Settings,
}

/// Generated examples.
#[derive(Clone, Debug)]
pub struct Generation {
    /// The examples that met their constraints.
    pub examples: Vec<Example>,
    /// For each, a real input with the same target, at the size that the generator saw.
    pub anchors: Vec<Input>,
    /// How many examples were drawn, counting those that were dropped for breaking a constraint.
    pub drawn: usize,
    /// How alike the real and generated examples are in frequency.
    pub spectra: Spectra,
    pub(super) schema: Schema,
}

/// Trains a generator on the pictures or series of `dataset`, and draws new ones.
///
/// # Errors
/// Of kind [`ErrorKind::Training`] if the generator diverges or collapses.
pub fn generate(dataset: &Dataset, request: &Request, monitor: &Monitor) -> Result<Generation> {
    request.check(&dataset.schema)?;
    let mut rng = Rng::seed_from_u64(request.settings.seed);
    let mut examples: Vec<&Example> =
        dataset.examples.iter().filter(|it| it.target.is_known() && it.weight > 0.0).collect();
    if examples.is_empty() {
        return Err(nothing_to_learn());
    }
    examples.shuffle(&mut rng);
    // The examples that the request names must be among those that are kept.
    examples.sort_by_key(|example| {
        !request.pairs.iter().any(|(a, b)| is_called(example, a) || is_called(example, b))
    });
    let targets = Vec::from_iter(examples.iter().map(|example| &example.target));
    let outputs = Outputs::fit(&dataset.schema, &targets)?;
    let targets = outputs.encode(&targets).map(f16::to_f32);
    let strata = Strata::new(&targets, outputs.loss());

    let Readings { shape, rows, maps } = read(&examples, &strata, request.image_size, monitor)?;
    let examples: Vec<&Example> = rows.iter().map(|&row| examples[row]).collect();
    let lengths: Vec<usize> = maps.iter().map(Matrix::rows).collect();
    let corpus =
        Corpus::new(shape, maps.into_iter(), targets.select(&rows), outputs.loss(), strata.select(&rows));
    let find = |id: &String| {
        examples.iter().position(|example| is_called(example, id)).ok_or_else(|| {
            Error::usage(format!("no usable example is called {id:?}")).with_help(format!(
                "give an id, a row number or a path in the data, such as {}",
                examples[0].id
            ))
        })
    };
    let pairs = request.pairs.iter().map(|(a, b)| Ok((find(a)?, find(b)?))).collect::<Result<Vec<_>>>()?;
    let anchors = request.anchors(&examples, &corpus.strata, &strata.quotas(), &pairs)?;

    let gan = Sfgan::train(&corpus, steps_for(shape, USUAL_STEPS), &request.settings, monitor)?;
    let real = gan.real_features();
    let specs = if pairs.is_empty() && !request.settings.no_restriction {
        gan.specs(&anchors, &real)
    } else {
        anchors.iter().map(|&anchor| SampleSpec { anchor, pairs: pairs.clone() }).collect()
    };
    let (anchors, maps) = gan.sample(&specs, &real, &mut rng, monitor)?;
    if anchors.is_empty() {
        return Err(Error::new(ErrorKind::Training, "no generated example met its constraints").with_help(
            message!(
                "check that {} and {} can both hold, or train for more {}",
                Setting::Like,
                Setting::Unlike,
                Setting::Steps
            ),
        ));
    }
    let input = |map: &[f32], anchor: usize| to_input(shape, &corpus.restore(map, lengths[anchor]));
    let new = (1..).zip(&anchors).zip(maps.iter_rows());
    Ok(Generation {
        examples: new
            .map(|((row, &anchor), map)| {
                Example::new(Id::Row(row), input(map, anchor), examples[anchor].target.clone())
            })
            .collect(),
        anchors: anchors.iter().map(|&anchor| input(corpus.maps.row(anchor), anchor)).collect(),
        drawn: specs.len(),
        spectra: Spectra::new(shape, &corpus.maps.select(&anchors), &maps),
        schema: dataset.schema.clone(),
    })
}

fn is_called(example: &Example, name: &str) -> bool {
    example.id.to_string() == name
        || matches!(&example.input, Input::Image(Image::File(path)) if path == std::path::Path::new(name))
}

impl Request {
    fn check(&self, schema: &Schema) -> Result<()> {
        let fault = match (schema.kind, schema.task) {
            (Kind::Text, _) => {
                Error::usage("generated text is token vectors, not words, so it cannot be saved")
                    .with_help(message!("train a model with {} instead", Setting::Augment.is("sfgan")))
            }
            (Kind::Vector, _) => Error::usage(
                "only pictures and series can be generated, and these are vectors",
            )
            .with_help(message!("if the columns are steps in time, pass {}", Setting::Kind.is("series"))),
            (_, Task::Mask) => Error::usage("masks cannot be generated"),
            (_, Task::Rating) if !self.classes.is_empty() => Error::usage("ratings have no classes")
                .with_help(message!(
                    "drop {}: rare ranges of the ratings are filled by default",
                    Setting::Class
                )),
            _ if self.count == Some(0) || self.settings.steps == Some(0) => {
                Error::usage(message!("{} and {} must be at least 1", Setting::Count, Setting::Steps))
            }
            _ if self.image_size.is_some_and(|side| !(1..=LARGEST_SIDE).contains(&side)) => {
                Error::usage(format!("generated pictures have a side from 1 to {LARGEST_SIDE} pixels"))
            }
            _ if self.pairs.iter().any(|(like, unlike)| like == unlike) => {
                Error::usage(message!("{} and {} name the same example", Setting::Like, Setting::Unlike))
            }
            _ => return Ok(()),
        };
        Err(fault)
    }

    /// The row of `examples` that gives each new example its target.
    fn anchors(
        &self,
        examples: &[&Example],
        strata: &Strata,
        quotas: &[usize],
        pairs: &[(usize, usize)],
    ) -> Result<Vec<usize>> {
        let count = |quota: usize| self.count.unwrap_or(if quota > 0 { quota } else { USUAL_COUNT });
        let mut orders: Vec<(Vec<usize>, usize)> = Vec::new();
        for class in &self.classes {
            let rows = Vec::from_iter(
                (0..examples.len()).filter(|&row| examples[row].target.labels().contains(class)),
            );
            let &first = rows.first().ok_or_else(|| {
                let known = examples.iter().find_map(|example| example.target.labels().first());
                Error::usage(format!("no example has the class {class:?}")).with_help(format!(
                    "spell it as the data does, such as {:?}",
                    known.map_or("", |name| name)
                ))
            })?;
            orders.push((rows, count(quotas[strata.of[first]])));
        }
        if orders.is_empty() && !pairs.is_empty() {
            orders.push((pairs.iter().map(|pair| pair.0).collect(), count(0)));
        } else if orders.is_empty() {
            let none_is_rare = quotas.iter().all(|&quota| quota == 0);
            let wanted = strata.members.iter().zip(quotas).filter(|(_, quota)| none_is_rare || **quota > 0);
            orders.extend(wanted.map(|(rows, &quota)| (rows.clone(), count(quota))));
        }
        let anchors = orders.iter().flat_map(|(rows, count)| rows.iter().copied().cycle().take(*count));
        let anchors: Vec<usize> = anchors.take(MOST_EXAMPLES + 1).collect();
        if anchors.len() > MOST_EXAMPLES {
            return Err(Error::usage(format!("at most {MOST_EXAMPLES} examples can be generated at once"))
                .with_help(message!(
                    "lower {}, or name fewer classes with {}",
                    Setting::Count,
                    Setting::Class
                )));
        }
        Ok(anchors)
    }
}

/// The examples that fit a corpus and can be read, each as a row of channels per position.
struct Readings {
    shape: Shape,
    rows: Vec<usize>,
    maps: Vec<Matrix>,
}

fn read(examples: &[&Example], strata: &Strata, side: Option<usize>, monitor: &Monitor) -> Result<Readings> {
    let inputs: Vec<&Input> = examples.iter().map(|example| &example.input).collect();
    Encoder::check(inputs[0].kind(), &inputs)?;
    let (shape, rows, maps): (_, _, Vec<Result<Matrix>>) = if let Input::Series(first) = inputs[0] {
        let (all, channels) = (series(&inputs), first.values.rows());
        let shape = Shape::sequence(all.iter().map(|series| series.steps()), LONGEST_SERIES, channels.max(1));
        let rows = strata.fairest(shape.capacity());
        let maps = rows.iter().map(|&row| without_gaps(all[row], channels)).collect();
        (shape, rows, maps)
    } else {
        let pixels = Pixels::fit(&images(&inputs), side)?;
        let (channels, (rows, columns)) = (pixels.channels(), pixels.size());
        let shape = Shape { size: Size { rows, columns }, channels, is_picture: true };
        let rows = strata.fairest(shape.capacity());
        let encoded = pixels.encode(&images(&Vec::from_iter(rows.iter().map(|&row| inputs[row]))), false);
        let maps = encoded.into_iter().map(|it| Ok(Matrix::new(shape.size.area(), channels, it?.pooled)));
        (shape, rows, maps.collect())
    };
    let mut skipped = Skipped { monitor, count: 0 };
    let (rows, maps): (Vec<usize>, Vec<Matrix>) = (rows.into_iter().zip(maps))
        .filter_map(|(row, map)| {
            Some((row, map.inspect_err(|error| skipped.add(examples[row], error)).ok()?))
        })
        .unzip();
    skipped.finish();
    if rows.is_empty() {
        return Err(nothing_to_learn());
    }
    Ok(Readings { shape, rows, maps })
}

/// A row per step, in which a gap holds the value before it.
fn without_gaps(series: &Series, channels: usize) -> Result<Matrix> {
    let held = series.values.iter_rows().map(|values| values.iter().copied().find(|value| value.is_finite()));
    let mut held = (held.collect::<Option<Vec<f32>>>().filter(|held| held.len() == channels && channels > 0))
        .ok_or_else(|| Error::data(format!("it does not have values in {channels} channels")))?;
    let step = |step: usize| {
        let values = series.values.iter_rows().map(|values| values[step]);
        held.iter_mut()
            .zip(values)
            .filter(|(_, value)| value.is_finite())
            .for_each(|(held, value)| *held = value);
        held.clone()
    };
    Ok(Matrix::from_rows(channels, (0..series.steps()).map(step)))
}

fn to_input(shape: Shape, map: &Matrix) -> Input {
    if !shape.is_picture {
        let channel = |channel: usize| Vec::from_iter(map.iter_rows().map(|step| step[channel]));
        return Input::Series(Series {
            values: Matrix::from_rows(map.rows(), (0..shape.channels).map(channel)),
        });
    }
    let (width, height) = (shape.size.columns as u32, shape.size.rows as u32);
    let levels = map.map(|value| (255.0 * value).round() as u8).into_values();
    let picture: Option<DynamicImage> = match shape.channels {
        1 => GrayImage::from_raw(width, height, levels).map(Into::into),
        _ => RgbImage::from_raw(width, height, levels).map(Into::into),
    };
    Input::Image(Image::Pixels(Arc::new(picture.expect("a value for each pixel and channel"))))
}
