//! Calls a producer on a host's arrays, and collects the results in memory.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::Schema;
use sonic_client::settings::Layer;
use sonic_client::{Client, Cores};

use super::error::Result;
use super::program::{Program, SharedStage};
use super::{HostError, Hosted};
use crate::compare::CompareFlags;
use crate::event::Problem;
use crate::flags::Flags;
use crate::outcome::{Recipient, Results, Stop};
use crate::pipeline::Pipeline;
use crate::product::Datum;
use crate::read::arrow::{BatchReader, Batches, host_columns};
use crate::read::{self, Events, RootAccess, Wanted};
use crate::settings::JobSettings;
use crate::tabulate::{Columns, PendingRows};
use crate::window::Window;
use crate::workers::{self, Workers};
use crate::{Setup, sample};

/// How often a call that is waiting lets the host look at its signals.
const TICK: Duration = Duration::from_millis(50);

/// A function that is called now and then during a call, which ends if it gives `false`.
pub type Tick<'a> = &'a mut dyn FnMut() -> bool;

/// A producer with settings that have been checked.
pub struct Prepared {
    hosted: Hosted,
    program: Arc<dyn Program>,
    settings: JobSettings,
    wanted: Arc<Wanted>,
}

impl Prepared {
    /// Lays a settings file, and then assignments such as `timeout=30`, over the job's defaults.
    ///
    /// # Errors
    ///
    /// If a key or a value is wrong.
    pub fn new(hosted: Hosted, config: Option<PathBuf>, assignments: &[String]) -> Result<Self> {
        let mut job = hosted.job(Vec::new());
        let mut flags = Flags::of(&job).map_err(HostError::other)?;
        flags.config = config;
        let mut settings = flags.settings(&job)?;
        for assignment in assignments {
            let argument = Layer::assignment("the argument", Path::new(""), assignment)?;
            settings = settings.with(&argument)?;
        }
        let program = hosted.program_under(&mut job, &flags, &settings)?;
        let wanted = Wanted::new(program.event(), &settings, RootAccess::Unneeded)
            .map_err(HostError::settings)?;
        program.check(&settings.file)?;
        Ok(Self {
            hosted,
            program,
            settings,
            wanted,
        })
    }

    /// The columns that the events need, and those to keep.
    #[must_use]
    pub fn columns(&self) -> Vec<String> {
        let mut columns = self.wanted.event.columns("");
        for keep in &self.wanted.keep {
            if !columns.contains(&keep.column) {
                columns.push(keep.column.clone());
            }
        }
        columns
    }

    /// The columns among `names` that a call could need.
    #[must_use]
    pub fn candidates(&self, names: &[String]) -> Vec<String> {
        self.wanted.candidates(names)
    }

    /// All that a call reads of the columns `names`, if the candidates have these `types`: the way
    /// to each column, and on to a member if only that is needed.
    ///
    /// # Errors
    ///
    /// If the columns do not fit a recipe.
    pub fn reads(&self, names: &[String], types: &Schema) -> Result<Vec<Vec<String>>> {
        let whole = |name: &String| vec![name.clone()];
        let Some(chooser) = self.wanted.event.chooser() else {
            return Ok(self.candidates(names).iter().map(whole).collect());
        };
        let chosen = chooser.choose(&host_columns(names, types.fields()));
        let (mut paths, _) = chosen.map_err(HostError::settings)?;
        paths.extend(self.wanted.keep.iter().map(|keep| whole(&keep.column)));
        Ok(paths)
    }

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
            wanted: Arc::clone(&self.wanted),
            skips_bad_events,
            window: Window::new(&setup.client, &setup.signatures(), skips_bad_events),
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
    wanted: Arc<Wanted>,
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
        let collected = RefCell::new(Collected {
            pending: PendingRows::new(&self.wanted.keep),
            batches: Vec::new(),
            has_result: Vec::new(),
            skipped: Vec::new(),
        });
        if let Some(events) = events {
            let columns = host_columns(names, types.unwrap_or(&events.schema()).fields());
            let batches = Batches::of_host("array", &columns, &self.wanted, |_| Ok(events));
            let batches = Box::new(batches.map_err(HostError::settings)?);
            let events = Events::of_array(batches, Arc::clone(&self.wanted));
            self.run(events, &collected, tick)?;
        }
        let mut collected = collected.into_inner();
        collected.make_batch();
        let batches: Result<Vec<_>, _> = collected.batches.into_iter().collect();
        let results = self.in_one_schema(&batches.map_err(HostError::other)?, tick)?;
        Ok((results, collected.has_result, collected.skipped))
    }

    /// Runs `events` to their end.
    fn run(&self, events: Events, results: &impl Recipient, tick: Tick<'_>) -> Result<()> {
        let (stage, cores) = (&*self.stage, &self.cores);
        let pipeline = Pipeline {
            inputs: &events.inputs(),
            keep: &self.wanted.keep,
            skips_bad_events: self.skips_bad_events,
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

    /// Gives all batches the same columns. The sample shows the types that they do not.
    fn in_one_schema(&self, batches: &[RecordBatch], tick: Tick<'_>) -> Result<BatchReader> {
        let mut columns = Columns::new(&self.wanted.keep);
        for batch in batches {
            columns.include(batch).map_err(HostError::other)?;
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

/// Runs `task` on this thread, unless `tick` says to stop.
fn ticking<T>(cores: &Cores, tick: Tick<'_>, task: impl Future<Output = T>) -> Result<T> {
    let runtime = workers::runtime(cores).map_err(HostError::other)?;
    workers::block_on(&runtime, async {
        let mut task = pin!(task);
        loop {
            match tokio::time::timeout(TICK, &mut task).await {
                Ok(output) => return Ok(output),
                Err(_) if tick() => {}
                Err(_) => return Err(HostError::Interrupted),
            }
        }
    })
}

struct Collected {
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
