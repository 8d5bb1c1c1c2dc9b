use hedgerow_nn::math::sum_pairs;
use rand::RngExt;

use super::*;
use crate::format::{Archive, Draft};

fn series(channels: usize, values: impl IntoIterator<Item = f32>) -> Series {
    let values: Vec<f32> = values.into_iter().collect();
    Series { values: Matrix::new(channels, values.len() / channels, values) }
}

const GROUPS: usize = 320;

fn fit(all: &[Series]) -> SeriesEncoder {
    SeriesEncoder::fit(&all.iter().collect::<Vec<_>>(), GROUPS, 7).unwrap()
}

fn pooled(encoder: &SeriesEncoder, series: &Series) -> Vec<f32> {
    encoder.encode_one(series, false).unwrap().pooled
}

fn token_values(encoder: &SeriesEncoder, series: &Series) -> Matrix {
    let tokens = encoder.encode_one(series, true).unwrap().tokens.unwrap();
    let TokenValues::Vectors(values) = tokens.values else { panic!("series have no hashed tokens") };
    values.map(f32::from)
}

/// How many of 20 new series lie nearer the mean features of their own class. `value` takes the class (0
/// or 1), the step, and noise.
fn told_apart(value: impl Fn(f32, f32, f32) -> f32) -> usize {
    let rng = &mut Rng::seed_from_u64(3);
    let all: Vec<Series> = (0..40)
        .map(|row| {
            let steps = rng.random_range(55..65);
            series(
                1,
                (0..steps).map(|step| value((row % 2) as f32, step as f32, rng.random_range(-1.0..1.0))),
            )
        })
        .collect();
    let encoder = fit(&all[..20]);
    let features: Vec<_> = all.iter().map(|series| pooled(&encoder, series)).collect();
    let distance = |row: usize, class: usize| -> f32 {
        let members = features[..20].iter().skip(class).step_by(2);
        members.map(|member| sum_pairs(member, &features[row], |a, b| (a - b).powi(2))).sum()
    };
    (20..40).filter(|&row| distance(row, row % 2) < distance(row, 1 - row % 2)).count()
}

#[test]
fn level_amplitude_frequency_and_position_all_survive() {
    assert_eq!(told_apart(|class, _, noise| 500.0 + 2.0 * class + noise), 20);
    assert_eq!(told_apart(|class, _, noise| (1.0 + 2.0 * class) * noise), 20);
    assert_eq!(told_apart(|class, step, noise| (step * (0.5 + 0.2 * class)).sin() + noise), 20);
    assert_eq!(
        told_apart(|class, step, noise| f32::from((step - 15.0 - 25.0 * class).abs() < 5.0) * 3.0 + noise),
        20
    );
    assert!(told_apart(|_, _, noise| noise) < 16);
}

#[test]
fn awkward_series_give_finite_features_of_one_width() {
    let awkward = [0.0, 1.0, 1.0, -3.5, 1e-40, f32::MAX, f32::MIN, f32::INFINITY, f32::NAN, f32::NAN];
    let rng = &mut Rng::seed_from_u64(5);
    for _ in 0..200 {
        let channels = rng.random_range(1..4);
        let mut draw = || {
            let pool: Vec<f32> = awkward.sample(rng, 2).copied().collect();
            let steps = *[1, 2, 4, 17, 150].choose(rng).unwrap();
            let rest = (1..channels * steps).map(|_| *pool.choose(rng).unwrap());
            series(channels, [1.0].into_iter().chain(rest))
        };
        let all = [draw(), draw(), draw(), draw()];
        // Only finite numbers are saved, so this also shows that the fitted ones are.
        let saved = Draft::new(fit(&all[..2]).save()).unwrap().to_bytes();
        let encoder = SeriesEncoder::load(Archive::from_bytes(&saved).unwrap().root()).unwrap();
        for series in &all {
            let features = pooled(&encoder, series);
            assert_eq!(features.len(), pooled(&encoder, &all[0]).len());
            assert!(
                features.iter().chain(token_values(&encoder, series).values()).all(|value| value.is_finite())
            );
        }
    }
}

#[test]
fn gaps_are_bridged_and_padding_is_ignored() {
    let whole = series(1, [-1.0, -1.0, 0.0, 1.0, 2.0, -1.0]);
    let holed = series(1, [f32::NAN, -1.0, f32::NAN, f32::NAN, 2.0, -1.0, f32::NAN, f32::NAN]);
    let encoder = fit(&[series(1, [-1.0, 1.0, 1.0, -1.0])]);
    assert_eq!(pooled(&encoder, &holed), pooled(&encoder, &whole));
    assert_eq!(token_values(&encoder, &holed).values(), whole.values.values());
}

#[test]
fn growth_looks_alike_at_every_level() {
    let growing = |level: f32| series(1, (0..4).map(|step| level * 1.5f32.powi(step)));
    let encoder = fit(&[1.0, 10.0, 100.0].map(growing));
    let rise = |level| {
        let tokens = token_values(&encoder, &growing(level));
        tokens.values()[3] - tokens.values()[0]
    };
    assert!((rise(1000.0) / rise(1.0) - 1.0).abs() < 0.05);
    assert!(pooled(&encoder, &series(1, [0.0, -5.0])).iter().all(|value| value.is_finite()));
}

#[test]
fn long_series_are_averaged_down_to_tokens() {
    let long = series(2, (0..20_000).map(|step| if step < 5_000 { -1.0 } else { 1.0 }));
    let tokens = token_values(&fit(std::slice::from_ref(&long)), &long);
    assert_eq!(
        (tokens.rows(), tokens.row(0), tokens.row(MOST_TOKENS - 1)),
        (MOST_TOKENS, &[-1.0, 0.0][..], &[1.0, 0.0][..])
    );
}

#[test]
fn wrong_channels_and_empty_series_fail_alone() {
    let (one, two, empty) = (series(1, [1.0, 2.0]), series(2, [1.0, 2.0]), series(1, [f32::NAN]));
    assert!(SeriesEncoder::fit(&[&one, &two], GROUPS, 0).is_err());
    assert!(SeriesEncoder::fit(&[&empty], GROUPS, 0).is_err());
    let results =
        SeriesEncoder::fit(&[&empty, &one], GROUPS, 0).unwrap().encode(&[&two, &one, &empty], false);
    assert_eq!(results.iter().map(Result::is_ok).collect::<Vec<_>>(), [false, true, false]);
    assert_eq!(
        results[0].as_ref().unwrap_err().to_string(),
        "the number of channels is 2, but the model takes 1"
    );
}
