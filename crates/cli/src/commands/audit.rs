//! `hedgerow audit`.

use std::path::PathBuf;

use hedgerow::{Input, Issue, Observer};

use crate::Context;
use crate::options::{EncoderArguments, ReadArguments};
use crate::report::{self, ReportArguments};
use crate::show::{Records, count};

/// How much of a text a terminal shows.
const EXCERPT_CHARACTERS: usize = 60;

#[derive(clap::Args)]
pub struct Audit {
    /// Labelled data: a file, a folder, or - for standard input
    data: PathBuf,
    /// List only the worst N findings [default: 40 on a terminal, else all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    report: ReportArguments,
    #[command(flatten)]
    encoder: EncoderArguments,
    #[command(flatten)]
    read: ReadArguments,
}

impl Audit {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        let report = self.report.open([&self.data])?;
        let dataset = self.read.dataset(&self.data, context)?;
        let findings = hedgerow::audit(&dataset, &self.encoder.options(), &context.monitor)?;
        if let Some(report) = report {
            report.write(&report::audit(&self.data, &dataset, &findings), context)?;
        }
        context.progress.clear();

        let on_terminal = Records::go_to_a_terminal(context);
        let shown = self.top.unwrap_or(if on_terminal { 40 } else { usize::MAX }).min(findings.len());
        let mut records =
            Records::new(&["id", "issue", "score", "given", "suggested", "duplicate_of", "text"], context)?;
        for finding in &findings[..shown] {
            records.push(finding, || {
                let text = if let Input::Text(it) = &dataset.examples[finding.index].input {
                    it.text.as_str()
                } else {
                    ""
                };
                vec![
                    finding.id.to_string(),
                    finding.issue.to_string(),
                    format!("{:.3}", finding.score),
                    finding.given.to_string(),
                    finding.suggested.as_ref().map(ToString::to_string).unwrap_or_default(),
                    finding.duplicate_of.as_ref().map(ToString::to_string).unwrap_or_default(),
                    text.chars().take(if on_terminal { EXCERPT_CHARACTERS } else { usize::MAX }).collect(),
                ]
            })?;
        }
        records.flush()?;
        let of = |issue| findings.iter().filter(|finding| finding.issue == issue).count();
        context.progress.note(&format!(
            "Found {}, {} and {}{}.",
            count(of(Issue::Label), "doubtful label", "doubtful labels"),
            count(of(Issue::Duplicate), "duplicate", "duplicates"),
            count(of(Issue::Outlier), "outlier", "outliers"),
            if shown < findings.len() {
                format!("; the worst {shown} are listed (--top)")
            } else {
                String::new()
            }
        ));
        Ok(())
    }
}
