//! The columns of an input, of its friends and of its partition keys, as one tree.
//!
//! A column that several files have must be the same in all. That tells whether a friend lines up,
//! and leaves no doubt about which of two columns is read.

use std::collections::HashSet;
use std::iter;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, Float64Array, Int64Array, RecordBatch, RecordBatchIterator, RecordBatchOptions,
    StringArray,
};
use arrow_schema::{Field, FieldRef, Schema, SchemaRef};
use parking_lot::Mutex;
use sonic_client::BoxError;
use sonic_text::quoted;

use super::guard::guarded;
use super::{BatchReader, Tree};
use crate::columnar::Column;
use crate::event::Problem;
use crate::read::keys::{Key, KeyKind};
use crate::read::{FormatError, Location, Result};

/// The columns by which CMS and ATLAS number their events.
const NUMBERS: [&str; 5] = [
    "run",
    "luminosityBlock",
    "event",
    "runNumber",
    "eventNumber",
];

const MAX_BATCH_ROWS: u64 = 1 << 16;

pub(crate) struct Joined {
    /// The input, and then its friends.
    members: Vec<Member>,
    /// Only those that are no column of a file.
    keys: Vec<Key>,
    names: Vec<String>,
    problem: Arc<Mutex<Option<FormatError>>>,
}

#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) tree: Arc<dyn Tree>,
    /// `None` for the input itself.
    pub(crate) friend: Option<Location>,
    /// The member's row that goes with the input's first.
    pub(crate) first_row: u64,
}

impl Joined {
    pub(crate) fn new(members: Vec<Member>, keys: &[Key]) -> Self {
        let mut seen = HashSet::new();
        let names = members.iter().flat_map(|member| member.tree.names());
        let mut names: Vec<_> = names.filter(|name| seen.insert(*name)).cloned().collect();
        let keys: Vec<_> = (keys.iter().filter(|key| !seen.contains(&key.name)).cloned()).collect();
        names.extend(keys.iter().map(|key| key.name.clone()));
        Self {
            members,
            keys,
            names,
            problem: Arc::default(),
        }
    }

    fn zip(&self, columns: &[String], row: u64) -> Result<Zip> {
        let (mut streams, mut fields) = (Vec::new(), Vec::<FieldRef>::new());
        for member in &self.members {
            let own = columns
                .iter()
                .filter(|name| member.tree.names().contains(name));
            let own: Vec<_> = own.cloned().collect();
            if own.is_empty() {
                continue;
            }
            let batches = member.tree.read(&own, member.first_row + row);
            let batches = batches.map_err(|error| member.explain(FormatError::Host(error)))?;
            for field in batches.schema().fields() {
                if fields.iter().all(|earlier| earlier.name() != field.name()) {
                    fields.push(Arc::clone(field));
                }
            }
            let (member, rest) = (member.clone(), RecordBatch::new_empty(batches.schema()));
            streams.push(Stream {
                member,
                batches,
                rest,
            });
        }
        let keys = self.keys.iter().filter(|key| columns.contains(&key.name));
        let keys: Vec<_> = keys.cloned().collect();
        let field = |key: &Key| Field::new(&key.name, repeated(key, 0).data_type().clone(), true);
        fields.extend(keys.iter().map(field).map(Arc::new));
        Ok(Zip {
            schema: Arc::new(Schema::new(fields)),
            streams,
            keys,
            row,
            rows: self.rows(),
        })
    }
}

impl Tree for Joined {
    /// Compares the numbers of all events, so that a wrong friend is refused before the first.
    fn check_friends(&self) -> Result<(), BoxError> {
        let has = |member: &Member, name: &str| member.tree.names().iter().any(|own| own == name);
        let is_shared = |name: &&str| self.members.iter().filter(|own| has(own, name)).count() > 1;
        let shared: Vec<_> = NUMBERS
            .into_iter()
            .filter(is_shared)
            .map(String::from)
            .collect();
        let mut zip = self.zip(&shared, 0)?;
        while !shared.is_empty() && zip.next()?.is_some() {}
        Ok(())
    }

    fn names(&self) -> &[String] {
        &self.names
    }

    fn rows(&self) -> u64 {
        self.members[0].tree.rows()
    }

