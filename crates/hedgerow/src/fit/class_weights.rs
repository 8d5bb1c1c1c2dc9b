//! Changes how much each class counts.

use half::f16;
use hedgerow_core::data::labels_in;
use hedgerow_nn::Matrix;

/// Scales the `weights` of the rows of `targets`, which are one-hot, so that each class's total becomes
/// `wanted(class, totals)`. Within a class the rows keep their ratios. Gives each class's factor.
pub(crate) fn reweigh_classes<'a>(
    targets: &Matrix<f16>,
    weights: impl IntoIterator<Item = &'a mut f32>,
    wanted: impl Fn(usize, &[f32]) -> f32,
) -> Vec<f32> {
    let rows: Vec<(usize, &mut f32)> = targets.iter_rows().flat_map(labels_in).zip(weights).collect();
    // Not zero, as each total is divided by.
    let mut totals = vec![f32::MIN_POSITIVE; targets.columns()];
    for (class, weight) in &rows {
        totals[*class] += **weight;
    }
    let wanted: Vec<f32> = (0..totals.len()).map(|class| wanted(class, &totals)).collect();
    for (class, weight) in rows.into_iter().filter(|(class, _)| wanted[*class] != totals[*class]) {
        *weight = *weight / totals[class] * wanted[class];
    }
    let factor = |(&total, wanted): (&f32, f32)| if total > f32::MIN_POSITIVE { wanted / total } else { 1.0 };
    totals.iter().zip(wanted).map(factor).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_gets_its_total_and_keeps_its_ratios() {
        let targets = Matrix::new(
            4,
            3,
            [1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0].map(f16::from_f32).into(),
        );
        let mut weights = [1.0, 3.0, 0.5, 0.0];
        assert_eq!(reweigh_classes(&targets, &mut weights, |_, _| 8.0), [2.0, 16.0, 1.0]);
        assert_eq!(weights, [2.0, 6.0, 8.0, 0.0]);
    }
}
