//! Chooses the task from what the target columns hold.

use rustc_hash::FxHashSet;

use super::cell::{self, Mark, is_number};
use super::columns::{Columns, Content};
use super::names::{self, quoted};
use super::options::ReadOptions;
use super::table::{Row, describe};
use crate::{Error, Kind, Message, Result, Setting, Task, message};

/// The most distinct whole numbers that are taken for classes without another sign.
const FEW: usize = 20;

pub(super) fn choose(
    columns: &Columns,
    targets: &[usize],
    kind: Kind,
    options: &ReadOptions,
    notes: &mut Vec<Message>,
) -> Result<Task> {
    let task = match (options.task, targets) {
        (None | Some(Task::Class), _) if options.horizon.is_some() => Task::Class,
        _ if options.horizon.is_some() => {
            return Err(Error::usage(message!(
                "{} makes classes, so it takes no other {}",
                Setting::Horizon,
                Setting::Task
            )));
        }
        (Some(Task::Multilabel), &[only]) if options.label_separator.is_none() => {
            check_not_joined(columns, only)?;
            Task::Multilabel
        }
        (Some(task), _) => task,
        (None, _) if options.label_separator.is_some() => Task::Multilabel,
        (None, _) if columns.table.labels_are_exact => Task::Class,
        (None, &[only]) if kind == Kind::Image && columns.all[only].content == Content::Pictures => {
            Task::Mask
        }
        (None, &[only]) => of_one(columns, only, notes)?,
        (None, _) => of_several(columns, targets, notes)?,
    };
    if task == Task::Mask
        && !matches!(targets, &[only] if kind == Kind::Image && columns.all[only].content == Content::Pictures)
    {
        return Err(Error::data("there are no masks")
            .with_help("put the pictures in images/, and a mask of the same name for each in masks/"));
    }
    Ok(task)
}

/// The filled cells of a column, with their lines.
fn cells<'a>(columns: &Columns<'a>, column: usize) -> Vec<(u64, &'a str)> {
    columns
        .table
        .sample
        .iter()
        .map(|row| (row.line, row.cell(column).trim()))
        .filter(|(_, cell)| !cell.is_empty())
        .collect()
}

fn of_several(columns: &Columns, targets: &[usize], notes: &mut Vec<Message>) -> Result<Task> {
    if let Some(&words) = targets.iter().find(|&&at| columns.all[at].content == Content::Words) {
        let problem = format!("several targets must all be numeric, and {} is not", columns.list(&[words]));
        return Err(Error::data(problem).with_help("train one model for each column of classes"));
    }
    if !targets.iter().all(|&at| cells(columns, at).iter().all(|(_, cell)| cell::flag(cell).is_some())) {
        return Ok(Task::Rating);
    }
    notes.push(message!(
        "The target columns hold only 0 and 1, so each is a label. To rate them instead, pass {}.",
        Setting::Task.is("rating")
    ));
    let set = |row: &Row| targets.iter().filter(|&&at| cell::flag(row.cell(at)) == Some(true)).count();
    let one_each = columns.table.sample.iter().all(|row| set(row) == 1 || row.is_blank());
    Ok(if one_each { Task::Class } else { Task::Multilabel })
}

fn of_one(columns: &Columns, column: usize, notes: &mut Vec<Message>) -> Result<Task> {
    let (cells, name, shown) = (cells(columns, column), &columns.all[column].name, columns.list(&[column]));
    if cells.iter().any(|(_, cell)| cell::list(cell).map_or(cell.contains('|'), |labels| labels.len() != 1)) {
        return Ok(Task::Multilabel);
    }
    let with_commas = cells.iter().filter(|(_, cell)| cell.contains(',')).count();
    let between_semicolons = columns.table.delimiter == Some(b';') && !names::is_categorical(name);
    let decimal_commas = with_commas > 0
        && columns.all[column].content == Content::Numbers
        && name != "labels"
        && (between_semicolons || with_commas * 2 > cells.len())
        && cells.iter().all(|(_, cell)| !cell.contains(',') || is_number(cell));
    if decimal_commas {
        notes.push(message!(
            "The commas in {shown} are read as part of a number. If they join labels, pass {}.",
            Setting::LabelSeparator.is(',')
        ));
    } else {
        check_not_joined(columns, column)?;
    }
    let mark = match columns.mark(&[column]) {
        Mark::Unknown => Mark::Either,
        mark => mark,
    };
    let numbers: Vec<f64> = cells.iter().filter_map(|(_, cell)| mark.number(cell)).collect();
    if numbers.len() * 3 < cells.len() * 2 || numbers.is_empty() {
        if with_commas > 0 {
            notes.push(message!(
                "The commas in {shown} are read as part of a class's name. If they join labels, pass {}.",
                Setting::LabelSeparator.is(',')
            ));
        }
        return Ok(Task::Class);
    }
    let distinct = numbers.iter().map(|number| number.to_bits()).collect::<FxHashSet<_>>().len();
    if numbers.iter().any(|number| number.fract() != 0.0) {
        if distinct <= FEW || names::is_categorical(name) {
            notes.push(message!(
                "{shown} has decimals, so it is read as a rating. For classes, pass {}.",
                Setting::Task.is("class")
            ));
        }
        return Ok(Task::Rating);
    }
    // Codes count up from 0 or 1, where a measurement has gaps or starts anywhere.
    let counts_up = numbers.iter().all(|&number| (0.0..=distinct as f64).contains(&number));
    let unnamed = !columns.table.has_header || names::is_target(name);
    let is_class = distinct <= FEW
        || names::is_categorical(name) && distinct * 2 <= numbers.len()
        || counts_up && unnamed;
    let (reading, other) = if is_class { ("classes", Task::Rating) } else { ("a rating", Task::Class) };
    notes.push(message!(
        "{shown} holds {distinct} different whole numbers, read as {reading}. To change that, pass {}.",
        Setting::Task.is(other)
    ));
    Ok(if is_class { Task::Class } else { Task::Rating })
}

/// Refuses cells such as `4,27` or `joy; love`, whose parts also occur apart.
pub(super) fn check_not_joined(columns: &Columns, column: usize) -> Result<()> {
    let cells = cells(columns, column);
    let mut distinct = FxHashSet::default();
    let firsts: Vec<_> =
        cells.iter().filter(|(_, cell)| distinct.insert(*cell) && cell::list(cell).is_none()).collect();
    for separator in [',', ';'] {
        let joined = || firsts.iter().filter(|(_, cell)| cell.contains(separator));
        let mut seen = FxHashSet::default();
        let suspect = joined().find(|(_, cell)| {
            is_number(cell)
                || cell
                    .split(separator)
                    .map(str::trim)
                    .any(|part| distinct.contains(part) || !seen.insert(part))
        });
        if let Some(&&(line, cell)) = suspect {
            let other = if is_number(cell) {
                message!("{} for numbers with decimal commas", Setting::Task.is("rating"))
            } else {
                message!("{} to keep each cell whole", Setting::Task.is("class"))
            };
            return Err(Error::data(format!(
                "{} holds {}, which may be several labels",
                describe(&columns.name(column), column),
                quoted(cell)
            ))
            .at_line(line)
            .with_help(message!(
                "pass {} if so, or {}",
                Setting::LabelSeparator.is(separator),
                other
            )));
        }
    }
    Ok(())
}
