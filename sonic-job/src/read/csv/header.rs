//! Decides from the header which columns fill the event's fields.

use sonic_text::quoted;

use super::records::Record;
use crate::cell;
use crate::event::{Field, Kind, NOT_ONE_COLUMN, Problem, Result};
use crate::json;
use crate::read::{Key, Wanted};

pub(super) const MAX_COLUMNS: usize = 1 << 20;

pub(super) struct Header {
    /// A column with no name has the one that pandas gives it, such as `Unnamed: 0`.
    pub(super) names: Vec<String>,
    /// The values of the last names, which are partition keys and not in the file.
    pub(super) keys: Vec<String>,
    /// The columns that the event needs.
    pub(super) needed: Vec<Needed>,
    /// Whether the event is the value of its one column, and not a record.
    pub(super) is_one_value: bool,
    /// The positions of the columns to keep.
    pub(super) kept: Vec<usize>,
}

pub(super) struct Needed {
    pub(super) position: usize,
    /// The column's name as a key of JSON.
    pub(super) key: String,
    /// Whether the cells are text, whatever they look like.
    pub(super) is_text: bool,
}

impl Header {
    pub(super) fn new(
        mut names: Vec<String>,
        record: &Record,
        keys: &[Key],
        wanted: &Wanted,
    ) -> Result<Self> {
        let event = &wanted.event;
        let keys: Vec<_> = keys
            .iter()
            .filter(|key| !names.contains(&key.name))
            .collect();
        names.extend(keys.iter().map(|key| key.name.clone()));
        let mut header = Self {
            names,
            keys: keys.into_iter().map(Key::cell).collect(),
            needed: Vec::new(),
            is_one_value: event.lists > 0 || matches!(event.kind, Kind::Scalar),
            kept: Vec::new(),
        };
        let titled = (0..record.width).filter(|&position| !record.cell(position).is_empty());
        let titled = titled.chain(record.width..header.names.len());
        #[cfg(feature = "parquet")]
        event.check_names(&header.names)?;
        if event.is_record() {
            header.need_members(event, "", &event.possible_columns(""))?;
        }
        for keep in &wanted.keep {
            let missing = || Problem::none_to_keep(&keep.column, header.names());
            let position = header.find(&keep.column)?.ok_or_else(missing)?;
            header.kept.push(position);
        }
        if header.is_one_value {
            let others: Vec<_> = titled.filter(|at| !header.kept.contains(at)).collect();
            header.need_only(&others, event)?;
        } else if let Some(chooser) = event.chooser() {
            for position in titled {
                if chooser.may_use(&header.names[position]) {
                    header.find(&header.names[position])?;
                    header.need(position, false);
                }
            }
        } else if !event.is_record() {
            for position in titled {
                header.find(&header.names[position])?;
                header.need(position, false);
            }
        } else if header.needed.is_empty() {
            let fields = event.members().iter().map(Field::name);
            let choices = sonic_text::nearest(&header.names[0], fields);
            return Err(Problem::new(format!(
                "no column has a field's name; {choices}"
            )));
        }
        Ok(header)
    }

    /// How many columns the file has.
    pub(super) fn width(&self) -> usize {
        self.names.len() - self.keys.len()
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    fn find(&self, name: &str) -> Result<Option<usize>> {
        let mut found = self.names().enumerate().filter(|(_, own)| *own == name);
        match (found.next(), found.next()) {
            (Some((first, _)), Some((second, _))) => Err(Problem::new(format!(
                "columns {} and {} are both named {}; rename one",
                first + 1,
                second + 1,
                quoted(name)
            ))),
            (only, _) => Ok(only.map(|(position, _)| position)),
        }
    }

    fn need(&mut self, position: usize, is_text: bool) {
        if let Some(needed) = self.needed.iter_mut().find(|it| it.position == position) {
            needed.is_text |= is_text;
            return;
        }
        let mut key = String::new();
        cell::push_text(&mut key, &self.names[position]);
        self.needed.push(Needed {
            position,
            key,
            is_text,
        });
    }

    /// Tells whether the field is a vector of columns, all of which are there.
    fn need_parts(&mut self, field: &Field) -> Result<bool> {
        let parts = field.stacks().unwrap_or_default();
        let found = parts.iter().map(|part| self.find(part));
        let positions: Option<Vec<_>> = found.collect::<Result<_>>()?;
        let positions = positions.unwrap_or_default();
        for &position in &positions {
            self.need(position, field.holds_text());
        }
        Ok(!positions.is_empty())
    }

    fn need_only(&mut self, columns: &[usize], event: &Field) -> Result<()> {
        let &[only] = columns else {
            return Err(Problem::new(NOT_ONE_COLUMN));
        };
        let name = &self.names[only];
        if name.starts_with('[') || name.parse::<f64>().is_ok() {
            let name = quoted(name);
            return Err(Problem::new(format!(
                "{name} is a value, not a column's name"
            )));
        }
        self.need(only, event.takes_text());
        Ok(())
    }

    /// `known` has every column that could fill a field of the event.
    fn need_members(&mut self, record: &Field, prefix: &str, known: &[String]) -> Result<()> {
        let (mut found, mut absent) = (Vec::new(), Vec::new());
        for field in record.members() {
            match (self.find(&field.column(prefix))?, field.gathers(prefix)) {
                (Some(position), _) => self.need(position, record.lists == 0 && field.takes_text()),
                (None, Some(prefix)) => self.need_members(field, &prefix, known)?,
                (None, None) if self.need_parts(field)? => {}
                (None, None) => {
                    absent.push(field);
                    continue;
                }
            }
            found.push(field.name());
        }
        record.require(&found, prefix, self.names())?;
        // People retype headers, and a field with a default would lose its column in silence.
        for field in absent {
            let column = field.column(prefix);
            let is_retyped =
                |name: &&String| letters(name).eq(letters(&column)) && !known.contains(name);
            if let Some(name) = self.names.iter().find(is_retyped) {
                let (name, field) = (quoted(name), field.name());
                return Err(Problem::new(format!(
                    "the column {name} is nearly `{column}`; rename it, or bind it with --column {field}=COLUMN"
                )));
            }
        }
        Ok(())
    }
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    let letters = name.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase)
}

pub(super) fn names(record: &Record) -> Result<Vec<String>> {
    if record.too_long || record.width > MAX_COLUMNS {
        return Err(Problem::new("the header is too long"));
    }
    let name = |(position, cell)| match json::text(cell)? {
        "" => Ok(format!("Unnamed: {position}")),
        name if name.contains('\0') => Err(Problem::new(format!(
            "the text has zero bytes; {}",
            sonic_text::SAVE_AS_UTF8
        ))),
        name => Ok(name.to_owned()),
    };
    let names = record
        .cells()
        .enumerate()
        .map(name)
        .collect::<Result<_>>()?;
    match record.misquoted {
        Some(position) => Err(super::row::misquoted(&format!("{}", position + 1))),
        None => Ok(names),
    }
}
