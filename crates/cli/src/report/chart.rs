//! Lines and dots on two axes, as SVG that takes its colours from the page.

use askama::Template;

/// The room around the plot for the axes: left, right, top and bottom.
const MARGINS: [f64; 4] = [52.0, 18.0, 10.0, 42.0];

type Point = (f64, f64);

/// What to draw.
#[derive(Default)]
pub(super) struct Chart {
    pub x: String,
    pub y: String,
    pub layers: Vec<Layer>,
    /// Points that the axes must reach, besides those of the layers.
    pub covering: Vec<Point>,
    /// Whether both axes get one scale, and the line on which they agree.
    pub has_diagonal: bool,
    /// Stretches of the x axis to shade, each with a line at its end.
    pub bands: Vec<(f64, f64)>,
    /// Whether x counts something, so that its ticks must be whole.
    pub counts: bool,
    pub is_wide: bool,
}

pub(super) struct Layer {
    name: String,
    is_line: bool,
    /// Each point with the radius of its dot.
    points: Vec<(Point, f64)>,
}

impl Layer {
    pub fn line(name: &str, points: impl IntoIterator<Item = Point>) -> Self {
        let layer = Self::dots(name, points.into_iter().map(|point| (point, 2.5)));
        Self { is_line: true, ..layer }
    }

    pub fn dots(name: &str, points: impl IntoIterator<Item = (Point, f64)>) -> Self {
        let points = points.into_iter().filter(|((x, y), _)| x.is_finite() && y.is_finite()).collect();
        Self { name: name.into(), is_line: false, points }
    }
}

/// A chart with its scales.
#[derive(Template)]
#[template(path = "chart.html")]
pub(super) struct Drawing {
    chart: Chart,
    width: f64,
    height: f64,
    x: Axis,
    y: Axis,
}

impl Chart {
    pub fn draw(mut self) -> Drawing {
        self.layers.retain(|layer| !layer.points.is_empty());
        let (width, height) = if self.is_wide { (1080.0, 280.0) } else { (510.0, 330.0) };
        let points =
            self.layers.iter().flat_map(|layer| &layer.points).map(|(point, _)| point).chain(&self.covering);
        let (mut xs, mut ys): (Vec<f64>, Vec<f64>) = points.copied().unzip();
        if self.has_diagonal {
            xs.append(&mut ys);
            ys.clone_from(&xs);
        }
        let [left, right, top, bottom] = MARGINS;
        let x = Axis::new(&xs, self.counts, left, width - right);
        Drawing { x, y: Axis::new(&ys, false, height - bottom, top), chart: self, width, height }
    }
}

/// A scale from round values to positions.
struct Axis {
    least: f64,
    greatest: f64,
    step: f64,
    start: f64,
    end: f64,
}

impl Axis {
    fn new(values: &[f64], counts: bool, start: f64, end: f64) -> Self {
        let least = values.iter().copied().reduce(f64::min).unwrap_or(0.0);
        let greatest = values.iter().copied().reduce(f64::max).filter(|&it| it > least);
        let greatest = greatest.unwrap_or(least + least.abs().max(1.0));
        let rough = ((greatest - least) / 7.0).max(if counts { 1.0 } else { 0.0 });
        let power = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= rough).unwrap_or(10.0) * power;
        if counts {
            return Self { least, greatest, step, start, end };
        }
        Self {
            least: (least / step).floor() * step,
            greatest: (greatest / step).ceil() * step,
            step,
            start,
            end,
        }
    }

    fn at(&self, value: &f64) -> f64 {
        let share = (value - self.least) / (self.greatest - self.least);
        (10.0 * (self.start + share * (self.end - self.start))).round() / 10.0
    }

    /// Each tick's position and label.
    fn ticks(&self) -> Vec<(f64, String)> {
        const SLACK: f64 = 1e-6;
        let decimals = (-self.step.log10() - SLACK).ceil().max(0.0) as usize;
        let (first, last) =
            ((self.least / self.step - SLACK).ceil(), (self.greatest / self.step + SLACK).floor());
        let values = (first as i64..=last as i64).map(|multiple| multiple as f64 * self.step);
        values.map(|value| (self.at(&value), format!("{value:.decimals$}"))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_span_the_values() {
        let labels = |values: &[f64], counts| {
            Vec::from_iter(Axis::new(values, counts, 0.0, 1.0).ticks().into_iter().map(|tick| tick.1))
                .join(" ")
        };
        assert_eq!(labels(&[0.0, 1.0], false), "0.0 0.2 0.4 0.6 0.8 1.0");
        assert_eq!(labels(&[-0.13, 0.31], false), "-0.2 -0.1 0.0 0.1 0.2 0.3 0.4");
        assert_eq!(labels(&[0.0, 45_312.0], true), "0 10000 20000 30000 40000");
        assert_eq!(labels(&[1.0], true), "1 2");
        assert_eq!(labels(&[], false), "0.0 0.2 0.4 0.6 0.8 1.0");
    }
}
