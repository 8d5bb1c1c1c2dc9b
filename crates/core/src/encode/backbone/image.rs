//! DINOv2 and ViT as image encoders.

use std::sync::OnceLock;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use hedgerow_nn::Matrix;
use hedgerow_nn::math::add_scaled;
use hedgerow_nn::product::{multiply_add, view, view_mut};
use hedgerow_nn::transformer::{Encoded, OutputRequest, Transformer};

use crate::encode::picture::{Colour, decode, scale};
use crate::encode::{Features, Layout, TokenValues, Tokens};
use crate::{Image, Result};

const CHANNELS: usize = 3;

/// A pretrained image encoder.
pub struct ImageBackbone {
    pub name: String,
    /// Patches along each side of the square that a picture is scaled to.
    pub side: usize,
    pub preprocessor: Preprocessor,
    /// From a patch's pixels, channel after channel, to its token.
    pub projection: Matrix,
    pub projection_bias: Matrix,
    /// The class token, with its position added.
    pub class: Matrix,
    /// A row for each patch of the square that the model was trained on.
    pub positions: Matrix<f16>,
    pub transformer: Transformer,
}

/// The mean and deviation of each channel, on a scale of 0 to 1.
pub struct Preprocessor {
    pub image_mean: [f32; CHANNELS],
    pub image_std: [f32; CHANNELS],
}

impl ImageBackbone {
    /// Attention's time grows with the fourth power of the size.
    pub const LARGEST_SIZE: usize = 2048;

