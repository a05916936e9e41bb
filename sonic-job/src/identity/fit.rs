//! Checks a file's columns against the tensors that they are to fill, before any event is read.

use arrow_schema::{DataType, Fields};
use sonic_client::Datatype;
use sonic_client::untyped::TensorSpec;
use sonic_text::{count, nearest, quoted, shell_word};

use crate::columnar::items;
use crate::event::{Field, Problem, Result};

/// The most misfits that are described. A file that has none of the features needs no forty lines.
const MOST_TOLD: usize = 8;

/// Tells whether the columns hold lists of entries. `noun` is what the model calls one of `specs`.
pub(super) fn check(
    noun: &str,
    fields: &[Field],
    specs: &[TensorSpec],
    columns: &Fields,
) -> Result<bool> {
    let (mut misfits, mut are_lists) = (Vec::new(), false);
    for (field, spec) in fields.iter().zip(specs) {
        match (Fit {
            field,
            spec,
            columns,
        })
        .check()
        {
            Ok(is_list) => are_lists |= is_list,
            Err(why) => misfits.push(misfit(noun, spec, &why)),
        }
    }
    let all = count(misfits.len(), noun);
    if let more @ 1.. = misfits.len().saturating_sub(MOST_TOLD) {
        misfits.splice(MOST_TOLD.., [format!("and {more} more")]);
    }
    match &misfits[..] {
        [] => Ok(are_lists),
        [only] => Err(Problem::new(only)),
        _ => {
            let lines = misfits.join("\n  ");
            Err(Problem::new(format!(
                "the columns do not fit {all}:\n  {lines}"
            )))
        }
    }
}

/// Why an event of text cannot fill an input, if it has only the `others` beside those that can.
pub(super) fn missing(noun: &str, spec: &TensorSpec, others: &[String]) -> String {
    let cure = Some(binding(spec.name, spec));
    misfit(
        noun,
        spec,
        &no_column(spec.name, others.iter().map(String::as_str), cure),
    )
}

fn misfit(noun: &str, spec: &TensorSpec, why: &str) -> String {
    let (name, datatype, dims) = (quoted(spec.name), spec.datatype, spec.dims);
    format!("{noun} {name} is {datatype} {dims:?}, but {why}")
}

struct Fit<'a> {
    field: &'a Field,
    spec: &'a TensorSpec,
    columns: &'a Fields,
}

/// The lists around a column's values from the outside in, each with its length if that is fixed.
type Levels = Vec<Option<usize>>;

