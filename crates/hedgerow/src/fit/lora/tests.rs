//! The whole step of fine-tuning, on a tiny backbone.

use hedgerow_core::branches::lora::Lora;
use hedgerow_core::encode::TextEncoder;
use hedgerow_nn::layers::Dropout;
use hedgerow_nn::loss::Loss;
use hedgerow_nn::math::dot;

use super::*;
use crate::fit::Labelled;

const SETTINGS: Settings = Settings { layers: 1, epochs: 4, batch: 8, seed: 0 };

fn backbone() -> Arc<Encoder> {
    let folder = tempfile::tempdir().unwrap();
    hedgerow_fixtures::text_backbone(&folder);
    let backbone =
        crate::backbones::open_text(folder.path().to_str().unwrap(), &Monitor::default()).unwrap().0;
    Encoder::Text(TextEncoder::Pretrained(backbone.into()).into()).into()
}

/// Texts of none to many windows, with ratings.
fn examples() -> (Vec<Input>, Matrix) {
    let texts =
        ["", "good day", "bad day", "good and bad", &"good people ".repeat(50), &"a bad thing ".repeat(200)];
    (texts.map(Input::from).into(), Matrix::new(6, 1, vec![0.0, 1.0, -1.0, 0.3, 2.0, -2.0]))
}

fn labelled<'a>(inputs: &'a [Input], targets: &Matrix) -> Labelled<'a, Input> {
    Labelled {
        tokens: inputs.iter().collect(),
        targets: targets.clone(),
        weights: vec![1.0; 6],
        groups: vec![0; 6],
    }
}

#[test]
fn the_gradient_matches_finite_differences_of_the_loss_that_prediction_has() {
    let (inputs, targets) = examples();
    let train = labelled(&inputs, &targets);
    let data = TrainingData { train: &train, valid: &train, loss: Loss::Squared };
    let mut tuned = untrained(&backbone(), data, &SETTINGS).unwrap();
    let mut place = 0.0f32;
    tuned.weights = tuned.weights.map(|weight| {
        place += 1.0;
        weight + 0.05 * (place * place).sin()
    });
    let loss = |weights: Matrix| {
        let logits = Lora { weights, merged: Arc::default(), ..tuned.clone() }.run(&train.tokens);
        Loss::Squared.value(logits.values(), targets.values()) / 6.0
    };
    let mut training = Training::new(&tuned, data);
    let found = training.differentiate(&[0, 1, 2, 3, 4, 5], Dropout::default());
    assert!((found / loss(tuned.weights.clone()) - 1.0).abs() < 0.02);

    let mut whole = vec![0.0; tuned.weights.values().len()];
    training.sliced.gradients().iter().for_each(|part| add_scaled(&mut whole, part, 1.0));
    // The output layer's gradient is the larger, and would hide a mistake in that of the adapters.
    let mut adapters = whole.clone();
    [tuned.head.matrix, tuned.head.bias].iter().for_each(|block| block.of_mut(&mut adapters).fill(0.0));
    for gradient in [whole, adapters] {
        // The step is long, so as to drown 8-bit rounding.
        const STEP: f32 = 0.2;
        let length = dot(&gradient, &gradient).sqrt();
        let [below, above] = [-STEP, STEP].map(|step| {
            let mut weights = tuned.weights.clone();
            add_scaled(weights.values_mut(), &gradient, step / length);
            loss(weights)
        });
        let ratio = (above - below) / (2.0 * STEP) / length;
        assert!((ratio - 1.0).abs() < 0.1, "{ratio}");
    }
}

#[test]
fn tuning_fits_its_examples() {
    let (inputs, targets) = examples();
    let train = labelled(&inputs, &targets);
    let data = TrainingData { train: &train, valid: &train, loss: Loss::Squared };
    let ((tuned, logits), curve) = super::train(&backbone(), data, &SETTINGS, &Monitor::default()).unwrap();
    assert!(curve[3].validation_score > Some(0.9), "{curve:?}");
    assert_eq!(tuned.run(&train.tokens), logits);
}
