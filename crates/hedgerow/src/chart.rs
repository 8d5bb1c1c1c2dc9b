//! Lines and dots on two axes, as SVG. It stands alone as a file, and a page can recolour it by its classes.

use askama::Template;

/// The colours of the first and the second layer, which are as many as a chart shows.
pub(crate) const COLOURS: [&str; 2] = ["#2a7d4f", "#8250df"];
/// The room around the plot for ticks, titles and the legend, in pixels.
const LEFT: f64 = 52.0;
const RIGHT: f64 = 18.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 42.0;
const LEGEND: f64 = 20.0;

type Point = (f64, f64);

/// What to draw.
#[derive(Default)]
pub struct Chart {
    /// The title of the horizontal axis.
    pub x: String,
    /// The title of the vertical axis.
    pub y: String,
    /// One or two sets of points.
    pub layers: Vec<Layer>,
    /// Points that the axes must reach, besides those of the layers.
    pub covering: Vec<Point>,
    /// Whether both axes get one scale, and the line on which they agree.
    pub has_diagonal: bool,
    /// Stretches of the x axis to shade, each with a line at its end.
    pub bands: Vec<(f64, f64)>,
    /// Whether x counts something, so that its ticks must be whole.
    pub x_is_whole: bool,
    /// Whether it fills a page's width, and not half of it.
    pub is_wide: bool,
}

/// Points of one colour.
pub struct Layer {
    name: String,
    is_line: bool,
    /// Each point with the radius of its dot.
    points: Vec<(Point, f64)>,
}

impl Layer {
    /// Small dots, joined in their order.
    pub fn line(name: &str, points: impl IntoIterator<Item = Point>) -> Self {
        let layer = Self::dots(name, points.into_iter().map(|point| (point, 2.5)));
        Self { is_line: true, ..layer }
    }

    /// Dots, each with its radius. Points that are not finite are left out.
    pub fn dots(name: &str, points: impl IntoIterator<Item = (Point, f64)>) -> Self {
        let points = points.into_iter().filter(|((x, y), _)| x.is_finite() && y.is_finite()).collect();
        Self { name: name.into(), is_line: false, points }
    }

    /// The `points` attribute of a `<polyline>`.
    pub(crate) fn polyline(&self, x: &Axis, y: &Axis) -> String {
        self.points.iter().map(|(point, _)| format!("{},{} ", x.at(&point.0), y.at(&point.1))).collect()
    }
}

/// A chart with its scales. It displays as SVG.
#[derive(Template)]
#[template(path = "chart.svg")]
pub struct Drawing {
    chart: Chart,
    width: f64,
    height: f64,
    x: Axis,
    y: Axis,
}

impl Chart {
    /// Chooses the size and the scales.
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
        let x = Axis::spanning(xs, LEFT, width - RIGHT).with_ticks(self.x_is_whole);
        let y = Axis::spanning(ys, height - BOTTOM, TOP).with_ticks(false);
        let height = if self.has_legend() { height + LEGEND } else { height };
        Drawing { chart: self, width, height, x, y }
    }

    fn has_legend(&self) -> bool {
        self.layers.iter().any(|layer| !layer.name.is_empty())
    }
}

/// A scale from values to positions.
pub(crate) struct Axis {
    least: f64,
    greatest: f64,
    /// From one tick to the next.
    step: f64,
    start: f64,
    end: f64,
}

impl Axis {
    /// A scale with the least of `values` at the position `start`, and the greatest at `end`.
    pub fn spanning(values: impl IntoIterator<Item = f64>, start: f64, end: f64) -> Self {
        let extremes = values.into_iter().map(|value| (value, value));
        let (least, greatest) = extremes.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0.0, 1.0));
        let greatest = if greatest > least { greatest } else { least + least.abs().max(1.0) };
        Self { least, greatest, step: greatest - least, start, end }
    }

    /// Takes a round step and, unless the ticks must be `whole`, widens the scale to end on ticks.
    fn with_ticks(mut self, whole: bool) -> Self {
        /// More labels than this would run into each other on a narrow chart.
        const MOST_STEPS: f64 = 7.0;
        let rough = ((self.greatest - self.least) / MOST_STEPS).max(if whole { 1.0 } else { 0.0 });
        let power = 10f64.powf(rough.log10().floor());
        let factor = [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= rough).unwrap_or(10.0);
        self.step = factor * power;
        if !whole {
            self.least = (self.least / self.step).floor() * self.step;
            self.greatest = (self.greatest / self.step).ceil() * self.step;
        }
        self
    }

    /// The position of `value`, to a tenth of a pixel.
    fn at(&self, value: &f64) -> f64 {
        let share = (value - self.least) / (self.greatest - self.least);
        (10.0 * (self.start + share * (self.end - self.start))).round() / 10.0
    }

    /// Each tick's position and label.
    fn ticks(&self) -> Vec<(f64, String)> {
        /// Keeps a rounding error from costing the tick at either end.
        const SLACK: f64 = 1e-6;
        let decimals = (-self.step.log10() - SLACK).ceil().max(0.0) as usize;
        let first = (self.least / self.step - SLACK).ceil();
        let last = (self.greatest / self.step + SLACK).floor();
        let values = (first as i64..=last as i64).map(|multiple| multiple as f64 * self.step);
        values.map(|value| (self.at(&value), format!("{value:.decimals$}"))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_span_the_values() {
        let labels = |values: &[f64], whole| {
            let axis = Axis::spanning(values.iter().copied(), 0.0, 1.0).with_ticks(whole);
            Vec::from_iter(axis.ticks().into_iter().map(|tick| tick.1)).join(" ")
        };
        assert_eq!(labels(&[0.0, 1.0], false), "0.0 0.2 0.4 0.6 0.8 1.0");
        assert_eq!(labels(&[-0.13, 0.31], false), "-0.2 -0.1 0.0 0.1 0.2 0.3 0.4");
        assert_eq!(labels(&[0.0, 45_312.0], true), "0 10000 20000 30000 40000");
        assert_eq!(labels(&[1.0], true), "1 2");
        assert_eq!(labels(&[], false), "0.0 0.2 0.4 0.6 0.8 1.0");
    }
}