    /// This backbone, unless its parts do not fit together.
    pub fn checked(self) -> Result<Self, &'static str> {
        let (patch, trained) = (self.patch_size(), self.positions.rows().isqrt());
        let widths = [
            self.projection.rows(),
            self.projection_bias.values().len(),
            self.class.values().len(),
            self.positions.columns(),
        ];
        if widths != [self.width(); 4] {
            Err("the embeddings are not as wide as the layers")
        } else if patch == 0 || self.projection.columns() != CHANNELS * patch * patch {
            Err("the patches are not squares of three channels")
        } else if trained == 0 || trained * trained != self.positions.rows() {
            Err("the positions do not form a square")
        } else if !(1..=Self::LARGEST_SIZE / patch + 1).contains(&self.side) {
            Err("the image size is out of range")
        } else if !self.preprocessor.image_std.iter().all(|&deviation| deviation > 0.0) {
            Err("image_std is not positive")
        } else {
            Ok(self)
        }
    }

    /// The model's id, or the name of its folder.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The length of a token's vector.
    pub fn width(&self) -> usize {
        self.transformer.width()
    }

    /// Pixels along the side of a patch.
    pub fn patch_size(&self) -> usize {
        (self.projection.columns() / CHANNELS).isqrt()
    }

    /// Pixels along the side of the square that [`encode`](Self::encode) scales pictures to.
    pub fn image_size(&self) -> usize {
        self.side * self.patch_size()
    }

    /// Decodes, scales and encodes pictures on all threads. Each is used whole, whatever its shape.
    ///
    /// The pooled features are the last layer's token mean, then its class token. Adding earlier layers makes
    /// a readout worse.
    pub fn encode(&self, images: &[&Image], keep_tokens: bool) -> Vec<Result<Features>> {
        let wanted = OutputRequest { states: 1, tokens: keep_tokens };
        let layout = Layout::Grid { rows: self.side, columns: self.side };
        let features = |Encoded { firsts, means, tokens }| Features {
            pooled: [means.values(), firsts.values()].concat(),
            tokens: keep_tokens.then(|| Tokens {
                values: TokenValues::Vectors(without_class(&tokens)),
                layout: layout.clone(),
            }),
        };
        self.run(images, self.side, self.side, wanted).map(|encoded| encoded.map(features)).collect()
    }

    /// The last layer's vector for each patch, row after row, of pictures scaled to `rows` by `columns` patches.
    pub fn patches(&self, images: &[&Image], rows: usize, columns: usize) -> Vec<Result<Matrix<bf16>>> {
        let encoded = self.run(images, rows, columns, OutputRequest { states: 0, tokens: true });
        encoded.map(|encoded| Ok(without_class(&encoded?.tokens))).collect()
    }

    fn run(
        &self,
        images: &[&Image],
        rows: usize,
        columns: usize,
        wanted: OutputRequest,
    ) -> impl Iterator<Item = Result<Encoded>> {
        let (blank, failures) = (self.blank(rows, columns), vec![OnceLock::new(); images.len()]);
        let encoded = self.transformer.run(&vec![blank.rows(); images.len()], wanted, |index, out| {
            out.copy_from_slice(blank.values());
            if let Err(error) = self.add_pixels(images[index], (rows, columns), out) {
                _ = failures[index].set(error);
            }
        });
        encoded
            .into_iter()
            .zip(failures)
            .map(|(encoded, failure)| failure.into_inner().map_or(Ok(encoded), Err))
    }

    /// Adds a picture to [blank](Self::blank) tokens.
    fn add_pixels(&self, image: &Image, (rows, columns): (usize, usize), tokens: &mut [f32]) -> Result<()> {
        let pixels =
            scale(&decode(image)?, rows * self.patch_size(), columns * self.patch_size(), Colour::Rgb);
        let (patches, out) =
            (self.cut(&pixels, columns), view_mut(&mut tokens[self.width()..], self.width()));
        multiply_add(out, view(&patches, self.projection.columns()), self.projection.view().transpose(), 1.0);
        Ok(())
    }

    pub fn transformer(&self) -> &Transformer {
        &self.transformer
    }

    /// What the transformer reads for a picture. One that cannot be decoded is blank.
    pub fn embed(&self, image: &Image) -> Matrix {
        let mut tokens = self.blank(self.side, self.side);
        _ = self.add_pixels(image, (self.side, self.side), tokens.values_mut());
        tokens
    }

    /// Standardises RGB pixels and reorders them into a row per patch.
    fn cut(&self, pixels: &[u8], columns: usize) -> Vec<f32> {
        let (patch, Preprocessor { image_mean, image_std }) = (self.patch_size(), &self.preprocessor);
        let mut patches = vec![0.0; pixels.len()];
        for (index, out) in patches.chunks_exact_mut(patch * patch).enumerate() {
            let (place, channel) = (index / CHANNELS, index % CHANNELS);
            let (factor, shift) =
                (1.0 / 255.0 / image_std[channel], image_mean[channel] / image_std[channel]);
            let corner = (place / columns * columns * patch + place % columns) * patch;
            for (line, out) in out.chunks_exact_mut(patch).enumerate() {
                let pixels = &pixels.as_chunks::<CHANNELS>().0[corner + line * columns * patch..];
                for (out, pixel) in out.iter_mut().zip(pixels) {
                    *out = f32::from(pixel[channel]) * factor - shift;
                }
            }
        }
        patches
    }

    /// The tokens before any pixels are added: the class token, then positions interpolated to this grid.
    fn blank(&self, rows: usize, columns: usize) -> Matrix {
        let trained = self.positions.rows().isqrt();
        let mut blank = Matrix::new(1, self.width(), self.class.values().into());
        let (mut band, mut line) = (vec![0.0; trained * self.width()], vec![0.0; trained * self.width()]);
        for row in 0..rows {
            band.fill(0.0);
            for (source, weight) in bicubic_taps(row, rows, trained) {
                self.positions.values()[source * line.len()..][..line.len()].convert_to_f32_slice(&mut line);
                add_scaled(&mut band, &line, weight);
            }
            for column in 0..columns {
                let mut token = self.projection_bias.values().to_vec();
                for (source, weight) in bicubic_taps(column, columns, trained) {
                    add_scaled(&mut token, &band[source * self.width()..][..self.width()], weight);
                }
                blank.push_row(&token);
            }
        }
        blank
    }
}

fn without_class(tokens: &Matrix<bf16>) -> Matrix<bf16> {
    Matrix::from_rows(tokens.columns(), tokens.iter_rows().skip(1))
}

/// The sources and weights of one of `targets` samples, exactly as in PyTorch's bicubic interpolation, which
/// the models were trained with. Image libraries use another cubic, and widen it when they shrink.
fn bicubic_taps(target: usize, targets: usize, sources: usize) -> [(usize, f32); 4] {
    /// The parameter of Keys's cubic kernel.
    const A: f32 = -0.75;
    let centre = (target as f32 + 0.5) * sources as f32 / targets as f32 - 0.5;
    [-1.0, 0.0, 1.0, 2.0].map(|offset| {
        let source = centre.floor() + offset;
        let x = (source - centre).abs();
        let weight = if x <= 1.0 {
            ((A + 2.0) * x - (A + 3.0)) * x * x + 1.0
        } else {
            (((x - 5.0) * x + 8.0) * x - 4.0) * A
        };
        ((source.max(0.0) as usize).min(sources - 1), weight)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interpolation_has_the_weights_of_pytorch() {
        assert_eq!(bicubic_taps(2, 5, 5), [(1, 0.0), (2, 1.0), (3, 0.0), (4, 0.0)]);
        assert_eq!(bicubic_taps(0, 2, 4), [(0, -0.09375), (0, 0.59375), (1, 0.59375), (2, -0.09375)]);
    }
}
