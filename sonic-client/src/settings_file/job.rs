//! The keys of a settings file that are a job's, and not its client's.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::path::PathBuf;

use crate::Result;
use crate::fallback::StandIns;
use crate::settings::document::{Item, Place, Value};

pub const KEYS: &[&str] = &[
    "models",
    "allow_stand_in",
    "on_error",
    "rejects",
    "columns",
    "keep",
    "aligned",
    "threads",
    "resume_tolerance",
    "producer",
];

#[derive(Clone, Default)]
pub struct JobSettings {
    /// The local fallback's repository.
    pub models: Option<PathBuf>,
    pub stand_ins: StandIns,
    pub on_error: OnError,
    pub rejects: Option<PathBuf>,
    /// A column's name for each field that is bound to one, such as `pf.dxy`.
    pub columns: BTreeMap<String, String>,
    /// The columns to copy into each result, as `COLUMN` or `NAME=COLUMN`.
    pub keep: Vec<String>,
    /// Whether dropped and rejected events get a null result.
    pub aligned: bool,
    pub threads: Option<NonZero<usize>>,
    /// By what share a float may differ when a resumed job runs an event again.
    pub resume_tolerance: Option<f64>,
    /// Of ROOT files. Only a flag sets it.
    pub tree: Option<String>,
    pub(super) producer: Option<Item>,
    /// The keys that a flag or an argument set. Unlike a file, that can be for no other job.
    pub set_by_flag: BTreeSet<String>,
}

/// What a job does with an event that cannot be read or processed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnError {
    #[default]
    Stop,
    Skip,
}

const ON_ERROR: &[(&str, OnError)] = &[("stop", OnError::Stop), ("skip", OnError::Skip)];
const MAX_THREADS: i128 = 4096;

impl JobSettings {
    /// Applies a top-level item if it is one of [`KEYS`], and tells whether it was.
    pub(super) fn take(&mut self, item: &Item) -> Result<bool> {
        match item.key.as_str() {
            "models" if item.table().is_ok() => {
                let problem = "`models` is the local fallback's folder; did you mean [model.NAME]?";
                return Err(item.key_place.error(problem));
            }
            "models" => self.models = item.path()?,
            "allow_stand_in" if item.bool()? => self.stand_ins = StandIns::Allowed,
            "allow_stand_in" => self.stand_ins = StandIns::Refused,
            "on_error" => self.on_error = item.choice(ON_ERROR)?,
            "rejects" => self.rejects = item.path()?,
            "columns" => self.bind_columns("", item)?,
            "keep" => self.keep = comma_separated(item)?,
            "aligned" => self.aligned = item.bool()?,
            "threads" => self.threads = NonZero::new(item.integer(1, MAX_THREADS)?),
            "resume_tolerance" => self.resume_tolerance = Some(share(item)?),
            "producer" => {
                item.table()?;
                match &mut self.producer {
                    Some(earlier) => earlier.merge(item),
                    None => self.producer = Some(item.clone()),
                }
            }
            _ => return Ok(false),
        }
        if matches!(item.key_place, Place::Flag(..)) {
            self.set_by_flag.insert(item.key.clone());
        }
        Ok(true)
    }

    /// TOML reads an unquoted `pf.dxy` as a table within a table, which means the same here.
    fn bind_columns(&mut self, prefix: &str, table: &Item) -> Result<()> {
        for item in table.table()? {
            let field = format!("{prefix}{}", item.key);
            match item.value {
                Value::Table(_) => self.bind_columns(&format!("{field}."), item)?,
                _ => _ = self.columns.insert(field, item.text()?),
            }
        }
        Ok(())
    }

    /// The settings that decide the results, in a form that depends on neither their order nor their source.
    pub fn deciding_values(&self) -> BTreeMap<String, String> {
        fn collect(path: String, item: &Item, into: &mut BTreeMap<String, String>) {
            match &item.value {
                Value::Table(items) => {
                    for item in items {
                        collect(format!("{path}.{}", item.key), item, into);
                    }
                }
                Value::List(items) => {
                    for (index, item) in items.iter().enumerate() {
                        collect(format!("{path}[{index}]"), item, into);
                    }
                }
                value => _ = into.insert(path, value.to_string()),
            }
        }
        let mut values = BTreeMap::new();
        if let Some(producer) = &self.producer {
            collect("producer".to_owned(), producer, &mut values);
        }
        for (field, column) in &self.columns {
            values.insert(format!("columns.{field}"), column.clone());
        }
        values.extend((!self.keep.is_empty()).then(|| ("keep".to_owned(), self.keep.join(","))));
        values.extend(
            self.aligned
                .then(|| ("aligned".to_owned(), "true".to_owned())),
        );
        values.extend(self.tree.clone().map(|tree| ("tree".to_owned(), tree)));
        values
    }
}

fn share(item: &Item) -> Result<f64> {
    let share = match item.value {
        Value::Float(share) => Some(share),
        Value::Integer(share) => u32::try_from(share).ok().map(f64::from),
        _ => None,
    };
    (share.filter(|share| *share >= 0.0))
        .ok_or_else(|| item.expected("a share such as 0.01, or inf"))
}

fn comma_separated(item: &Item) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for element in item.list() {
        let text = element.text()?;
        let words = text.split(',').map(str::trim);
        names.extend(words.filter(|word| !word.is_empty()).map(str::to_owned));
    }
    Ok(names)
}
