//! Results as Parquet or ROOT.
//!
//! Such a file has its index at its end, so it cannot be continued, and its types are not known
//! until every product has been seen. So rows go to a spool of Arrow streams, each with the types
//! that its own rows show, and the file is made from the spool when the job has finished.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, FieldRef, Metadata};
use serde_json::Value;
use sonic_client::{BoxError, Cores};

use super::appender::Appender;
use super::draft::Draft;
use super::files::Files;
use super::parquet;
use super::sink::Sink;
use crate::error::{FileError, cannot_read, cannot_write};
use crate::event::{Chooser, Problem};
use crate::keep::{Keep, Kept};
use crate::outcome::{Lack, Row, Stop};
use crate::product::Datum;
use crate::read::{Events, Root};
use crate::resume::{Fingerprint, State, embedded};
use crate::tabulate::{self, Collections, Columns, PendingRows};

/// The key under which the file's metadata says what made it.
const METADATA_KEY: &str = "sonic";

/// For the writer of a friend tree: the key of the JSON that names the collection of each column
/// that has one, and the column that marks the blanks of rejected events.
const COLLECTIONS_KEY: &str = "sonic.collections";
const IS_BLANK: &str = "sonic.isBlank";

pub(super) struct Spool {
    draft: Draft,
    file: Appender,
    /// The columns of all rows in the spool.
    columns: Columns,
    pending: PendingRows,
    keep: Vec<Keep>,
    /// Whether the inputs state the types of the kept columns, as text does not.
    knows_kept: bool,
    collections: Collections,
    /// What writes the output, if that is ROOT.
    root: Option<Arc<dyn Root>>,
    chooser: Option<Arc<dyn Chooser>>,
    cores: Cores,
}

impl Spool {
    pub(super) fn new(
        files: &Files,
        file: Appender,
        state: &State,
        events: &Events,
        cores: &Cores,
    ) -> Result<Self, FileError> {
        let mut spool = Self {
            draft: Draft::new(files, state),
            file,
            columns: Columns::new(events.keep()),
            pending: PendingRows::new(events.keep()),
            keep: events.keep().to_vec(),
            knows_kept: (events.inputs().iter()).all(|own| own.states_kept_types(events.keep())),
            collections: Collections::default(),
            root: files.root.clone(),
            chooser: events.chooser().cloned(),
            cores: cores.clone(),
        };
        for input in events.inputs().iter() {
            let included = spool.include_kept(&input.kept_types);
            included.map_err(|cause| FileError::KeptTypes(input.location.name().into(), cause))?;
        }
        (spool.include_spooled()).map_err(cannot_read(&spool.file.path))?;
        Ok(spool)
    }

    fn include_kept(&mut self, types: &[FieldRef]) -> Result<(), BoxError> {
        if types.is_empty() {
            return Ok(());
        }
        let before = self.columns.schema();
        self.columns.include_kept(types)?;
        match &self.root {
            Some(_) if self.columns.schema() == before => Ok(()),
            Some(root) => Ok(root.check(self.columns.schema())?),
            None => parquet::check(&self.columns.schema()),
        }
    }

    fn include_spooled(&mut self) -> Result<(), BoxError> {
        let mut spooled = batches(BufReader::new(File::open(&self.file.path)?));
        spooled.try_for_each(|batch| self.include(&batch?))
    }

    fn include(&mut self, batch: &RecordBatch) -> Result<(), BoxError> {
        if self.root.is_some() {
            self.collections.include(batch, self.keep.len());
        }
        Ok(self.columns.include(batch)?)
    }

    /// Includes the kept columns of rows that are not written.
    fn include_kept_of(&mut self, rows: impl Iterator<Item = Kept>) -> Result<(), BoxError> {
        let mut pending = PendingRows::new(&self.keep);
        rows.for_each(|kept| pending.push(kept, Datum::Null));
        (pending.to_batch()?).map_or(Ok(()), |batch| self.include(&batch))
    }

    fn spool_pending(&mut self) -> Result<(), BoxError> {
        self.spool(|own| own.pending.to_batch())?;
        self.pending.clear();
        Ok(())
    }

    fn spool(
        &mut self,
        make: impl FnOnce(&Self) -> Result<Option<RecordBatch>, Problem>,
    ) -> Result<(), BoxError> {
        let cores = self.cores.clone();
        let core = cores.take();
        let Some(batch) = make(self)? else {
            return Ok(());
        };
        self.include(&batch)?;
        let mut stream = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        stream.write(&batch)?;
        drop(core);
        Ok(self.file.append(&stream.into_inner()?)?)
    }

