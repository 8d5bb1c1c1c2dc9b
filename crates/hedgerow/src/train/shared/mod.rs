//! Training with the encoding spread over several machines.

mod part;

use std::sync::Arc;

use hedgerow_core::data::{Identity, Schema, shuffled};
use hedgerow_core::encode::{self, Encoder, Tokens, texts};
use hedgerow_core::format::{Archive, Draft, Record, load_schema, save_schema};
use hedgerow_core::neighbours::FeatureSpace;
use hedgerow_nn::Matrix;

use self::part::{Part, Row};
use super::branches::NGRAM_BYTES;
use super::dataset::{Encoded, EncodedDataset};
use super::encoders::Encoders;
use super::encoding::{TOKEN_BYTES, encode, size_in_bytes};
use super::train_encoded;
use crate::model::report;
use crate::recipe::{BranchSpec, EncoderPlan, Recipe};
use crate::usable::{Usable, check_weight, hash_examples, in_random_order, learnable};
use crate::{
    BackboneRevision, Dataset, Error, Example, Input, Kind, Model, Monitor, Result, Setting, TrainOptions,
    message,
};

/// An encoder that many machines share, for data that is too large for one to encode.
///
/// One machine [fits](Self::fit) it to a sample and sends it to the others. Each of those
/// [encodes](Self::encode) its part of the data, and the first [trains](Self::train) on the parts.
///
/// A part holds a compact point for each example. It holds tokens and texts only for a random share of
/// them, as many in all as the networks and n-grams take.
pub struct SharedEncoder {
    schema: Schema,
    encoder: Arc<Encoder>,
    tunable: Option<Arc<Encoder>>,
    revisions: Vec<BackboneRevision>,
    space: FeatureSpace,
    seed: u64,
    token_share: f64,
    text_share: f64,
}

impl SharedEncoder {
    /// How many examples the sample should have. More add little.
    pub const SAMPLE_ROWS: usize = FeatureSpace::SAMPLE_ROWS;

    /// Fits an encoder to a random `sample` of data that has `total` examples.
    pub fn fit(sample: &Dataset, total: usize, options: &TrainOptions, monitor: &Monitor) -> Result<Self> {
        if !options.validation.is_empty() || options.time_limit.is_some() {
            return Err(Error::usage(message!(
                "training on several machines takes no {} and no {}",
                Setting::Validation,
                Setting::TimeLimit
            )));
        }
        let recipe = Recipe::new(sample, options)?;
        if matches!(recipe.encoders, EncoderPlan::Tunable { .. }) && sample.schema.kind == Kind::Image {
            return Err(Error::usage(
                "fine-tuning needs the pictures, which training on several machines does not gather",
            )
            .with_help("use the default preset, or train on one machine"));
        }
        let EncodedDataset { encoders, space, examples, tokens, .. } = encode(sample, &[], &recipe, monitor)?;
        let share = |budget: usize, bytes: usize, rows: usize| {
            budget as f64 * rows as f64 / (bytes.max(1) as f64 * total.max(1) as f64)
        };
        let token_share = share(TOKEN_BYTES, tokens.iter().map(size_in_bytes).sum(), tokens.len())
            .min(recipe.token_rows as f64 / total.max(1) as f64);
        let texts = texts(&examples.iter().map(|example| &example.input).collect::<Vec<_>>());
        let text_budget = if recipe.branches.iter().any(BranchSpec::reads_texts) { NGRAM_BYTES } else { 0 };
        let text_share =
            share(text_budget, texts.iter().map(|text| text.text.len()).sum(), texts.len()).max(token_share);
        Ok(Self {
            schema: sample.schema.clone(),
            encoder: encoders.frozen,
            tunable: encoders.tunable,
            revisions: encoders.revisions,
            space,
            seed: options.seed,
            token_share,
            text_share,
        })
    }

    /// What the data looks like, for reading its parts.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The encoder as bytes, the backbone included.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let record = Record::new()
            .with("schema", save_schema(&self.schema))
            .with("encoder", self.encoder.save())
            .with("tunable", self.tunable.as_deref().map(Encoder::save))
            .with("revisions", &report(&self.revisions))
            .with("space", self.space.save())
            .with("seed", &self.seed)
            .with("token_share", &self.token_share)
            .with("text_share", &self.text_share);

