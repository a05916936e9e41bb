//! Calls a producer on a host's arrays, and collects the results in memory.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};
use std::thread;

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::Schema;
use sonic_client::{Client, Cores};

use super::error::Result;
use super::program::SharedStage;
use super::rehearsal::Outline;
use super::tick::{Tick, ticking};
use super::{HostError, Prepared};
use crate::compare::CompareFlags;
use crate::event::Problem;
use crate::keep::Keep;
use crate::outcome::{Recipient, Results, Stop};
use crate::pipeline::Pipeline;
use crate::product::Datum;
use crate::read::arrow::BatchReader;
use crate::read::{self, Events};
use crate::tabulate::{Columns, PendingRows};
use crate::window::Window;
use crate::workers::Workers;
use crate::{Setup, sample};

impl Prepared {
    /// Makes a client, and finds a server.
    ///
    /// # Errors
    ///
    /// As for [`Client::connect`].
    pub fn connect(&self, tick: Tick<'_>) -> Result<Runner> {
        let (program, settings) = (&self.program, &self.settings);
        let cores = settings.cores();
        let mut job = self.hosted.job(Vec::new());
        job.local_model = program.local_model();
        // Made outside a runtime, the client has a thread of its own, and outlives each call.
        let setup = Setup::new(&mut job, settings, &CompareFlags::default(), &cores)?;
        let stage = ticking(&cores, tick, program.connect(&setup, &settings.file))??;
        ticking(&cores, tick, setup.refuse_unused_settings())??;
        let skips_bad_events = settings.skips_bad_events;
        Ok(Runner {
            prepared: self.clone(),
            skips_bad_events,
            window: Window::new(&setup.client, &setup.signatures(), skips_bad_events, &cores),
            client: setup.client,
            stage,
            cores,
            sample: job.sample,
            sample_products: OnceLock::new(),
        })
    }
}

/// A connected producer, which any number of threads may call at once.
pub struct Runner {
    prepared: Prepared,
    skips_bad_events: bool,
    window: Window,
    client: Client,
    stage: SharedStage,
    cores: Cores,
    sample: Option<&'static [u8]>,
    sample_products: OnceLock<Vec<Datum>>,
}

/// What a call gives: a row for each event that has a result, then for each event 1 if it has one
/// and else 0, and then the index of each skipped event with the reason.
pub type Called<Rows = BatchReader> = (Rows, Vec<u8>, Vec<(u64, String)>);

impl Runner {
    /// Runs the producer on each row of `events`, which has the [candidates](Prepared::candidates)
    /// among the columns that `names` lists. With `None`, it gives only the results' types. If the
    /// candidates' `types` are given, `events` need have only the [reads](Prepared::reads).
    ///
    /// # Errors
    ///
    /// If a column is missing, an event is bad and may not be skipped, or the servers fail.
    pub fn call(
        &self,
        names: &[String],
        events: Option<BatchReader>,
        types: Option<&Schema>,
        tick: Tick<'_>,
    ) -> Result<Called> {
        let Some(events) = events else {
            let results = self.in_one_schema(Columns::new(&[]), &[], None, tick)?;
            return Ok((results, Vec::new(), Vec::new()));
        };
        let (outline, batches, columns) = self.prepared.open(names, events, types)?;
        let collected = RefCell::new(Collected {
            keep: outline.wanted.keep.clone(),
            pending: PendingRows::new(&outline.wanted.keep),
            batches: Vec::new(),
            has_result: Vec::new(),
            skipped: Vec::new(),
        });
        let events = Events::of_array(Box::new(batches), Arc::clone(&outline.wanted));
        self.run(events, &collected, tick)?;
        let mut collected = collected.into_inner();
        collected.make_batch();
        let batches: Result<Vec<_>, _> = collected.batches.into_iter().collect();
        let batches = batches.map_err(HostError::other)?;
        let results = self.in_one_schema(columns, &batches, Some(&outline), tick)?;
        Ok((results, collected.has_result, collected.skipped))
    }

