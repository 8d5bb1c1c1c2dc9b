//! Gives the columns of training data their roles.

use rustc_hash::{FxHashMap, FxHashSet};

use super::cell::{Mark, number_lists};
use super::columns::{Columns, Content, Roles};
use super::names::{self, numbered};
use super::options::ReadOptions;
use super::table::Row;
use crate::{Error, Kind, Message, Result, Setting, message};

/// The roles that the options give outright.
pub(super) fn asked(columns: &Columns, options: &ReadOptions, kind: Kind) -> Result<Roles> {
    let one =
        |name: &Option<String>, option| name.as_ref().map(|name| columns.asked(name, option)).transpose();
    Ok(Roles {
        inputs: columns.all_asked(&options.input, Setting::Input)?,
        targets: columns.all_asked(&options.target, Setting::Target)?,
        id: one(&options.id, Setting::Id)?,
        group: one(&options.group, Setting::Group)?,
        time: one(&options.time, Setting::Time)?,
        ..Roles::none(kind)
    })
}

pub(super) fn roles(columns: &Columns, options: &ReadOptions, notes: &mut Vec<Message>) -> Result<Roles> {
    let mut roles = asked(columns, options, Kind::Text)?;
    if options.horizon.is_some() {
        return trend_roles(columns, roles);
    }
    if let Some(&both) = roles.inputs.iter().find(|input| roles.targets.contains(input)) {
        return Err(Error::usage(format!("{} is both an input and a target", columns.list(&[both]))));
    }
    if roles.targets.is_empty() {
        roles.targets = named_target(columns, &roles)?;
    }
    roles.kind =
        options.kind.or(options.window.map(|_| Kind::Series)).unwrap_or_else(|| kind(columns, &roles));
    let numeric = matches!(roles.kind, Kind::Series | Kind::Vector);
    if options.window.is_some() || numeric && options.kind != Some(Kind::Vector) && is_long(columns, &roles) {
        roles.kind = Kind::Series;
        take_steps(columns, &mut roles);
    } else if roles.kind != Kind::Image {
        roles.id = roles.id.or_else(|| columns.id(&roles));
    }
    if numeric && roles.targets.is_empty() {
        roles.targets = vec![target_among_numbers(columns, &roles)?];
    }
    if roles.kind == Kind::Vector && options.kind.is_none() && is_wide_series(columns, &roles) {
        roles.kind = Kind::Series;
        notes.push(message!(
            "Each row is read as a series. If its numbers are separate features, pass {}.",
            Setting::Kind.is("vector")
        ));
    } else if roles.kind == Kind::Vector && options.kind.is_none() {
        notes.push(message!(
            "Each row is read as a vector of features. If they are time steps, pass {}.",
            Setting::Kind.is("series")
        ));
    }
    if roles.inputs.is_empty() {
        roles.inputs = columns.inputs(&roles, roles.kind)?;
    }
    if roles.kind == Kind::Image {
        roles.id = roles.id.or_else(|| columns.id(&roles));
    }
    if roles.targets.is_empty() {
        roles.targets = remaining_targets(columns, &roles)?;
    }
    Ok(roles)
}

/// Marks the rows as time steps, and finds what orders them and what tells their recordings apart.
pub(super) fn take_steps(columns: &Columns, roles: &mut Roles) {
    roles.steps = true;
    roles.id = roles.id.or_else(|| columns.recording(roles));
    roles.time = roles.time.or_else(|| columns.time(roles));
}

/// Whether the table has a row per time step of several series.
pub(super) fn is_long(columns: &Columns, roles: &Roles) -> bool {
    let asked_for_series = roles.kind == Kind::Series;
    let key = roles.id.or_else(|| columns.recording(roles)).or(roles.group.filter(|_| asked_for_series));
    let Some(key) = key.filter(|&key| columns.all[key].repeats()) else { return false };
    if roles.time.or_else(|| columns.time(roles)).is_some() {
        // Rows of one customer on several dates, each with its own label, are separate examples.
        let mut latest = FxHashMap::default();
        let changes = columns.rows.iter().filter(|row| {
            let differs = |before: &Row| roles.targets.iter().any(|&at| before.cell(at) != row.cell(at));
            latest.insert(row.cell(key), **row).is_some_and(differs)
        });
        return asked_for_series || changes.count() * 10 <= columns.rows.len();
    }
    asked_for_series && columns.candidates(roles, |column| numbered(&column.name).is_some()).len() < 8
}

