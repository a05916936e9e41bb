//! Calls a producer on a host's arrays, and collects the results in memory.

use std::cell::RefCell;
use std::collections::BTreeMap;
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
use super::rehearsal::{Outline, Rehearsal};
use super::{HostError, Hosted};
use crate::columnar::SHAPED;
use crate::compare::CompareFlags;
use crate::event::Problem;
use crate::flags::Flags;
use crate::outcome::{Recipient, Results, Stop};
use crate::pipeline::Pipeline;
use crate::product::Datum;
use crate::read::arrow::{BatchReader, Batches, host_columns};
use crate::read::{self, EventReader, Events, RootAccess, Wanted};
use crate::settings::JobSettings;
use crate::tabulate::{Columns, PendingRows};
use crate::window::Window;
use crate::workers::{self, Workers};
use crate::{Setup, keep, sample};

/// How often a call that is waiting lets the host look at its signals.
const TICK: Duration = Duration::from_millis(50);

/// A function that is called now and then during a call, which ends if it gives `false`.
pub type Tick<'a> = &'a mut dyn FnMut() -> bool;

/// A producer with settings that have been checked.
#[derive(Clone)]
pub struct Prepared {
    hosted: Hosted,
    program: Arc<dyn Program>,
    settings: JobSettings,
    /// Any patterns to keep are as they were written.
    wanted: Arc<Wanted>,
    rehearsal: Arc<OnceLock<Rehearsal>>,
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
            rehearsal: Arc::default(),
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

    /// For each column of records of which only some members can be needed, those members.
    #[must_use]
    pub fn members(&self) -> BTreeMap<String, Vec<String>> {
        let (mut all, mut whole) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for field in self.wanted.event.members() {
            match field.possible_columns("") {
                members if members.is_empty() => whole.push(field.column("")),
                members => all.entry(field.column("")).or_default().extend(members),
            }
        }
        let is_kept = |name: &String| {
            (self.wanted.keep.iter()).any(|own| own.column == *name || own.matches(name))
        };
        all.retain(|name, _| !whole.contains(name) && !is_kept(name));
        all
    }

    /// What is wanted of an array with these columns.
    fn wanted(&self, names: &[String]) -> Result<Arc<Wanted>> {
        if !self.settings.keep.iter().any(|own| keep::is_pattern(own)) {
            return Ok(Arc::clone(&self.wanted));
        }
        let mut settings = self.settings.clone();
        settings.keep = keep::expand(&settings.keep, names).map_err(HostError::settings)?;
        Wanted::new(self.program.event(), &settings, RootAccess::Unneeded)
            .map_err(HostError::settings)
    }

    /// Checks the columns of an array, and begins those of its results.
    fn open(
        &self,
        names: &[String],
        events: BatchReader,
        types: Option<&Schema>,
    ) -> Result<(Outline, Batches, Columns)> {
        let given = events.schema();
        let outline = Outline {
            columns: host_columns(names, types.unwrap_or(&given).fields()),
            wanted: self.wanted(names)?,
            given,
        };
        let batches = Batches::of_host("array", &outline.columns, &outline.wanted, |_| Ok(events));
        let batches = batches.map_err(HostError::settings)?;
        let mut columns = Columns::new(&outline.wanted.keep);
        (columns.include_kept(batches.kept_types())).map_err(HostError::settings)?;
        Ok((outline, batches, columns))
    }

    /// Fills in the types that `columns` lacks, with no server.
    fn rehearse(
        &self,
        columns: &mut Columns,
        array: Option<&Outline>,
        tick: Tick<'_>,
    ) -> Result<()> {
        let rehearsal = if let Some(made) = self.rehearsal.get() {
            made
        } else {
            let stage = self.program.rehearsal(&self.settings.file)?;
            let sample = self.hosted.job(Vec::new()).sample;
            self.rehearsal.get_or_init(|| Rehearsal::new(stage, sample))
        };
        let cores = self.settings.cores();
        ticking(&cores, tick, rehearsal.teach(columns, array, &cores))
    }

    /// A stream of no rows with the types that [`Runner::call`] would give for these arguments, if
    /// those can be told with no server.
    ///
    /// # Errors
    ///
    /// If a column is missing or does not fit.
    pub fn result_types(
        &self,
        names: &[String],
        events: BatchReader,
        types: Option<&Schema>,
        tick: Tick<'_>,
    ) -> Result<Option<BatchReader>> {
        let (outline, _, mut columns) = self.open(names, events, types)?;
        self.rehearse(&mut columns, Some(&outline), tick)?;
        let is_known = !columns.has_unknown_types() && !self.chooses_outputs();
        let no_rows = RecordBatchIterator::new([], columns.schema().into());
        Ok(is_known.then(|| Box::new(no_rows) as BatchReader))
    }

    /// Whether the settings leave outputs out, which only a connected model resolves.
    fn chooses_outputs(&self) -> bool {
        let keys =
            (self.settings.client()).tensor_keys([self.program.signature().name].into_iter());
        keys.keys().any(|key| key.ends_with("outputs"))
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
        let types = SHAPED.fields(types.fields()).map_err(HostError::settings)?;
        let chosen = chooser.choose(&host_columns(names, &types));
        let (mut paths, _) = chosen.map_err(HostError::settings)?;
        paths.extend(
            self.wanted(names)?
                .keep
                .iter()
                .map(|keep| whole(&keep.column)),
        );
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
            prepared: self.clone(),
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
