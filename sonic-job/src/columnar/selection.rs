//! Decides from a file's schema which columns fill the event's fields.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Fields};

use super::SHAPED;
use super::node::{Gathered, List, Node, Values};
use crate::event::{Field, Fit, Kind, NOT_ONE_COLUMN, Problem, Result};

pub(crate) struct Selection {
    pub(super) event: Pick,
    /// What the event needs, in the order of the file.
    pub(crate) needed: Vec<Leaves>,
    pub(crate) kept: Vec<Leaves>,
    pub(crate) kept_types: Vec<FieldRef>,
    /// The columns that have tensors, as they are stored.
    pub(super) tensors: Fields,
    /// `None` unless the event chooses its columns.
    pub(super) fit: Option<Fit>,
}

/// A column, or one member of the records within it.
#[derive(PartialEq)]
pub(crate) struct Leaves {
    /// The position of the column in the file.
    pub(crate) column: usize,
    /// The positions among all the leaves of the schema, which Parquet stores apart.
    pub(crate) range: Range<usize>,
}

/// Where among a record's columns a field gets its value.
pub(super) enum Pick {
    /// A column by its name, and what to take from the records within it. With no picks they are
    /// taken whole, as some member has to be read to tell how many records there are.
    Column(String, Picks),
    /// A record of neighbouring columns.
    Record(Picks),
    /// A list of records, from neighbouring columns that are lists.
    Gathered(Picks),
    /// A vector of neighbouring columns, or a list of vectors if they are lists.
    Stacked(Picks),
}

/// Each pick with the name of its field.
type Picks = Vec<(String, Pick)>;

impl Selection {
    pub(crate) fn new<'a>(
        stored: &Fields,
        event: &Field,
        keep: impl Iterator<Item = &'a str>,
    ) -> Result<Self> {
        let columns = &SHAPED.fields(stored)?;
        event.check(columns)?;
        let mut needed = Vec::new();
        let mut file = Neighbours {
            columns,
            within: None,
            needed: &mut needed,
        };
        let find_kept = |name| {
            let missing = || Problem::none_to_keep(name, file.names());
            Ok(file.leaves(file.find(name)?.ok_or_else(missing)?))
        };
        let kept: Vec<_> = keep.map(find_kept).collect::<Result<_>>()?;
        let choice = event.chooser().map(|own| own.choose(columns));
        let (paths, fit) = choice.transpose()?.unzip();
        for path in paths.into_iter().flatten() {
            file.need(&path)?;
        }
        let event = match event.kind {
            Kind::Record(_) if event.lists == 0 => Pick::Record(file.record(event, "")?),
            Kind::Unknown if event.lists == 0 => Pick::Record(file.readable(event)?),
            _ => {
                let is_other = |position: &usize| kept.iter().all(|kept| kept.column != *position);
                match (0..columns.len()).filter(is_other).collect::<Vec<_>>()[..] {
                    [only] => file.column(only, event)?,
                    _ => return Err(Problem::new(NOT_ONE_COLUMN)),
                }
            }
        };
        needed.sort_by_key(|leaves| (leaves.column, leaves.range.start, leaves.range.end));
        needed.dedup();
        let type_of = |kept: &Leaves| Arc::clone(&stored[kept.column]);
        let tensors = stored.iter().filter(|own| SHAPED.touches(own));
        Ok(Self {
            event,
            needed,
            kept_types: kept.iter().map(type_of).collect(),
            tensors: tensors.cloned().collect(),
            kept,
            fit,
        })
    }

    /// All that is read: first for the event, and then for each column to keep.
    pub(crate) fn leaves(&self) -> impl Iterator<Item = &Leaves> {
        self.needed.iter().chain(&self.kept)
    }
}

/// The columns of the file, or the members of a record in it.
struct Neighbours<'a> {
    columns: &'a Fields,
    /// The record's own leaves.
    within: Option<&'a Leaves>,
    /// Gets the leaves of every pick.
    needed: &'a mut Vec<Leaves>,
}