fn trend_roles(columns: &Columns, mut roles: Roles) -> Result<Roles> {
    roles.kind = Kind::Series;
    take_steps(columns, &mut roles);
    if roles.inputs.is_empty() {
        roles.inputs = columns.candidates(&roles, |column| column.content == Content::Numbers);
        roles.inputs.splice(..0, roles.targets.iter().copied());
    }
    if roles.targets.is_empty() {
        roles.targets = roles.inputs.clone();
    }
    match roles.targets.len() {
        1 => Ok(roles),
        _ => Err(columns.unclear(
            "it is not clear which column's trend is wanted",
            message!("name one with {}", Setting::Target),
        )),
    }
}

/// The column that is named like a target, if there is one.
pub(super) fn named_target(columns: &Columns, roles: &Roles) -> Result<Vec<usize>> {
    let exact = columns.free(roles, |column| names::is_target(&column.name));
    if exact.len() > 1 {
        return Err(columns.unclear(
            "several columns are named like a target",
            message!("choose one with {}", Setting::Target),
        ));
    }
    let alike = columns
        .free(roles, |column| names::mentions_target(&column.name) && (!column.prose || column.repeats()));
    Ok(if exact.is_empty() && alike.len() == 1 { alike } else { exact })
}

/// Text, images, or numbers of some sort.
fn kind(columns: &Columns, roles: &Roles) -> Kind {
    let among = match roles.inputs.is_empty() {
        true => columns.free(roles, |column| column.content == Content::Pictures || !column.is_spare()),
        false => roles.inputs.clone(),
    };
    let among = || among.iter().map(|&at| &columns.all[at]);
    let count = |content| among().filter(|column| column.content == content).count();
    let words = || among().filter(|column| column.content == Content::Words);
    let numbers = count(Content::Numbers) + count(Content::NumberLists);
    let is_text = words()
        .any(|column| names::is_text(&column.name) || column.prose && (!column.repeats() || numbers < 4));
    // Single words, such as surnames, beside a rating.
    let is_rated = roles.targets.is_empty() && numbers == 1 && words().any(|column| !column.repeats());
    match () {
        () if count(Content::Pictures) > 0 && !is_text => Kind::Image,
        () if is_text
            || is_rated
            || numbers == 0
            || !roles.inputs.is_empty() && count(Content::Words) > 0 =>
        {
            Kind::Text
        }
        () => Kind::Vector,
    }
}

fn no_target(columns: &Columns) -> Error {
    let dated = columns.all.iter().any(|column| column.content == Content::Dates);
    let help = match dated && !columns.all.iter().any(|column| column.prose) {
        true => message!(
            "name it with {} or, for the trend of a series, pass {} and {}",
            Setting::Target,
            Setting::Window,
            Setting::Horizon
        ),
        false => message!("name it with {}, by name or by number from 1", Setting::Target),
    };
    columns.unclear("it is not clear which column is the target", help)
}

/// Beside the input and any id: one other column, or several that are all numeric.
pub(super) fn remaining_targets(columns: &Columns, roles: &Roles) -> Result<Vec<usize>> {
    let rest =
        columns.free(roles, |column| column.content != Content::Empty && !names::is_index(&column.name));
    let fits = |at: &usize| {
        let column = &columns.all[*at];
        let is_code = names::is_recording(&column.name) && column.repeats();
        let holds_target =
            column.content == Content::Numbers || rest.len() == 1 && column.content != Content::Dates;
        holds_target && (!column.is_spare() || is_code && rest.len() == 1)
    };
    if !rest.is_empty() && rest.iter().all(fits) { Ok(rest) } else { Err(no_target(columns)) }
}

