//! Decides from a file's schema which columns fill the event's fields.

use std::collections::BTreeSet;
use std::ops::Range;

use arrow_schema::{DataType, Fields};

use crate::event::{Field, Kind};
use crate::keep::Keep;

pub(crate) struct Selection {
    pub(super) event: Pick,
    /// The positions of the columns to keep.
    pub(crate) kept: Vec<usize>,
    pub(crate) kept_types: Vec<DataType>,
    /// What the event needs. Each is a column's position, and a range of the schema's leaves.
    pub(crate) needed: Vec<(usize, Range<usize>)>,
}

/// Where among a record's columns a field gets its value.
pub(super) enum Pick {
    Column {
        name: String,
        /// What to take from the records within it. `None` takes them as they are.
        members: Option<Picks>,
    },
    /// A record of neighbouring columns.
    Record(Picks),
    /// A list of records, from neighbouring columns that are lists.
    Gathered(Picks),
}

/// By the name of the field.
pub(super) type Picks = Vec<(String, Pick)>;

impl Selection {
    pub(crate) fn new(columns: &Fields, event: &Field, keep: &[Keep]) -> Result<Self, String> {
        let position =
            |keep: &Keep| find(columns, &keep.column)?.ok_or_else(|| keep.missing(names(columns)));
        let kept: Vec<_> = keep.iter().map(position).collect::<Result<_, _>>()?;
        let event = match event.kind {
            Kind::Record(_) if event.lists == 0 => Pick::Record(record(columns, event, "")?),
            Kind::Unknown if event.lists == 0 => {
                let whole = |name: &str| Pick::Column {
                    name: name.to_owned(),
                    members: None,
                };
                let readable = columns
                    .iter()
                    .filter(|column| is_readable(column.data_type()));
                Pick::Record(
                    readable
                        .map(|column| (column.name().clone(), whole(column.name())))
                        .collect(),
                )
            }
            _ => {
                let mut others = (0..columns.len()).filter(|position| !kept.contains(position));
                let (Some(only), None) = (others.next(), others.next()) else {
                    return Err(
                        "the event is one value and not a record, so the file must have one \
                                column beside those to keep"
                            .to_owned(),
                    );
                };
                column(&columns[only], event)?
            }
        };
        let mut needed = BTreeSet::new();
        add_leaves(&event, columns, None, &mut needed);
        let needed = needed
            .into_iter()
            .map(|(column, start, end)| (column, start..end));
        Ok(Self {
            event,
            kept_types: kept
                .iter()
                .map(|&position| columns[position].data_type().clone())
                .collect(),
            kept,
            needed: needed.collect(),
        })
    }
}

fn names(columns: &Fields) -> impl Iterator<Item = &str> {
    columns.iter().map(|column| column.name().as_str())
}

fn find(columns: &Fields, name: &str) -> Result<Option<usize>, String> {
    let mut found = names(columns).enumerate().filter(|(_, own)| *own == name);
    match (found.next(), found.next()) {
        (_, Some(_)) => Err(format!("two columns are named `{name}`")),
        (only, None) => Ok(only.map(|(position, _)| position)),
    }
}

fn record(columns: &Fields, record: &Field, prefix: &str) -> Result<Picks, String> {
    let mut picks = Picks::new();
    for field in record.members() {
        let pick = match (find(columns, &field.column(prefix))?, field.gathers(prefix)) {
            (Some(position), _) => column(&columns[position], field)?,
            (None, Some(prefix)) => gather(columns, field, &prefix)?,
            (None, None) => continue,
        };
        picks.push((field.name().to_owned(), pick));
    }
    let found: Vec<_> = picks.iter().map(|(name, _)| name.as_str()).collect();
    record.require(&found, prefix, names(columns))?;
    Ok(picks)
}

fn gather(columns: &Fields, field: &Field, prefix: &str) -> Result<Pick, String> {
    let picks = record(columns, field, prefix)?;
    if picks.is_empty() {
        return Err(format!(
            "no column for `{}` starts with `{prefix}`",
            field.name()
        ));
    }
    if field.lists == 0 {
        return Ok(Pick::Record(picks));
    }
    for (member, pick) in &picks {
        let is_list = |name| {
            columns
                .find(name)
                .is_some_and(|(_, column)| items(column.data_type()).is_some())
        };
        if !matches!(pick, Pick::Column { name, .. } if is_list(name)) {
            return Err(format!(
                "the column for `{}.{member}` is not a list",
                field.name()
            ));
        }
    }
    Ok(Pick::Gathered(picks))
}

fn column(column: &arrow_schema::Field, field: &Field) -> Result<Pick, String> {
    let members = match (innermost(column.data_type()), &field.kind) {
        (DataType::Struct(columns), Kind::Record(_)) => Some(record(columns, field, "")?),
        _ => None,
    };
    Ok(Pick::Column {
        name: column.name().clone(),
        // Some member has to be read, to tell how many records there are.
        members: members.filter(|members| !members.is_empty()),
    })
}

/// The type of a list's items.
pub(super) fn items(list: &DataType) -> Option<&DataType> {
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

pub(super) fn innermost(kind: &DataType) -> &DataType {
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

/// How many columns Parquet stores it as.
fn leaves(kind: &DataType) -> usize {
    match innermost(kind) {
        DataType::Struct(columns) => columns
            .iter()
            .map(|column| leaves(column.data_type()))
            .sum(),
        DataType::Map(entries, _) => leaves(entries.data_type()),
        _ => 1,
    }
}

/// The leaves of the column at `position`.
pub(crate) fn leaves_of(columns: &Fields, position: usize) -> Range<usize> {
    let start = columns[..position]
        .iter()
        .map(|column| leaves(column.data_type()))
        .sum();
    start..start + leaves(columns[position].data_type())
}

/// `within` is the file's column that `columns` are part of, and the first of their leaves.
fn add_leaves(
    pick: &Pick,
    columns: &Fields,
    within: Option<(usize, usize)>,
    into: &mut BTreeSet<(usize, usize, usize)>,
) {
    match pick {
        Pick::Record(picks) | Pick::Gathered(picks) => {
            for (_, pick) in picks {
                add_leaves(pick, columns, within, into);
            }
        }
        Pick::Column { name, members } => {
            let (position, column) = columns
                .find(name)
                .expect("the pick was made from these columns");
            let (outermost, first) = within.unwrap_or((position, 0));
            let own = leaves_of(columns, position);
            match (members, innermost(column.data_type())) {
                (Some(picks), DataType::Struct(columns)) => {
                    for (_, pick) in picks {
                        add_leaves(pick, columns, Some((outermost, first + own.start)), into);
                    }
                }
                _ => _ = into.insert((outermost, first + own.start, first + own.end)),
            }
        }
    }
}