        Ok(Draft::new(Record::new().with("shared_encoder", record))?.to_bytes())
    }

    /// The encoder in the result of [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let archive = Archive::from_bytes(bytes)?;
        let from = archive.root().optional("shared_encoder", Ok)?.ok_or_else(|| {
            Error::usage("this is no shared encoder of this release")
                .with_help("run the same release of hedgerow on every machine")
        })?;
        let schema = load_schema(from.part("schema"))?;
        let encoders = encode::Encoders::load(&from)?;
        let encoder = encoders.get(&from, "encoder")?;
        let tunable = from.if_present("tunable", |key| encoders.get(&from, key))?;
        let suits = tunable.iter().chain([&encoder]).all(|encoder| encoder.kind() == schema.kind);
        from.ensure(suits, "does not suit the schema")?;
        Ok(Self {
            space: FeatureSpace::load(from.part("space"), encoder.pooled_width())?,
            revisions: serde_json::from_value(from.get("revisions")?).unwrap_or_default(),
            seed: from.get("seed")?,
            token_share: from.get("token_share")?,
            text_share: from.get("text_share")?,
            schema,
            encoder,
            tunable,
        })
    }

    /// Encodes some of the examples, as a part for [`Self::train`]. Unusable ones are skipped and counted.
    pub fn encode(&self, examples: &[Example], monitor: &Monitor) -> Result<Vec<u8>> {
        Encoder::check(self.schema.kind, &examples.iter().map(|example| &example.input).collect::<Vec<_>>())?;
        let (mut part, mut usable) = (Part::default(), Vec::new());
        for example in examples {
            check_weight(example)?;
            match learnable(example) {
                Ok(identity) => usable.extend(identity.map(|identity| (example, identity))),
                Err(error) => part.skip(&error),
            }
        }
        let (sampled, others): (Vec<_>, Vec<_>) =
            usable.into_iter().partition(|(_, identity)| self.is_among(*identity, self.token_share));
        monitor.stage("Encoding", sampled.len() + others.len());
        for (examples, keep_tokens) in [(sampled, true), (others, false)] {
            let inputs: Vec<&Input> = examples.iter().map(|(example, _)| &example.input).collect();
            for batch in self.encoder.batches(&inputs) {
                self.encode_batch(&examples[batch.clone()], keep_tokens, &mut part);
                monitor.advance(batch.len())?;
            }
        }
        part.to_bytes()
    }

    fn encode_batch(&self, examples: &[(&Example, Identity)], keep_tokens: bool, part: &mut Part) {
        let inputs: Vec<&Input> = examples.iter().map(|(example, _)| &example.input).collect();
        let (mut pooled, mut identities) = (Matrix::zeros(0, self.space.width()), Vec::new());
        for (&(example, identity), features) in examples.iter().zip(self.encoder.encode(&inputs, keep_tokens))
        {
            match features {
                Ok(features) => {
                    pooled.push_row(&features.pooled);
                    identities.push(identity);
                    let keep_text = self.is_among(identity, self.text_share);
                    part.rows.push(Row::new(example, keep_text, features.tokens));
                }
                Err(error) => part.skip(&error),
            }
        }
        let mut points = self.space.place(pooled);
        for (tag, identity) in points.tags.iter_mut().zip(identities) {
            (tag.content, tag.fingerprint) = (identity.content, identity.fingerprint);
        }
        part.points.append(&points);
    }

    /// Whether an example is in the first `share` of training's random order, which each machine can tell alone.
    fn is_among(&self, identity: Identity, share: f64) -> bool {
        (shuffled(identity.content, self.seed) as f64) < share * u64::MAX as f64
    }

    /// Trains a model on parts that [`Self::encode`] made, with the options that the encoder was fitted with.
    pub fn train(
        self,
        parts: impl IntoIterator<Item = impl AsRef<[u8]>>,
        options: &TrainOptions,
        monitor: &Monitor,
    ) -> Result<Model> {
        let Part { rows, points, skipped, cause } = Part::join(parts, &self.encoder, &self.space)?;
        if let Some(cause) = cause {
            monitor.note(format!("Skipped examples: {skipped}. For the first, {cause}."));
        }
        if rows.is_empty() {
            return Err(Error::data("no training example could be encoded"));
        }
        // 0 for an example with tokens, 1 for one with only its text, 2 for one with neither.
        let lacks: Vec<u8> = (rows.iter())
            .map(|row| if row.tokens.is_some() { 0 } else { 1 + u8::from(row.text.is_none()) })
            .collect();
        let (examples, mut tokens): (Vec<Example>, Vec<Option<Tokens>>) =
            rows.into_iter().zip(1..).map(|(row, number)| row.open(number, &self.schema)).unzip();
        let dataset = Dataset { schema: self.schema, examples, notes: Vec::new() };

        let usable =
            (dataset.examples.iter().zip(&points.tags).enumerate()).map(|(index, (example, tag))| Usable {
                example,
                index,
                identity: Identity { content: tag.content, fingerprint: tag.fingerprint },
            });
        let mut usable = in_random_order(usable.collect(), self.seed);
        usable.sort_by_key(|it| lacks[it.index]);
        let order: Vec<usize> = usable.iter().map(|it| it.index).collect();
        let encoded = Encoded {
            encoders: Encoders { frozen: self.encoder, tunable: self.tunable, revisions: self.revisions },
            space: self.space,
            points: points.select(&order),
            tokens: order.iter().map_while(|&index| tokens[index].take()).collect(),
        };
        drop(points);

        let recipe = Recipe::new(&dataset, options)?;
        let mut data = EncodedDataset::new(
            &dataset.schema,
            &Vec::from_iter(&usable),
            encoded,
            &recipe,
            monitor.clone(),
        )?;
        if !recipe.branches.is_empty() {
            data.with_inputs = order.partition_point(|&index| lacks[index] < 2);
        }
        data.data_hash = hash_examples(&usable, dataset.examples.len());
        Ok(train_encoded(&dataset, data, &recipe, options)?.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Backbone, Id, Target, Task};

    fn reviews(count: u64) -> Dataset {
        let example = |row: u64| {
            let (word, class) = [("lovely", "good"), ("awful", "bad"), ("plain", "fair")][row as usize % 3];
            Example::new(Id::Row(row), format!("meal {row} was {word}"), Target::Class(class.into()))
        };
        let schema = Schema::new(Kind::Text, Task::Class, vec!["label".into()]);
        Dataset { schema, examples: (1..=count).map(example).collect(), notes: Vec::new() }
    }

    fn options() -> TrainOptions {
        TrainOptions { backbone: Backbone::None, epochs: Some(2), ..TrainOptions::default() }
    }

    /// Trains on `dataset` in parts, with an encoder that was told of `total` examples.
    fn train_in_parts(dataset: &Dataset, total: usize) -> (Model, Part) {
        let monitor = Monitor::default();
        let shared = SharedEncoder::fit(dataset, total, &options(), &monitor).unwrap();
        let remote = SharedEncoder::from_bytes(&shared.to_bytes().unwrap()).unwrap();
        let parts = dataset.examples.chunks(90).chain([&[][..]]);
        let parts: Vec<_> = parts.map(|examples| remote.encode(examples, &monitor).unwrap()).collect();
        let sent = Part::join(&parts, &remote.encoder, &remote.space).unwrap();
        (shared.train(&parts, &options(), &monitor).unwrap(), sent)
    }

    #[test]
    fn data_that_fits_the_sample_gives_the_model_of_one_machine() {
        let dataset = reviews(330);
        let whole = Model::train(&dataset, &options(), &Monitor::default()).unwrap();
        assert!(train_in_parts(&dataset, 330).0.to_bytes().unwrap() == whole.to_bytes().unwrap());
    }

    #[test]
    fn large_data_sends_every_point_but_only_a_share_of_the_tokens_and_texts() {
        let (model, sent) = train_in_parts(&reviews(600), 2_000_000);
        let tokens = sent.rows.iter().filter(|row| row.tokens.is_some()).count();
        let texts = sent.rows.iter().filter(|row| row.text.is_some()).count();
        assert!(0 < tokens && tokens < 60 && tokens < texts && texts < 500, "{tokens} and {texts}");
        assert_eq!(model.info().unwrap().stored_examples, 600);
        assert_eq!(model.predict("the meal was awful").unwrap().label(), Some("bad"));
    }
}
