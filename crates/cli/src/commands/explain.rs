//! `hedgerow explain`.

use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::path::PathBuf;

use console::{Color, style, truncate_str};
use hedgerow::read::{ReadOptions, Rows};
use hedgerow::{
    Content, Error, Example, Examples, Explanation, Id, Input, Kind, Line, Model, Observer, Passage, Target,
};
use rayon::prelude::*;

use crate::Context;
use crate::options::ReadArguments;
use crate::report::{Explanations, ReportArguments};
use crate::show::{Records, count, printable};
use crate::stream::{Row, for_each_batch};

/// How many regions a row of CSV or a terminal lists.
const LISTED_REGIONS: usize = 5;

#[derive(clap::Args)]
pub struct Explain {
    /// The model
    model: PathBuf,
    /// A file, a folder, or - for standard input
    #[arg(required_unless_present = "text")]
    data: Option<PathBuf>,
    /// A text to explain, in place of DATA; may be repeated
    #[arg(long, conflicts_with = "data", allow_hyphen_values = true)]
    text: Vec<String>,
    /// The class, label or rating to explain [default: the likeliest, or the first rating]
    #[arg(long = "for", value_name = "NAME", allow_hyphen_values = true)]
    output: Option<String>,
    /// The data that the model learned from, to show the neighbours themselves; may be repeated
    #[arg(long, value_name = "DATA")]
    examples: Vec<PathBuf>,
    #[command(flatten)]
    report: ReportArguments,
    #[command(flatten)]
    read: ReadArguments,
}

impl Explain {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        let report = self.report.open(self.data.iter().chain(&self.examples).chain([&self.model]))?;
        let model = Model::load(&self.model)?;
        model.check_explainable(self.output.as_deref())?;
        let kind = model.schema().kind;
        if self.data.is_none() && kind != Kind::Text {
            return Err(Error::usage(format!("the model takes {kind} input, not text"))
                .with_help("give DATA in place of --text")
                .into());
        }
        let known = index_examples(&self.examples, &model)?;
        let explain = |row: &Row| {
            let input = &row.as_ref().map_err(|bad| bad.error.clone())?.input;
            let mut explanation = model.explain_output(input, self.output.as_deref())?;
            explanation.attach(&known);
            Ok(explanation)
        };

        let on_terminal = Records::go_to_a_terminal(context);
        let header = ["id", "answer", "familiarity", "explained", "regions", "neighbours", "error"];
        let mut records = Records::new(&header, context)?;
        let (mut shown, mut failures, mut strangers) = (Explanations::default(), 0, 0);
        // One picture's copies keep all threads busy, and one short text's do not.
        let at_once = if kind == Kind::Image { 1 } else { 4 * rayon::current_num_threads() };
        let mut answer = |batch: Vec<Row>| -> anyhow::Result<()> {
            for rows in batch.chunks(at_once) {
                let outcomes: Vec<hedgerow::Result<Explanation>> = rows.par_iter().map(explain).collect();
                for (row, outcome) in rows.iter().zip(&outcomes) {
                    let id = row.as_ref().map_or_else(|bad| &bad.id, |example| &example.id);
                    let outcome = row
                        .as_ref()
                        .map_err(|bad| &bad.error)
                        .and_then(|it| Ok((outcome.as_ref()?, &it.input)));
                    let line = Line::new(id, outcome.map(|it| it.0));
                    failures += usize::from(outcome.is_err());
                    strangers +=
                        line.answer.iter().flat_map(|it| &it.neighbours).filter(|it| it.id.is_none()).count();
                    if on_terminal {
                        context.progress.beside(|| writeln!(io::stdout(), "{}", describe(id, outcome)))?;
                    } else {
                        records.push(&line, || cells(&line))?;
                    }
                    if report.is_some() {
                        shown.push(id, outcome);
                    }
                }
                records.flush()?;
            }
            Ok(())
        };
        if let Some(path) = &self.data {
            for_each_batch(self.read.rows(path, &model)?, (kind, "Explaining"), context, answer)?;
        } else {
            let row =
                |(row, text): (u64, &String)| Ok(Example::new(Id::Row(row), text.as_str(), Target::Unknown));
            answer((1..).zip(&self.text).map(row).collect())?;
        }
        records.flush()?;
        if strangers > 0 && !self.examples.is_empty() {
            context
                .progress
                .note(&format!("Not found in --examples: {}.", count(strangers, "neighbour", "neighbours")));
        }
        if let Some(report) = report {
            report.write(&shown.page(&self.model), context)?;
        }
        super::fail_for_rows(failures)
    }
}