    fn read(&self, columns: &[String], first_row: u64) -> Result<BatchReader, BoxError> {
        let (mut zip, problem) = (self.zip(columns, first_row)?, Arc::clone(&self.problem));
        let schema = Arc::clone(&zip.schema);
        let next = move || {
            zip.next()
                .map_err(|error| *problem.lock() = Some(error))
                .ok()?
        };
        Ok(Box::new(RecordBatchIterator::new(
            iter::from_fn(next).map(Ok),
            schema,
        )))
    }

    fn problem(&self) -> BoxError {
        self.problem
            .lock()
            .take()
            .unwrap_or(FormatError::EarlierRows)
            .into()
    }
}

impl Member {
    fn explain(&self, error: FormatError) -> FormatError {
        match &self.friend {
            Some(friend) => FormatError::in_friend(friend, error),
            None => error,
        }
    }
}

/// Reads the members side by side. A batch ends wherever one of theirs does.
struct Zip {
    schema: SchemaRef,
    streams: Vec<Stream>,
    keys: Vec<Key>,
    row: u64,
    rows: u64,
}

struct Stream {
    member: Member,
    batches: BatchReader,
    /// What is left of the latest batch.
    rest: RecordBatch,
}

impl Stream {
    fn fill(&mut self) -> Result<usize> {
        while self.rest.num_rows() == 0 {
            let next = guarded("file", || self.batches.next().transpose())?;
            self.rest = next.ok_or_else(|| FormatError::Host(self.member.tree.problem()))?;
        }
        Ok(self.rest.num_rows())
    }
}

impl Zip {
    fn next(&mut self) -> Result<Option<RecordBatch>> {
        let mut rows =
            super::size((MAX_BATCH_ROWS - self.row % MAX_BATCH_ROWS).min(self.rows - self.row));
        if rows == 0 {
            return Ok(None);
        }
        for stream in &mut self.streams {
            rows = rows.min(
                stream
                    .fill()
                    .map_err(|error| stream.member.explain(error))?,
            );
        }
        let mut columns = Vec::<ArrayRef>::new();
        for Stream { member, rest, .. } in &mut self.streams {
            let batch = rest.slice(0, rows);
            *rest = rest.slice(rows, rest.num_rows() - rows);
            for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
                let position = self.schema.index_of(field.name()).map_err(Problem::from)?;
                match columns.get(position) {
                    Some(earlier) => compare(field.name(), [earlier, column], self.row, member)?,
                    None => columns.push(Arc::clone(column)),
                }
            }
        }
        columns.extend(self.keys.iter().map(|key| repeated(key, rows)));
        self.row += rows as u64;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options);
        Ok(Some(batch.map_err(Problem::from)?))
    }
}

/// Fails at the first value that differs, whatever the types. `before` rows have been compared.
fn compare(
    name: &str,
    columns: [&ArrayRef; 2],
    before: u64,
    member: &Member,
) -> Result<(), Problem> {
    if columns[0] == columns[1] {
        return Ok(());
    }
    let [own, other] = columns.map(|array| Column::new(Arc::clone(array)));
    for (row, number) in (0..own.array.len()).zip(before + 1..) {
        let (own, other) = (own.value(row)?, other.value(row)?);
        if own.repeats(&other) || other.repeats(&own) {
            continue;
        }
        let friend = member
            .friend
            .as_ref()
            .map(Location::name)
            .unwrap_or_default();
        return Err(Problem::new(if NUMBERS.contains(&name) {
            let [own, other] =
                [own, other].map(|own| serde_json::to_string(&own).unwrap_or_default());
            format!(
                "its friend {friend} has other events: in row {number}, `{name}` is {other} and not {own}"
            )
        } else {
            format!(
                "its friend {friend} has a second column {}, which differs in row {number}; \
                 write the friend's under another name",
                quoted(name)
            )
        }));
    }
    Ok(())
}

fn repeated(key: &Key, rows: usize) -> ArrayRef {
    match key.kind {
        KeyKind::Integer => Arc::new(Int64Array::from(vec![key.value::<i64>(); rows])),
        KeyKind::Float => Arc::new(Float64Array::from(vec![key.value::<f64>(); rows])),
        KeyKind::Text => Arc::new(StringArray::from(vec![key.text.as_deref(); rows])),
    }
}
