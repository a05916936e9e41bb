//! Results as Parquet or ROOT.
//!
//! Such a file has its index at its end, so it cannot be continued, and its types are not known
//! until every product has been seen. So rows go to a spool of Arrow streams, each with the types
//! that its own rows show, and the file is made from the spool when the job has finished.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::ArrowError;
use serde_json::Value;

use super::Stop;
use super::Surroundings;
use super::files::{Files, Format};
use super::sink::{Row, Sink};
use super::state::Prefix;
use super::target::Target;
use crate::product::Datum;
use crate::read::{Root, RootAccess, Wanted};
use crate::tabulate::{self, Columns, PendingRows};
use sonic_client::{BoxError, Cores};

/// The key under which the file's metadata says what made it.
const METADATA_KEY: &str = "sonic";

pub(super) struct Spool {
    out: PathBuf,
    draft: PathBuf,
    file: Target,
    /// Those of all rows in the spool.
    columns: Columns,
    pending: PendingRows,
    kept: usize,
    /// What writes the file, if it is ROOT.
    root: Option<Arc<dyn Root>>,
    is_published: bool,
    cores: Cores,
}

impl Spool {
    pub(super) fn new(
        files: &Files,
        spool: Target,
        is_published: bool,
        around: &Surroundings,
    ) -> Result<Self, String> {
        let Wanted { keep, root, .. } = &*around.wanted;
        let mut columns = Columns::new(keep);
        let root = match root {
            RootAccess::Host(root) if files.format == Format::Root => Some(Arc::clone(root)),
            _ => None,
        };
        for input in around
            .inputs
            .iter()
            .filter(|input| !input.kept_types.is_empty())
        {
            let name = input.location.name();
            let mut check = || -> Result<(), BoxError> {
                let before = columns.schema();
                columns.include_kept(&input.kept_types)?;
                match &root {
                    Some(_) if columns.schema() == before => {}
                    Some(root) => root.check(columns.schema())?,
                    None => super::parquet::check(&columns.schema())?,
                }
                Ok(())
            };
            check().map_err(|error| format!("{name}: cannot keep its columns: {error}"))?;
        }
        let mut read = || -> Result<(), BoxError> {
            read_spool(&spool.path)?.try_for_each(|batch| Ok(columns.include(&batch?)?))
        };
        read().map_err(|error| format!("cannot read {}: {error}", spool.path.display()))?;
        Ok(Self {
            out: files.real_out(),
            draft: files.draft(),
            file: spool,
            columns,
            pending: PendingRows::new(keep),
            is_published,
            kept: keep.len(),
            root,
            cores: around.cores.clone(),
        })
    }

    fn spool_pending(&mut self) -> Result<(), BoxError> {
        let core = self.cores.take();
        let Some(batch) = self.pending.to_batch()? else {
            return Ok(());
        };
        self.columns.include(&batch)?;
        let mut stream = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        stream.write(&batch)?;
        drop(core);
        self.file.append(&stream.into_inner()?)?;
        self.pending.clear();
        Ok(())
    }

    fn write_draft(&self, provenance: &str) -> Result<Prefix, BoxError> {
        let schema = Arc::new(
            self.columns
                .schema()
                .with_metadata([(METADATA_KEY, provenance)]),
        );
        let common = Arc::clone(&schema);
        let conform = move |batch: Result<RecordBatch, ArrowError>| {
            Columns::conform(&batch?, &common)
                .map_err(|problem| ArrowError::CastError(problem.to_string()))
        };
        let results = RecordBatchIterator::new(read_spool(&self.file.path)?.map(conform), schema);
        match &self.root {
            Some(root) => root.write(&self.draft, Box::new(results), self.kept)?,
            None => super::parquet::write(&self.draft, results)?,
        }
        File::options()
            .append(true)
            .open(&self.draft)?
            .sync_data()?;
        Ok(Prefix::of_file(&self.draft)?)
    }

    fn failure(&self, error: &BoxError) -> String {
        format!("cannot write {}: {error}", self.out.display())
    }
}

fn read_spool(
    path: &Path,
) -> std::io::Result<impl Iterator<Item = Result<RecordBatch, ArrowError>> + use<>> {
    Ok(batches(BufReader::new(File::open(path)?)))
}

/// Each row's product in a spool whose first `kept` columns are the input's.
pub(super) fn products(
    spool: impl BufRead,
    kept: usize,
) -> impl Iterator<Item = Result<Value, BoxError>> {
    let of_batch = move |batch: Result<_, ArrowError>| Ok(tabulate::products(&batch?, kept)?);
    batches(spool)
        .map(of_batch)
        .flat_map(|products| match products {
            Ok(products) => products
                .iter()
                .map(|product| Ok(serde_json::to_value(product)?))
                .collect(),
            Err(error) => vec![Err(error)],
        })
}

/// Each stream has one batch.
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
        if self.is_published {
            let why = "it is complete, and the input now has more events";
            return Err(Stop::Failed(super::state::State::refusal(&self.out, why)));
        }
        if self.pending.is_full() {
            self.spool_pending()
                .map_err(|error| Stop::Failed(self.failure(&error)))?;
        }
        for Row { kept, product } in rows {
            self.pending.push(kept, product);
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<Prefix, String> {
        self.spool_pending().map_err(|error| self.failure(&error))?;
        self.file.commit()
    }

    fn lacks_types(&mut self) -> bool {
        // The commit that follows would meet an error again, and report it.
        !self.is_published && self.spool_pending().is_ok() && self.columns.has_unknown_types()
    }

    fn learn_types(&mut self, products: Vec<Datum>) {
        self.columns.learn(products);
        if self.columns.has_unknown_types() {
            let name = self.out.display();
            tracing::warn!(
                "no result shows all the product's types, so the columns of {name} may differ from those of other parts"
            );
        }
    }

    fn publish(
        &mut self,
        provenance: &str,
        record: &mut dyn FnMut(Prefix) -> Result<(), String>,
    ) -> Result<(), String> {
        if !self.is_published {
            let mut publish = || {
                record(self.write_draft(provenance)?)?;
                Ok(fs::rename(&self.draft, &self.out)?)
            };
            publish().map_err(|error| {
                _ = fs::remove_file(&self.draft);
                self.failure(&error)
            })?;
        }
        // It has served its purpose, and a later run would remove it.
        _ = fs::remove_file(&self.file.path);
        Ok(())
    }
}