/// The one column of words or, without a header, the first or last column if it holds whole numbers.
pub(super) fn target_among_numbers(columns: &Columns, roles: &Roles) -> Result<usize> {
    let rest = columns.candidates(roles, |_| true);
    let words = columns.candidates(roles, |column| column.content == Content::Words);
    let is_class = |at: &&usize| {
        let mut numbers = columns.rows.iter().filter_map(|row| Mark::Either.number(row.cell(**at)));
        columns.all[**at].content == Content::Numbers && numbers.all(|number| number.fract() == 0.0)
    };
    let scalars = columns.candidates(roles, |column| column.content != Content::NumberLists);
    let (first, last) = (rest.first().filter(is_class), rest.last().filter(is_class));
    match (&words[..], &scalars[..], first, last) {
        (&[only], ..) => Ok(only),
        (_, &[only], ..) if rest.len() > 1 || !roles.inputs.is_empty() => Ok(only),
        _ if columns.table.has_header || rest.len() < 2 => Err(no_target(columns)),
        // The UCR archive puts the class first.
        (.., Some(&first), _) if columns.table.delimiter == Some(b'\t') => Ok(first),
        (.., Some(&only), None) | (.., None, Some(&only)) => Ok(only),
        _ => Err(no_target(columns)),
    }
}

/// Whether the numbers in a row follow one another in time.
fn is_wide_series(columns: &Columns, roles: &Roles) -> bool {
    let inputs = match roles.inputs.is_empty() {
        true => columns.inputs(roles, Kind::Series).unwrap_or_default(),
        false => roles.inputs.clone(),
    };
    let Some(first) = inputs.first().map(|&at| &columns.all[at]) else { return false };
    if first.content == Content::NumberLists {
        let shape = |cell| number_lists(cell).map(|lists| (lists.len(), lists.first().map(Vec::len)));
        let shapes: FxHashSet<_> = columns.rows.iter().filter_map(|row| shape(row.cell(inputs[0]))).collect();
        let named = matches!(&*first.name, "series" | "signal" | "values" | "sequence");
        return named || shapes.len() > 1 || shapes.iter().any(|&(channels, _)| channels > 1);
    }
    let stem = numbered(&first.name).map(|(stem, _)| stem.trim());
    let all_numbered = inputs.iter().all(|&at| numbered(&columns.all[at].name).is_some());
    let like_ucr =
        !columns.table.has_header && columns.table.delimiter == Some(b'\t') && roles.targets == [0];
    let named_as_steps = matches!(stem, Some("t" | "time" | "step" | "day" | "week" | "month" | "hour"));
    like_ucr
        || all_numbered
            && (named_as_steps || inputs.len() >= 8 && stem != Some("pixel") && is_smooth(columns, &inputs))
}

/// Whether neighbouring columns rise and fall together, as time steps do and the axes of an embedding do not.
fn is_smooth(columns: &Columns, inputs: &[usize]) -> bool {
    let mark = columns.mark(inputs);
    let correlation = |pair: &[usize]| {
        let both = |row: &&Row| Some((mark.number(row.cell(pair[0]))?, mark.number(row.cell(pair[1]))?));
        let points: Vec<(f64, f64)> = columns.rows.iter().filter_map(both).collect();
        let mean = |of: &dyn Fn(f64, f64) -> f64| {
            points.iter().map(|&(x, y)| of(x, y)).sum::<f64>() / points.len() as f64
        };
        let (mx, my) = (mean(&|x, _| x), mean(&|_, y| y));
        mean(&|x, y| (x - mx) * (y - my))
            / (mean(&|x, _| (x - mx).powi(2)) * mean(&|_, y| (y - my).powi(2))).sqrt()
    };
    let correlations: Vec<f64> =
        inputs.windows(2).take(500).map(correlation).filter(|r| r.is_finite()).collect();
    correlations.iter().sum::<f64>() > 0.5 * correlations.len() as f64
}
