//! Events that the host's language reads: its arrays, and ROOT files.

use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_schema::{DataType, Field, Schema};
use flate2::Crc;

use super::batches::Batches;
use super::{Piece, Source, Wanted};
use crate::host::{ArrowStream, Tree};

/// `names` are those of all columns, for messages. The stream has the ones that may be needed.
pub(crate) fn arrays(
    names: &[String],
    stream: ArrowStream,
    wanted: &Wanted,
) -> Result<Box<dyn Source>, String> {
    Ok(Box::new(batches("array", names, stream, wanted)?))
}

fn batches(
    format: &'static str,
    names: &[String],
    stream: ArrowStream,
    wanted: &Wanted,
) -> Result<Batches, String> {
    let mut reader = stream.into_reader()?;
    let given = reader.schema();
    let others = names
        .iter()
        .filter(|name| given.column_with_name(name).is_none());
    let others = others.map(|name| Arc::new(Field::new(name, DataType::Null, true)));
    let schema = Schema::new(
        given
            .fields()
            .iter()
            .cloned()
            .chain(others)
            .collect::<Vec<_>>(),
    );
    Batches::new(format, &schema, wanted, |projection| {
        Ok(Box::new(move |_| {
            let batch = reader.next().map(|batch| batch?.project(&projection));
            Ok(batch.transpose()?.map(|batch| (batch, 0)))
        }))
    })
}

pub(crate) struct RootFile {
    tree: Box<dyn Tree>,
    wanted: Arc<Wanted>,
    kept_types: Vec<DataType>,
    size: u64,
    /// The next row, and the steps from there on once they have been asked for.
    row: u64,
    steps: Option<Batches>,
}

impl RootFile {
    pub(crate) fn new(
        tree: Box<dyn Tree>,
        size: u64,
        wanted: &Arc<Wanted>,
    ) -> Result<Self, String> {
        let mut file = Self {
            kept_types: Vec::new(),
            tree,
            wanted: Arc::clone(wanted),
            size,
            row: 0,
            steps: None,
        };
        // That reads no event, and finds a missing column.
        file.kept_types = file.steps_from(file.tree.rows())?.kept_types().to_vec();
        Ok(file)
    }

    fn steps_from(&self, row: u64) -> Result<Batches, String> {
        let names = self.tree.names();
        let stream = self.tree.read(&self.wanted.candidates(names), row)?;
        let mut steps = batches("ROOT file", names, stream, &self.wanted)?;
        steps.row = row;
        Ok(steps)
    }
}

impl Source for RootFile {
    fn next(
        &mut self,
        most: u64,
        text: &mut Vec<u8>,
        piped: &mut Crc,
    ) -> Result<Option<Piece>, String> {
        let mut steps = self
            .steps
            .take()
            .map_or_else(|| self.steps_from(self.row), Ok)?;
        let piece = steps.next(most, text, piped)?;
        self.row = steps.row;
        self.steps = Some(steps);
        if piece.is_none() && self.row != self.tree.rows() {
            return Err(self.tree.problem());
        }
        Ok(piece)
    }

    fn skip(&mut self, events: u64, _: &mut Crc) -> Result<u64, String> {
        let skipped = events.min(self.tree.rows() - self.row);
        self.row += skipped;
        self.steps = None;
        Ok(skipped)
    }

    fn kept_types(&self) -> &[DataType] {
        &self.kept_types
    }

    fn position(&self) -> u64 {
        super::position_of(self.row, self.tree.rows(), self.size)
    }
}

impl Wanted {
    /// Those of `names` that the event or `keep` could need, whatever their types.
    pub(crate) fn candidates(&self, names: &[String]) -> Vec<String> {
        let columns = self.event.possible_columns();
        let is_wanted = |name: &&String| {
            columns
                .as_ref()
                .is_none_or(|columns| columns.contains(name))
                || self.keep.iter().any(|keep| keep.column == **name)
        };
        names.iter().filter(is_wanted).cloned().collect()
    }
}
