//! Finds, in a later file, the columns that a model was trained on.

use super::columns::{Columns, Content, Roles};
use super::guess;
use super::names::{self, listed};
use super::options::ReadOptions;
use super::table::Table;
use crate::{Error, Kind, Message, Result, Schema, Setting, Task, message};

/// Gives a table without a header the names of the training data, with or without its targets, if they fit.
pub(super) fn lend_header(table: &mut Table, schema: &Schema, options: &ReadOptions) {
    let trained = &schema.layout.columns;
    if table.has_header || !options.input.is_empty() || schema.inputs.is_empty() {
        return;
    }
    let unlabelled = trained
        .iter()
        .filter(|name| !schema.targets.contains(name) || schema.inputs.contains(name))
        .cloned()
        .collect();
    // A column of texts is better found by its content, since nothing says that the order is the same.
    let by_content = schema.kind == Kind::Text && schema.inputs.len() == 1 && trained.len() == 2;
    let fitting = [trained.clone(), schema.inputs.clone(), unlabelled]
        .into_iter()
        .find(|names| names.len() == table.names.len());
    if let Some(names) = fitting.filter(|_| !by_content) {
        (table.names, table.has_header) = (names, true);
    }
}

pub(super) fn roles(
    columns: &Columns,
    schema: &Schema,
    options: &ReadOptions,
    labelled: bool,
    notes: &mut Vec<Message>,
) -> Result<Roles> {
    let (layout, has_header) = (&schema.layout, columns.table.has_header);
    let mut roles = guess::asked(columns, options, schema.kind)?;
    let named = |name: &Option<String>| {
        name.as_ref().filter(|_| has_header).map_or(Ok(None), |name| columns.named(name))
    };
    let all_named =
        |names: &[String]| names.iter().map(|name| named(&Some(name.clone()))).collect::<Result<Vec<_>>>();
    roles.id = roles.id.or(named(&layout.id)?);
    roles.group = roles.group.or(named(&layout.group)?);
    roles.time = roles.time.or(named(&layout.time)?);

    let found = all_named(&schema.inputs)?;
    let missing: Vec<&String> =
        schema.inputs.iter().zip(&found).filter(|(_, at)| at.is_none()).map(|(name, _)| name).collect();
    if roles.inputs.is_empty() && missing.is_empty() {
        roles.inputs = found.into_iter().flatten().collect();
    }
    if roles.targets.is_empty() {
        let found = all_named(&schema.targets)?;
        if found.iter().all(Option::is_some) {
            roles.targets = found.into_iter().flatten().collect();
        } else if labelled && schema.task == Task::Rating && found.iter().any(Option::is_some) {
            roles.targets = found.iter().flatten().copied().collect();
            let lacking: Vec<&String> = schema
                .targets
                .iter()
                .zip(&found)
                .filter(|(_, at)| at.is_none())
                .map(|(name, _)| name)
                .collect();
            notes.push(message!(
                "There is no column for {}, so only the other ratings are read.",
                listed(&lacking)
            ));
            roles.some_ratings = found;
        }
    }
    let lone_target = schema.targets.len() <= 1 || schema.task != Task::Rating;
    if roles.targets.is_empty() && lone_target && schema.horizon().is_none() {
        roles.targets = guess::named_target(columns, &roles).unwrap_or_default();
    }
    if schema.kind == Kind::Series
        && (layout.steps || options.window.is_some() || guess::is_long(columns, &roles))
    {
        guess::take_steps(columns, &mut roles);
    } else if schema.kind != Kind::Image {
        roles.id = roles.id.or_else(|| columns.id(&roles));
    }
    let numeric = matches!(schema.kind, Kind::Series | Kind::Vector);
    if numeric && roles.targets.is_empty() && roles.inputs.is_empty() && !has_header {
        roles.targets.extend(
            guess::target_among_numbers(columns, &roles)
                .ok()
                .filter(|&at| labelled || holds_classes(columns, at, schema)),
        );
    }
    if roles.inputs.is_empty() {
        roles.inputs = stand_ins(columns, &roles, schema, &missing)?;
        if has_header && !numeric {
            notes.push(message!(
                "The input is read from {}. To choose another column, pass {}.",
                columns.list(&roles.inputs),
                Setting::Input
            ));
        }
    }
    if schema.kind == Kind::Image {
        roles.id = roles.id.or_else(|| columns.id(&roles));
    }
    if schema.horizon().is_some() && roles.targets.is_empty() {
        let place = schema.inputs.iter().position(|name| schema.targets.contains(name));
        roles.targets.extend(place.and_then(|place| roles.inputs.get(place)));
    }
    if labelled && roles.targets.is_empty() {
        let by_position = !has_header
            || schema.inputs.is_empty()
            || schema.targets.iter().all(|name| name.starts_with("column "));
        let rest = guess::remaining_targets(columns, &roles).ok().filter(|_| by_position);
        roles.targets = rest.ok_or_else(|| {
            columns.unclear(
                format!("there is no target column {}", listed(&schema.targets)),
                message!("name the right one with {}", Setting::Target),
            )
        })?;
    }
    if schema.task == Task::Rating && !roles.targets.is_empty() && roles.outputs() != schema.targets.len() {
        let problem = format!(
            "the model rates {}, but the targets here are {}",
            listed(&schema.targets),
            columns.list(&roles.targets)
        );
        return Err(Error::data(problem)
            .with_help(message!("give {} a column for each rating, in that order", Setting::Target)));
    }
    Ok(roles)
}

/// Whether a column without a name holds the model's classes, and so is not the first step of a series.
fn holds_classes(columns: &Columns, at: usize, schema: &Schema) -> bool {
    let (width, trained_width) = (columns.all.len(), schema.layout.columns.len());
    let known = columns
        .rows
        .iter()
        .filter(|row| schema.layout.classes.iter().any(|class| class == row.cell(at).trim()));
    let as_trained = width == trained_width && schema.targets.contains(&schema.layout.columns[at]);
    let is_column = columns.rows.iter().all(|row| at == 0 || row.len() == width);
    columns.all[at].content == Content::Words
        || as_trained
        || width + 1 != trained_width && is_column && known.count() * 2 > columns.rows.len()
}

/// The columns to use where those of the training data are `missing`, if there can be no doubt about them.
fn stand_ins(columns: &Columns, roles: &Roles, schema: &Schema, missing: &[&String]) -> Result<Vec<usize>> {
    let found = columns.inputs(roles, schema.kind);
    let had_names = missing.iter().any(|name| !name.starts_with("column ")) && columns.table.has_header;
    let is_obvious = |found: &Vec<usize>| match schema.kind {
        Kind::Text => {
            schema.inputs.len() == 1
                && (columns.all.len() == 1 || names::is_text(&columns.all[found[0]].name))
        }
        Kind::Image => true,
        Kind::Series | Kind::Vector => columns.all[found[0]].content == Content::NumberLists,
    };
    if had_names && !found.as_ref().is_ok_and(is_obvious) {
        let problem = format!("the model's input {} is missing", listed(missing));
        return Err(
            columns.unclear(problem, message!("name the column to use instead with {}", Setting::Input))
        );
    }
    found
}