    /// Runs `events` to their end.
    fn run(&self, events: Events, results: &impl Recipient, tick: Tick<'_>) -> Result<()> {
        let (stage, cores, keep) = (&*self.stage, &self.cores, events.keep().to_vec());
        let pipeline = Pipeline {
            inputs: &events.inputs(),
            keep: &keep,
            skips_bad_events: self.skips_bad_events,
            skips_bad_files: false,
            aligned: true,
            window: &self.window,
        };
        let tasks =
            read::tasks_ahead(events, stage.divide(), false, cores).map_err(HostError::other)?;
        let stop = thread::scope(|scope| {
            let workers = Workers::new(scope, stage, Some(stage), cores);
            ticking(cores, tick, pipeline.run(tasks, &workers, results))
        })?;
        match stop {
            Stop::BadEvent(_, event) => Err(HostError::Event(event.line - 1, event.reason)),
            Stop::Failed(error) => Err(HostError::other(error)),
            _ => Ok(()),
        }
    }

    /// Gives all batches the same columns. A rehearsal shows the types that they do not. If zeros
    /// hide some from it, as from a producer that cuts on a score, the sample goes to the model.
    fn in_one_schema(
        &self,
        mut columns: Columns,
        batches: &[RecordBatch],
        array: Option<&Outline>,
        tick: Tick<'_>,
    ) -> Result<BatchReader> {
        for batch in batches {
            columns.include(batch).map_err(HostError::other)?;
        }
        if columns.has_unknown_types() && !self.prepared.chooses_outputs() {
            self.prepared.rehearse(&mut columns, array, tick)?;
        }
        if columns.has_unknown_types() {
            columns.learn(self.sample_products(tick)?);
        }
        let schema = Arc::new(columns.schema());
        let batches = batches.iter().map(|batch| Columns::conform(batch, &schema));
        let batches: Result<Vec<_>, _> = batches.collect();
        let batches = batches.map_err(HostError::other)?.into_iter().map(Ok);
        Ok(Box::new(RecordBatchIterator::new(batches, schema)))
    }

    fn sample_products(&self, tick: Tick<'_>) -> Result<Vec<Datum>> {
        let known = || self.sample_products.get().cloned();
        if let Some(products) = self.stage.examples().or_else(known) {
            return Ok(products);
        }
        let products = sample::products(self.sample, &*self.stage, &self.cores);
        let products = ticking(&self.cores, tick, products)?;
        if !products.is_empty() {
            _ = self.sample_products.set(products.clone());
        }
        Ok(products)
    }

    /// Frees what the servers hold for this client.
    pub fn close(&self) {
        self.client.clone().close_blocking();
    }
}

struct Collected {
    keep: Vec<Keep>,
    pending: PendingRows,
    batches: Vec<Result<RecordBatch, Problem>>,
    has_result: Vec<u8>,
    skipped: Vec<(u64, String)>,
}

impl Collected {
    fn make_batch(&mut self) {
        self.batches.extend(self.pending.to_batch().transpose());
        self.pending.clear();
    }
}

impl Recipient for RefCell<Collected> {
    async fn reserve(&self, _: usize) {}

    fn send(&self, results: Results) {
        let mut collected = self.borrow_mut();
        if let Some(block) = results.block {
            collected.make_batch();
            collected.has_result.extend(block.rows.clone().map(|_| 1));
            let batch = block.to_batch(&collected.keep);
            collected.batches.push(batch);
        }
        for row in results.rows {
            collected.has_result.push((!row.product.is_null()).into());
            if !row.product.is_null() {
                collected.pending.push(row.kept, row.product);
            }
        }
        for reject in results.rejects {
            collected.skipped.push((reject.line - 1, reject.reason));
        }
        if collected.pending.is_full() {
            collected.make_batch();
        }
    }
}