impl Neighbours<'_> {
    fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name().as_str())
    }

    fn find(&self, name: &str) -> Result<Option<usize>> {
        let mut found = self.names().enumerate().filter(|(_, own)| *own == name);
        match (found.next(), found.next()) {
            (_, Some(_)) => Err(Problem::new(format!("two columns are named `{name}`"))),
            (only, None) => Ok(only.map(|(position, _)| position)),
        }
    }

    fn leaves(&self, position: usize) -> Leaves {
        let first = self.within.map_or(0, |record| record.range.start);
        let start = first + count_leaves(&self.columns[..position]);
        Leaves {
            column: self.within.map_or(position, |record| record.column),
            range: start..start + count_leaves(&self.columns[position..=position]),
        }
    }

    /// Has a column read, or only one member of the records in it.
    fn need(&mut self, path: &[String]) -> Result<()> {
        let position = self
            .find(&path[0])?
            .expect("the path is from these columns");
        let leaves = self.leaves(position);
        match (innermost(self.columns[position].data_type()), &path[1..]) {
            (DataType::Struct(columns), rest @ [_, ..]) => {
                let mut members = Neighbours {
                    columns,
                    within: Some(&leaves),
                    needed: self.needed,
                };
                members.need(rest)?;
            }
            _ => self.needed.push(leaves),
        }
        Ok(())
    }

    /// Picks every column that can be read, for an event that does not name its fields.
    fn readable(&mut self, event: &Field) -> Result<Picks> {
        let columns = self.columns;
        let readable = columns.iter().filter(|own| is_readable(own.data_type()));
        (readable.filter_map(|own| columns.find(own.name())))
            .map(|(position, own)| Ok((own.name().clone(), self.column(position, event)?)))
            .collect()
    }

    fn record(&mut self, record: &Field, prefix: &str) -> Result<Picks> {
        let mut picks = Picks::new();
        for field in record.members() {
            let pick = match (self.find(&field.column(prefix))?, field.gathers(prefix)) {
                (Some(position), _) => self.column(position, field)?,
                (None, Some(prefix)) => self.gather(field, &prefix)?,
                (None, None) => match self.stack(field)? {
                    Some(pick) => pick,
                    None => continue,
                },
            };
            picks.push((field.name().to_owned(), pick));
        }
        let found: Vec<_> = picks.iter().map(|(name, _)| name.as_str()).collect();
        record.require(&found, prefix, self.names())?;
        Ok(picks)
    }

    /// Picks the columns that make the field's vector, if it has such and all are there.
    fn stack(&mut self, field: &Field) -> Result<Option<Pick>> {
        let mut picks = Picks::new();
        for part in field.stacks().into_iter().flatten() {
            let Some(position) = self.find(part)? else {
                return Ok(None);
            };
            picks.push((part.to_owned(), self.column(position, field)?));
        }
        Ok((!picks.is_empty()).then_some(Pick::Stacked(picks)))
    }

    fn gather(&mut self, record: &Field, prefix: &str) -> Result<Pick> {
        let field = record.name();
        let picks = self.record(record, prefix)?;
        if picks.is_empty() {
            let problem = format!("no column for `{field}` starts with `{prefix}`");
            return Err(Problem::new(problem));
        }
        if record.lists == 0 {
            return Ok(Pick::Record(picks));
        }
        let items_of = |name| items(self.columns.find(name)?.1.data_type());
        for (member, pick) in &picks {
            if !matches!(pick, Pick::Column(name, _) if items_of(name).is_some()) {
                let problem = format!("the column for `{field}.{member}` is not a list");
                return Err(Problem::new(problem));
            }
        }
        Ok(Pick::Gathered(picks))
    }

    fn column(&mut self, position: usize, field: &Field) -> Result<Pick> {
        let (column, leaves) = (&self.columns[position], self.leaves(position));
        let mut picks = Picks::new();
        if let DataType::Struct(columns) = innermost(column.data_type()) {
            let mut members = Neighbours {
                columns,
                within: Some(&leaves),
                needed: self.needed,
            };
            picks = members.record(field, "")?;
        }
        if picks.is_empty() {
            self.needed.push(leaves);
        }
        Ok(Pick::Column(column.name().clone(), picks))
    }
}

impl Pick {
    /// The picked values of `record`, or `None` if they are not there.
    pub(super) fn take(&self, record: &Node) -> Option<Node> {
        let gather = |(field, pick): &(String, Self)| {
            let Node { nulls, values } = pick.take(record)?;
            let (Self::Column(column, _), Values::List(list)) = (pick, values) else {
                return None;
            };
            Some(Gathered {
                field: field.clone(),
                column: column.clone(),
                nulls,
                list,
            })
        };
        match self {
            Self::Column(name, picks) => narrow(record.member(name)?, picks),
            Self::Record(picks) => take_all(record, picks).map(Node::from),
            Self::Gathered(picks) => {
                Some(Values::Gathered(picks.iter().map(gather).collect::<Option<_>>()?).into())
            }
            Self::Stacked(picks) => {
                let zipped = picks
                    .iter()
                    .map(gather)
                    .collect::<Option<_>>()
                    .map(Values::Zipped);
                let parts = picks.iter().map(|(_, pick)| pick.take(record));
                (zipped.or_else(|| parts.collect::<Option<_>>().map(Values::Stacked)))
                    .map(Node::from)
            }
        }
    }
}

fn take_all(record: &Node, picks: &Picks) -> Option<Values> {
    let take = |(field, pick): &(String, Pick)| Some((field.clone(), pick.take(record)?));
    let members: Option<_> = picks.iter().map(take).collect();
    members.map(Values::Record)
}

/// Leaves the records within any lists of `column` with only the picked members.
fn narrow(column: &Node, picks: &Picks) -> Option<Node> {
    let values = match &column.values {
        values if picks.is_empty() => values.clone(),
        Values::List(list) => Values::List(List {
            ranges: list.ranges.clone(),
            items: Box::new(narrow(&list.items, picks)?),
        }),
        _ => take_all(column, picks)?,
    };
    let nulls = column.nulls.clone();
    Some(Node { nulls, values })
}

/// The type of a list's items.
pub(crate) fn items(list: &DataType) -> Option<&DataType> {
    use DataType as T;
    match list {
        T::List(item)
        | T::LargeList(item)
        | T::ListView(item)
        | T::LargeListView(item)
        | T::FixedSizeList(item, _) => Some(item.data_type()),
        _ => None,
    }
}

/// The type within any number of lists.
pub(crate) fn innermost(kind: &DataType) -> &DataType {
    items(kind).map_or(kind, innermost)
}

fn is_readable(kind: &DataType) -> bool {
    use DataType as T;
    match innermost(kind) {
        T::Struct(columns) => columns.iter().all(|column| is_readable(column.data_type())),
        T::Interval(_) | T::Union(..) | T::RunEndEncoded(..) => false,
        _ => true,
    }
}

fn count_leaves(columns: &[FieldRef]) -> usize {
    let count = |column: &FieldRef| match innermost(column.data_type()) {
        DataType::Struct(members) => count_leaves(members),
        DataType::Map(entries, _) => count_leaves(std::slice::from_ref(entries)),
        _ => 1,
    };
    columns.iter().map(count).sum()
}
