//! Word vectors in the text formats of GloVe, word2vec and fastText.

use std::path::Path;

use hedgerow_nn::Matrix;

use super::lines::Line;
use super::names::{counted, quoted};
use super::source::Source;
use crate::{Error, Result};

/// A vector for each word.
#[derive(Clone, Debug)]
pub struct WordVectors {
    /// The words, in the order of the file.
    pub words: Vec<String>,
    /// A row for each word.
    pub vectors: Matrix,
}

impl WordVectors {
    /// Reads lines of a word and its numbers, perhaps gzipped, perhaps under a line of two counts.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let lines = Source::open(path.as_ref(), false).map(|source| source.into_text().into_lines());
        lines
            .and_then(|lines| Self::parse(lines.filter(|line| !line.is_blank())))
            .map_err(|error| error.in_file(path))
    }

    fn parse(lines: impl Iterator<Item = Line>) -> Result<Self> {
        let help = "give a text file with a word and its numbers on each line, as GloVe and word2vec write";
        let mut lines = lines.peekable();
        let first = lines.peek().map_or(Vec::new(), |line| line.text.split_ascii_whitespace().collect());
        let counts = match first[..] {
            [words, width] => words.parse::<usize>().ok().zip(width.parse::<usize>().ok()),
            _ => None,
        };
        let width = counts.map_or(first.len().saturating_sub(1), |(_, width)| width);
        let (mut words, mut values) = (Vec::new(), Vec::new());
        for line in lines.skip(usize::from(counts.is_some())) {
            let fail = |problem: String| Error::data(problem).at_line(line.number).with_help(help);
            if let Some(fault) = line.fault {
                return Err(fault.with_help(help));
            }
            // From the right, since some of GloVe's words hold spaces.
            let (mut word, start) = (line.text.trim_ascii_end(), values.len());
            for _ in 0..width {
                let (before, number) = word
                    .rsplit_once([' ', '\t'])
                    .ok_or_else(|| fail(format!("expected a word and {}", counted(width, "number"))))?;
                let value = number.parse().ok().filter(|value: &f32| value.is_finite());
                values.push(value.ok_or_else(|| fail(format!("{} is not a number", quoted(number))))?);
                word = before;
            }
            values[start..].reverse();
            words.push(word.to_owned());
        }
        match counts {
            _ if values.is_empty() => Err(Error::data("there are no word vectors").with_help(help)),
            Some((promised, _)) if promised != words.len() => Err(Error::data(format!(
                "the first line promises {}, but there are {}",
                counted(promised, "word"),
                words.len()
            ))
            .with_help("fetch the file again, or correct its first line")),
            _ => Ok(Self { vectors: Matrix::new(words.len(), width, values), words }),
        }
    }
}