/// The readable rows of `paths`, which are read as the model's training data was.
pub fn index_examples(paths: &[PathBuf], model: &Model) -> hedgerow::Result<Examples> {
    let mut known = Examples::default();
    for path in paths {
        known.extend(Rows::open(path, model.schema(), &ReadOptions::default())?.flatten().collect());
    }
    Ok(known)
}

fn cells(line: &Line<Explanation>) -> Vec<String> {
    let Some(it) = line.answer else {
        let mut cells = vec![String::new(); 7];
        (cells[0], cells[6]) =
            (line.id.map(Id::to_string).unwrap_or_default(), line.error.clone().unwrap_or_default());
        return cells;
    };
    let regions =
        it.strongest(LISTED_REGIONS).into_iter().map(|it| format!("{} ({:+.3})", it.place, it.weight));
    let neighbours = it.neighbours.iter().map(|it| {
        let name = it.name();
        let text =
            if let Some(Content::Text(text)) = &it.content { format!(" {text}") } else { String::new() };
        format!("{name} [{}]{text} ({:+.2})", it.taught, it.weight)
    });
    vec![
        line.id.map(Id::to_string).unwrap_or_default(),
        it.prediction.summary(),
        format!("{:.4}", it.prediction.familiarity),
        it.explained.clone(),
        Vec::from_iter(regions).join(" | "),
        Vec::from_iter(neighbours).join(" | "),
        String::new(),
    ]
}

/// One explanation for a terminal. The weights are spelled out too, for when there is no colour.
fn describe(id: &Id, outcome: Result<(&Explanation, &Input), &Error>) -> String {
    let width = usize::from(console::Term::stdout().size().1).max(60);
    let mut out = format!("{}  ", style(printable(&id.to_string())).dim());
    let (explanation, input) = match outcome {
        Ok(explained) => explained,
        Err(error) => return format!("{out}{}\n", style(printable(&error.to_string())).red()),
    };
    let prediction = &explanation.prediction;
    let familiarity = if prediction.unfamiliar {
        style("unfamiliar".into()).yellow()
    } else {
        style(format!("familiarity {:.2}", prediction.familiarity)).dim()
    };
    let _ = writeln!(out, "{}  {familiarity}", style(printable(&prediction.summary())).bold());
    if let Input::Text(text) = input {
        let _ =
            writeln!(out, "  {}", String::from_iter(explanation.passages(&text.text).iter().map(coloured)));
    }
    let mut list = |heading: String, lines: Vec<String>| {
        let heading = lines.first().map(|_| style(printable(&heading)).dim().to_string());
        let lines = lines.iter().map(|line| format!("  {}", truncate_str(&printable(line), width - 5, "…")));
        heading.into_iter().chain(lines).for_each(|line| out += &format!("  {line}\n"));
    };
    let regions = explanation
        .strongest(LISTED_REGIONS)
        .into_iter()
        .map(|it| format!("{:+.3}  {}", it.weight, it.place));
    list(format!("Weights for {}:", explanation.explained), regions.collect());
    let neighbours = explanation.neighbours.iter().map(|it| {
        let name = match &it.content {
            Some(Content::Text(text)) => Vec::from_iter(text.split_whitespace().take(width)).join(" "),
            _ => it.name(),
        };
        format!("{:+.2}  {:.2}  {}: {name}", it.weight, it.similarity, it.taught)
    });
    list("Training examples, with weight and similarity:".into(), neighbours.collect());
    out
}

/// Blue for and orange against, as in reports. Black on a light colour reads on any terminal.
fn coloured(passage: &Passage) -> String {
    const BLUES: [u8; 3] = [153, 117, 75];
    const ORANGES: [u8; 3] = [223, 216, 208];
    let lines = passage.text.replace('\t', " ");
    let lines = lines.split('\n').map(|line| printable(line.trim_end_matches('\r')).into_owned());
    let shades = if passage.strength < 0.0 { ORANGES } else { BLUES };
    let shade = [0.1, 0.35, 0.7].iter().zip(shades).rfind(|(least, _)| passage.strength.abs() >= **least);
    let paint = |line: String| match shade {
        Some((_, shade)) => style(line).color256(16).bg(Color::Color256(shade)).to_string(),
        None => line,
    };
    Vec::from_iter(lines.map(paint)).join("\n  ")
}