    /// Makes the output from the spool.
    fn write_file(&self, path: &Path, state: &State) -> Result<(), BoxError> {
        let mut metadata = vec![(METADATA_KEY, state.job.provenance(state.bad_files.len()))];
        if self.root.is_some() {
            let columns = self.columns.schema();
            let mut all = self.collections.of(columns.fields(), self.keep.len());
            all.extend(self.chooser.iter().flat_map(|own| own.collections()));
            metadata.push((COLLECTIONS_KEY, serde_json::to_string(&all)?));
        }
        let schema = Arc::new(
            self.columns
                .schema()
                .with_metadata(Metadata::from_iter(metadata)),
        );
        let common = Arc::clone(&schema);
        let spooled = batches(BufReader::new(File::open(&self.file.path)?)).map(move |batch| {
            Columns::conform(&batch?, &common)
                .map_err(|problem| ArrowError::CastError(problem.to_string()))
        });
        let results = RecordBatchIterator::new(spooled, schema);
        match &self.root {
            Some(root) => root.write(path, Box::new(results), self.keep.len())?,
            None => parquet::write(path, results, embedded::entry(state)?)?,
        }
        Ok(())
    }
}

/// Each row's product in a spool whose first `kept` columns are the input's.
pub(super) fn products(
    spool: impl BufRead,
    kept: usize,
) -> impl Iterator<Item = Result<Value, BoxError>> {
    let of_batch = move |batch: Result<_, ArrowError>| Ok(tabulate::products(&batch?, kept)?);
    let as_json = |product| Ok(serde_json::to_value(product)?);
    batches(spool).flat_map(move |batch| match of_batch(batch) {
        Ok(products) => products.into_iter().map(as_json).collect(),
        Err(error) => vec![Err(error)],
    })
}

/// The batches of a spool, each of whose streams has one.
fn batches(mut file: impl BufRead) -> impl Iterator<Item = Result<RecordBatch, ArrowError>> {
    let mut next = move || {
        if file.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let batches = StreamReader::try_new(&mut file, None)?.collect::<Result<Vec<_>, _>>()?;
        Ok(batches.into_iter().next())
    };
    std::iter::from_fn(move || next().transpose())
}

impl Sink for Spool {
    fn write(&mut self, rows: Vec<Row>) -> Result<(), Stop> {
        self.draft.require_open()?;
        if self.pending.is_full() {
            self.spool_pending()
                .map_err(cannot_write(&self.draft.out))?;
        }
        for mut row in rows {
            if let (Datum::Record(members), true) = (&mut row.product, row.is_blank)
                && self.root.is_some()
            {
                members.push((IS_BLANK.into(), Datum::Bool(true)));
            }
            self.pending.push(row.kept, row.product);
        }
        Ok(())
    }

    #[cfg(feature = "host")]
    fn write_block(&mut self, block: tabulate::Block) -> Result<(), Stop> {
        self.draft.require_open()?;
        let spooled = (self.spool_pending())
            .and_then(|()| self.spool(|own| block.to_batch(&own.keep).map(Some)));
        Ok(spooled.map_err(cannot_write(&self.draft.out))?)
    }

    fn commit(&mut self) -> Result<Fingerprint, FileError> {
        self.spool_pending()
            .map_err(cannot_write(&self.draft.out))?;
        self.file.commit()
    }

    fn lacks_types(&mut self) -> bool {
        // The commit that follows would meet an error again, and report it.
        !self.draft.is_published && self.spool_pending().is_ok() && self.columns.has_unknown_types()
    }

    fn lacks_as_a_part(&self) -> Option<Lack> {
        (!self.draft.is_published && !self.knows_kept).then_some(Lack::Kept)
    }

    fn learn_rows(&mut self, rows: Vec<Row>) {
        let (kept, products): (Vec<_>, _) =
            rows.into_iter().map(|row| (row.kept, row.product)).unzip();
        // Rows that do not fit these columns are for their own part to report.
        _ = self.include_kept_of(kept.into_iter());
        self.columns.learn(products);
    }

    fn learn_types(&mut self, products: Vec<Datum>) {
        self.columns.learn(products);
        if self.columns.has_unknown_types() {
            let name = self.draft.out.display();
            tracing::warn!(
                "no result shows all the product's types, so the columns of {name} may differ from those of other parts"
            );
        }
    }

    fn complete(&mut self, state: Option<&mut State>) -> Result<(), FileError> {
        (self.draft).publish(state, |path, state| self.write_file(path, state))
    }
}
