//! The fields of the event's type, and the columns that they are bound to.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, RefUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use sonic_text::nearest;

use super::probe::{self, Ask, Asked, Ended};
use super::{Chooser, Problem, Result, Seed};

/// The event itself, or a field within it.
pub(crate) struct Field {
    /// The names from the event down, through any lists.
    pub(super) path: Vec<&'static str>,
    /// How many lists enclose the field's values.
    pub(crate) lists: usize,
    pub(crate) kind: Kind,
    /// What `--column` binds the field to.
    pub(super) column: Option<String>,
    pub(super) ask: Ask,
    #[cfg(feature = "parquet")]
    check: Option<Check>,
    chooser: Option<AssertUnwindSafe<Arc<dyn Chooser>>>,
}

/// Looks at a file's columns before any event is read. It is given the event, as it has been bound.
#[cfg(feature = "parquet")]
type Check = Box<dyn Fn(&Field, &arrow_schema::Fields) -> Result<()> + Send + Sync + RefUnwindSafe>;

pub(crate) enum Kind {
    /// An alias is a field of its own.
    Record(Vec<Field>),
    Scalar,
    /// The type decides by what it finds, as a tensor, a map or serde's `flatten` does.
    Unknown,
}

/// Why the settings `columns` and `keep` cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BindError {
    #[error(
        "cannot bind the column `{column}`: `{path}` is not a field that the event's type names"
    )]
    NotInRecord { column: String, path: String },
    #[error("cannot bind the column `{column}`: the event has no field `{path}`; {nearest}")]
    NoField {
        column: String,
        path: String,
        nearest: String,
    },
    #[error("--keep gives two columns the name `{0}`")]
    KeptTwice(String),
    #[error("no column matches the pattern {pattern} to keep; {nearest}")]
    NoMatch { pattern: String, nearest: String },
}

