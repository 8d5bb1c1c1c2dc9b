//! Penn Treebank trees: `(3 (2 It) (4 (2 's) (3 lovely)))`. The root's label is the class.

use crate::limits::{self, ROW_BYTES, TREE_DEPTH};
use crate::lines::{Line, Lines};
use crate::table::{Row, Table};
use crate::{Break, Error, Input, Kind, Result, Text};

/// Whether `line` opens a bracket, gives at most a label, and opens another.
pub(super) fn starts(line: &str) -> bool {
    let label = line.strip_prefix('(').and_then(|rest| rest.split_once('(')).map(|(label, _)| label.trim());
    label.is_some_and(|label| !label.contains([')', ' ', ',', '\t'])) && line.ends_with(')')
        || line == "(ROOT"
}

pub(super) fn read(lines: Lines) -> Table {
    let mut lines = lines.filter(|line| !line.is_blank()).peekable();
    let balance =
        |text: &str| text.bytes().map(|byte| i64::from(byte == b'(') - i64::from(byte == b')')).sum::<i64>();
    let trees = std::iter::from_fn(move || {
        let Line { number, mut text, mut fault } = lines.next()?;
        let mut open = balance(&text);
        // A tree goes on in indented lines, so one missing bracket does not spoil the trees below.
        while open > 0
            && let Some(line) = lines.next_if(|line| !line.text.starts_with('('))
        {
            open += balance(&line.text);
            fault = fault.or(line.fault).or_else(|| (text.len() > ROW_BYTES).then(limits::row_too_long));
            if fault.is_none() {
                text.extend([" ", &line.text]);
            }
        }
        Some(match fault.map_or_else(|| parse(&text), Err) {
            Ok((label, text)) => Row::labelled(number, label, Input::Text(text)),
            Err(fault) => Row::failed(number, fault),
        })
    });
    Table::carrying(Kind::Text, trees)
}

struct Node {
    parent: Option<usize>,
    branches: bool,
}

/// The root's label, and the words with the boundaries between them.
fn parse(tree: &str) -> Result<(&str, Text)> {
    let broken = |problem: &str| {
        Error::data(format!("the tree {problem}")).with_help("write a bracket in the text as -LRB- or -RRB-")
    };
    let (mut nodes, mut open) = (Vec::<Node>::new(), Vec::<usize>::new());
    let (mut label, mut text, mut boundaries) = ("", String::new(), Vec::new());
    // The fewest nodes that were open since the last word: the next boundary belongs to the innermost of them.
    let mut shared = 0;
    let mut rest = tree.trim_ascii();
    while !rest.is_empty() {
        if open.is_empty() && (!nodes.is_empty() || !rest.starts_with('(')) {
            return Err(broken("has something outside its outer brackets"));
        }
        let word_from = |start: usize| {
            rest[start..].find(['(', ')', ' ', '\t']).map_or(rest.len(), |length| start + length)
        };
        let end = match rest.as_bytes()[0] {
            b'(' if open.len() == TREE_DEPTH => {
                return Err(Error::data(format!("the tree is deeper than the limit of {TREE_DEPTH} levels")));
            }
            b'(' => {
                nodes.push(Node { parent: open.last().copied(), branches: false });
                open.push(nodes.len() - 1);
                if label.is_empty() && text.is_empty() {
                    label = &rest[1..word_from(1)];
                }
                word_from(1)
            }
            b')' => {
                open.pop();
                shared = shared.min(open.len());
                1
            }
            _ => {
                if !text.is_empty() {
                    text.push(' ');
                    nodes[open[shared - 1]].branches = true;
                    boundaries.push((text.len() as u32, open[shared - 1]));
                }
                text.push_str(&unescaped(&rest[..word_from(0)]));
                shared = open.len();
                word_from(0)
            }
        };
        rest = rest[end..].trim_ascii_start();
    }
    if !open.is_empty() {
        return Err(broken("is not closed"));
    }
    // Parents come before their children, and only those that branch add depth.
    let mut depths = Vec::<u8>::with_capacity(nodes.len());
    for node in &nodes {
        depths.push(node.parent.map_or(1, |parent| depths[parent]).saturating_add(node.branches.into()));
    }
    let breaks = boundaries.into_iter().map(|(at, node)| Break { at, depth: depths[node] }).collect();
    Ok((label, Text { text, parse: Some(breaks) }))
}

fn unescaped(word: &str) -> String {
    let escapes = [
        ("-LRB-", "("),
        ("-RRB-", ")"),
        ("-LSB-", "["),
        ("-RSB-", "]"),
        ("-LCB-", "{"),
        ("-RCB-", "}"),
        ("\\/", "/"),
        ("\\*", "*"),
    ];
    escapes
        .iter()
        .filter(|(escape, _)| word.contains(escape))
        .fold(word.to_owned(), |word, (escape, plain)| word.replace(escape, plain))
}