impl Fit<'_> {
    /// Tells whether the column holds lists of entries, or else what follows a "but".
    fn check(&self) -> Result<bool, String> {
        let column = self.field.column("");
        let is_there = self.columns.find(&column).is_some();
        let (what, levels) = match self.field.stacks().filter(|_| !is_there) {
            Some(parts) => self.stacked(&parts)?,
            None if !is_there && self.spec.optional && !self.field.is_bound() => return Ok(false),
            None => match self.levels(&column)? {
                Some(levels) => (format!("column {} is", quoted(&column)), levels),
                None => return Ok(false),
            },
        };
        self.check_shape(&levels)
            .map_err(|cure| format!("{what} {}; {cure}", described(&levels)))
    }

    fn stacked(&self, parts: &[&str]) -> Result<(String, Levels), String> {
        let (mut first, mut problems) = (None, Vec::new());
        for part in parts {
            let depth = match self.levels(part) {
                Ok(Some(levels)) => levels.len(),
                Ok(None) => continue,
                Err(problem) => {
                    problems.push(problem);
                    continue;
                }
            };
            let (other, usual) = *first.get_or_insert((part, depth));
            let (part, other) = (quoted(part), quoted(other));
            if depth > 1 {
                problems.push(format!(
                    "column {part} has lists within lists, which cannot be part of a vector"
                ));
            } else if depth != usual {
                problems.push(format!(
                    "only one of the columns {other} and {part} has lists"
                ));
            }
        }
        if !problems.is_empty() {
            problems.truncate(MOST_TOLD);
            return Err(problems.join("; and "));
        }
        // Columns with no types are taken to have the lists that they need.
        let any_depth = self.spec.dims.len().saturating_sub(1).min(1);
        let mut levels = vec![None; first.map_or(any_depth, |(_, depth)| depth)];
        levels.push(Some(parts.len()));
        Ok((format!("its {} make", count(parts.len(), "column")), levels))
    }

    /// Checks that the column is there and has values of the right kind. A column of nothing but
    /// nulls has no shape.
    fn levels(&self, name: &str) -> Result<Option<Levels>, String> {
        let Some((_, column)) = self.columns.find(name) else {
            return Err(self.missing(name));
        };
        let (mut levels, mut kind) = (Levels::new(), column.data_type());
        while let Some(inner) = items(kind) {
            levels.push(match kind {
                DataType::FixedSizeList(_, size) => usize::try_from(*size).ok(),
                _ => None,
            });
            kind = inner;
        }
        if let DataType::Dictionary(_, values) = kind {
            kind = values;
        }
        let wanted = self.spec.datatype;
        let is_text = kind.is_string() || kind.is_binary();
        let found = match kind {
            // An empty list says nothing of what it would hold.
            DataType::Null => return Ok(None),
            DataType::Boolean if wanted != Datatype::Bool => "booleans",
            DataType::Boolean => return Ok(Some(levels)),
            // Bytes that are not text are written as `{"hex": …}`.
            DataType::Struct(members)
                if wanted == Datatype::Bytes && members.find("hex").is_some() =>
            {
                return Ok(Some(levels));
            }
            DataType::Struct(_) | DataType::Map(..) => "records",
            _ if is_text == (wanted == Datatype::Bytes) => return Ok(Some(levels)),
            _ if is_text => "text",
            _ => "numbers",
        };
        Err(format!(
            "column {} holds {found}; convert it, or bind another with {}",
            quoted(name),
            flag(&self.field.path(), "COLUMN")
        ))
    }

    fn missing(&self, name: &str) -> String {
        let names = self.columns.iter().map(|column| column.name().as_str());
        let cure = (!self.field.is_bound()).then(|| binding(&self.field.path(), self.spec));
        no_column(name, names, cure)
    }

    /// Tells whether these are lists of entries, or else how the shape should be.
    fn check_shape(&self, levels: &[Option<usize>]) -> Result<bool, String> {
        let (dims, rank) = (self.spec.dims, self.spec.dims.len());
        if levels.is_empty() && dims.iter().all(|&size| size == 1) {
            return Ok(false);
        }
        let Some(extra @ (0 | 1)) = levels.len().checked_sub(rank) else {
            let or_stack = stacking(&self.field.path(), self.spec).filter(|_| levels.is_empty());
            return Err(format!(
                "an entry has {} of lists, and a list of entries has one more{}",
                count(rank, "level"),
                or_stack.map(|how| format!("; {how}")).unwrap_or_default()
            ));
        };
        for (axis, (found, &size)) in levels[extra..].iter().zip(dims).enumerate() {
            if let (Some(found), Ok(size)) = (*found, usize::try_from(size))
                && found != size
            {
                return Err(format!(
                    "axis {axis} needs {}, not {found}",
                    count(size, "value")
                ));
            }
        }
        Ok(extra == 1)
    }
}

fn no_column<'a>(name: &str, known: impl Iterator<Item = &'a str>, cure: Option<String>) -> String {
    let cure = cure.map(|cure| format!("; {cure}")).unwrap_or_default();
    format!(
        "there is no column {}; {}{cure}",
        quoted(name),
        nearest(name, known)
    )
}

/// How to fill a field from other columns.
fn binding(field: &str, spec: &TensorSpec) -> String {
    let or_stack = stacking(field, spec).map(|how| format!(", and {how}"));
    format!(
        "{} binds it to another{}",
        flag(field, "COLUMN"),
        or_stack.unwrap_or_default()
    )
}

/// How to fill a field from a column for each value, if it is a vector of a fixed size.
fn stacking(field: &str, spec: &TensorSpec) -> Option<String> {
    let &[size] = spec.dims else { return None };
    let flag = flag(field, "A,B,C");
    (size > 1).then(|| format!("{flag} makes one vector of {size} columns"))
}

fn flag(field: &str, columns: &str) -> String {
    format!("--column {}", shell_word(&format!("{field}={columns}")))
}

/// Such as "a list of lists of 7".
fn described(levels: &[Option<usize>]) -> String {
    let level = |(depth, size): (usize, &Option<usize>)| {
        let lists = if depth == 0 { "a list" } else { "lists" };
        match size {
            Some(size) if depth + 1 < levels.len() => format!("{lists} of {size} "),
            Some(size) => format!("{lists} of {size}"),
            None if depth + 1 < levels.len() => format!("{lists} of "),
            None => lists.to_owned(),
        }
    };
    match levels {
        [] => "a single value".to_owned(),
        _ => levels.iter().enumerate().map(level).collect(),
    }
}