impl Field {
    pub(crate) fn of<Event: DeserializeOwned>() -> Self {
        let ask: fn(&[&'static str], &[&str]) -> _ =
            |path, offered| probe::ask(PhantomData::<Event>, path, offered);
        Self::at(&(Arc::new(ask) as Ask), Vec::new(), &mut Vec::new())
    }

    pub(crate) fn read_by<E>(seed: impl Seed<E> + Send + Sync + RefUnwindSafe + 'static) -> Self {
        let ask: Ask = Arc::new(move |path, offered| probe::ask(seed, path, offered));
        Self::at(&ask, Vec::new(), &mut Vec::new())
    }

    /// A record whose members are known by their names alone.
    pub(crate) fn of_names(names: &[&'static str]) -> Self {
        let member = |&name| Self {
            path: vec![name],
            ..Self::of::<()>()
        };
        Self {
            kind: Kind::Record(names.iter().map(member).collect()),
            ..Self::of::<()>()
        }
    }

    /// An event with no fields of its own. The chooser also applies the settings' `columns`.
    pub(crate) fn chosen_by(chooser: Arc<dyn Chooser>) -> Self {
        Self {
            chooser: Some(AssertUnwindSafe(chooser)),
            ..Self::of_names(&[])
        }
    }

    pub(crate) fn chooser(&self) -> Option<&Arc<dyn Chooser>> {
        self.chooser.as_deref()
    }

    /// `around` has the structs on the path, so that one that contains itself ends.
    fn at(ask: &Ask, path: Vec<&'static str>, around: &mut Vec<&[&str]>) -> Self {
        let demand = ask(&path, &[]);
        let kind = match demand.asked {
            Asked::Struct(names) if !names.is_empty() && !around.contains(&names) => {
                around.push(names);
                let member = |&name| Self::at(ask, [&path[..], &[name]].concat(), around);
                let members = names.iter().map(member).collect();
                around.pop();
                Kind::Record(members)
            }
            Asked::Scalar => Kind::Scalar,
            Asked::Struct(_) | Asked::Anything => Kind::Unknown,
        };
        Self {
            path,
            lists: demand.lists.len(),
            kind,
            column: None,
            ask: Arc::clone(ask),
            #[cfg(feature = "parquet")]
            check: None,
            chooser: None,
        }
    }

    /// Has `check` look at the columns of each file that has a schema.
    #[cfg(feature = "parquet")]
    pub(crate) fn checked_by(
        mut self,
        check: impl Fn(&Self, &arrow_schema::Fields) -> Result<()>
        + Send
        + Sync
        + RefUnwindSafe
        + 'static,
    ) -> Self {
        self.check = Some(Box::new(check));
        self
    }

    #[cfg(feature = "parquet")]
    pub(crate) fn check(&self, columns: &arrow_schema::Fields) -> Result<()> {
        (self.check.as_ref()).map_or(Ok(()), |check| check(self, columns))
    }

    /// Like [`check`](Self::check), for a file that has the names of its columns but no types.
    #[cfg(feature = "parquet")]
    pub(crate) fn check_names(&self, names: &[String]) -> Result<()> {
        let column = |name| arrow_schema::Field::new(name, arrow_schema::DataType::Null, true);
        self.check(&names.iter().map(column).collect())
    }

    /// The field as `--column` names it.
    pub(crate) fn path(&self) -> String {
        self.path.join(".")
    }

    pub(crate) fn name(&self) -> &'static str {
        self.path.last().copied().unwrap_or_default()
    }

    pub(crate) fn members(&self) -> &[Self] {
        match &self.kind {
            Kind::Record(members) => members,
            Kind::Scalar | Kind::Unknown => &[],
        }
    }

    /// Whether the field is one record, and not a list of them.
    pub(crate) fn is_record(&self) -> bool {
        self.lists == 0 && matches!(self.kind, Kind::Record(_))
    }

    /// Whether the field is one text, which a cell of CSV fills whatever it looks like.
    pub(crate) fn takes_text(&self) -> bool {
        self.lists == 0 && (self.ask)(&self.path, &[]).is_text
    }

    /// Whether the field's values are texts, however many it has.
    pub(crate) fn holds_text(&self) -> bool {
        let demand = (self.ask)(&self.path, &[]);
        demand.is_text || demand.is_texts
    }

    /// Binds the field at a path such as `pf.dxy`.
    pub(crate) fn bind(&mut self, path: &str, column: &str) -> Result<(), BindError> {
        let Kind::Record(members) = &mut self.kind else {
            let (column, path) = (column.to_owned(), path.to_owned());
            return Err(BindError::NotInRecord { column, path });
        };
        // A name may have dots of its own, as a tensor's often does.
        if let Some(member) = members.iter_mut().find(|member| member.name() == path) {
            member.column = Some(column.to_owned());
            return Ok(());
        }
        for member in members.iter_mut() {
            let rest = path.strip_prefix(member.name());
            if let Some(rest) = rest.and_then(|rest| rest.strip_prefix('.')) {
                return member.bind(rest, column);
            }
        }
        Err(BindError::NoField {
            column: column.to_owned(),
            path: path.to_owned(),
            nearest: nearest(path, members.iter().map(Self::name)),
        })
    }

    /// Whether the field or one within it is bound.
    pub(crate) fn is_bound(&self) -> bool {
        self.column.is_some() || self.members().iter().any(Self::is_bound)
    }

    /// The name of the field's column, among columns that start with `prefix` unless they are bound.
    pub(crate) fn column(&self, prefix: &str) -> String {
        (self.column.clone()).unwrap_or_else(|| format!("{prefix}{}", self.name()))
    }

    /// The columns that make one vector of the field, if it is bound to `A,B,C` and no column has
    /// that very name.
    pub(crate) fn stacks(&self) -> Option<Vec<&str>> {
        let columns = self.column.as_ref().filter(|column| column.contains(','))?;
        Some(columns.split(',').map(str::trim).collect())
    }

    /// The prefix of the columns that are gathered into the field, if it has no column of its own.
    pub(crate) fn gathers(&self, prefix: &str) -> Option<String> {
        let can = self.is_bound() && matches!(self.kind, Kind::Record(_)) && self.lists <= 1;
        can.then(|| format!("{}_", self.column(prefix).trim_end_matches(['_', '*'])))
    }

    /// Fails if a member is not among those `found`, and is bound or has no default.
    pub(crate) fn require<'a>(
        &self,
        found: &[&str],
        prefix: &str,
        columns: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        let mut absent = (self.members().iter()).filter(|member| !found.contains(&member.name()));
        if absent.clone().next().is_none() {
            return Ok(());
        }
        // The probe runs the user's conversions on made-up values.
        let demand = catch_unwind(|| (self.ask)(&self.path, found)).unwrap_or_default();
        let is_missing = |member: &Self| demand.ended == Ended::Missing(member.name());
        let Some(member) = absent.find(|member| member.is_bound() || is_missing(member)) else {
            return Ok(());
        };
        let (column, field) = (member.column(prefix), member.path());
        let columns: Vec<_> = columns.collect();
        let mut parts = member.stacks().into_iter().flatten();
        let column = parts
            .find(|part| !columns.contains(part))
            .unwrap_or(&column);
        let nearest = nearest(column, columns);
        Err(Problem::new(format!(
            "there is no column `{column}` for the field `{field}`; {nearest}; \
             --column {field}=COLUMN binds it to another"
        )))
    }
}
