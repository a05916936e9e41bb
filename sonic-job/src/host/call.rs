//! Calls a producer on a host's arrays, and collects the results in memory.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use arrow_array::{RecordBatch, RecordBatchIterator};

use super::{ArrowStream, Hosted, SharedStage, readers};
use crate::event::Problem;
use crate::flags::Flags;
use crate::outcome::{Recipient, Reject, Results, Stop};
use crate::pipeline::Pipeline;
use crate::product::Datum;
use crate::read::{self, Events, RootAccess, Wanted};
use crate::settings::JobSettings;
use crate::tabulate::{Columns, PendingRows};
use crate::window::Window;
use crate::workers::{self, Workers};
use crate::{Setup, sample};
use sonic_client::settings::Layer;
use sonic_client::with_sources;
use sonic_client::{BoxError, Client, Cores, Error};

/// How often a call that is waiting lets the host look at its signals.
const TICK: Duration = Duration::from_millis(50);

/// Called now and then during a call, which ends if it gives `false`.
pub type Tick<'a> = &'a mut dyn FnMut() -> bool;

/// Why a call gave no results.
#[derive(Debug)]
pub enum Failure {
    /// A setting is wrong, or does not fit the columns or the model.
    Settings(String),
    /// The event at this index, from 0, is at fault.
    Event(u64, String),
    /// The [`Tick`] said to stop.
    Interrupted,
    /// Anything else, such as servers that stay down.
    Other(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Settings { 0: text, .. } => Self::Settings(text),
            other => Self::Other(with_sources(&other)),
        }
    }
}

fn other(error: impl Into<BoxError>) -> Failure {
    Failure::Other(error.into().to_string())
}

/// A producer with settings that have been checked.
#[derive(Clone)]
pub struct Prepared {
    hosted: Hosted,
    pub(super) settings: JobSettings,
    wanted: Arc<Wanted>,
}

impl Hosted {
    /// Lays a settings file, and then assignments such as `timeout=30`, over the job's defaults.
    ///
    /// # Errors
    ///
    /// If a key or a value is wrong.
    pub fn prepare(
        &self,
        config: Option<PathBuf>,
        assignments: &[String],
    ) -> Result<Prepared, Failure> {
        let job = self.job(Vec::new());
        let mut flags = Flags::of(&job).map_err(other)?;
        flags.config = config;
        let mut settings = flags.settings(&job)?;
        for assignment in assignments {
            let argument = Layer::assignment("the argument", Path::new(""), assignment)?;
            settings = settings.with(&argument)?;
        }
        let wanted = Wanted::new((self.event)(), &settings, RootAccess::Unneeded)
            .map_err(|error| Failure::Settings(error.to_string()))?;
        let prepared = Prepared {
            hosted: self.clone(),
            settings,
            wanted,
        };
        (self.check_parameters)(&prepared.settings.file)?;
        Ok(prepared)
    }
}

impl Prepared {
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

    /// Those of `names` that a call could need.
    #[must_use]
    pub fn candidates(&self, names: &[String]) -> Vec<String> {
        self.wanted.candidates(names)
    }

    /// Makes a client, and finds a server.
    ///
    /// # Errors
    ///
    /// As for [`Client::connect`].
    pub fn connect(&self, tick: Tick<'_>) -> Result<Session, Failure> {
        Session::connect(self, tick)
    }
}

/// A connected producer, which any number of threads may call at once.
pub struct Session {
    prepared: Prepared,
    client: Client,
    stage: SharedStage,
    window: Window,
    cores: Cores,
    /// The products of the sample, once they have been needed.
    sample: OnceLock<Vec<Datum>>,
}

/// What a call gives.
pub struct Called {
    /// A row for each event that has a result.
    pub results: ArrowStream,
    /// For each event, 1 if it has one and else 0.
    pub has_result: Vec<u8>,
    /// The index of each event that was skipped, and the reason.
    pub skipped: Vec<(u64, String)>,
}

impl Session {
    fn connect(prepared: &Prepared, tick: Tick<'_>) -> Result<Self, Failure> {
        let Prepared {
            hosted, settings, ..
        } = prepared;
        let cores = settings.threads.map_or_else(Cores::all, Cores::at_most);
        // Made outside a runtime, the client has a thread of its own, and outlives each call.
        let setup = Setup::new(hosted.job(Vec::new()), settings, &cores)?;
        let stage = ticking(&cores, tick, (hosted.connect)(&setup))??;
        ticking(&cores, tick, setup.refuse_unused_settings())??;
        Ok(Self {
            prepared: prepared.clone(),
            window: setup.window(),
            client: setup.client,
            stage,
            cores,
            sample: OnceLock::new(),
        })
    }

    /// Runs `events` to their end.
    fn run(&self, events: Events, tick: Tick<'_>) -> Result<Collected, Failure> {
        let (stage, cores, wanted) = (&*self.stage, &self.cores, &self.prepared.wanted);
        let (inputs, collected) = (events.inputs(), RefCell::new(Collected::new(wanted)));
        let pipeline = Pipeline {
            inputs: &inputs,
            keep: &wanted.keep,
            skip_bad_events: self.prepared.settings.skips_bad_events,
            aligned: true,
            window: &self.window,
        };
        let tasks = read::tasks_ahead(events, stage.divide(), false, cores).map_err(other)?;
        let stop = thread::scope(|scope| {
            let workers = Workers::new(scope, stage, Some(stage), cores);
            ticking(cores, tick, pipeline.run(tasks, &workers, &collected))
        })?;
        match (stop.error(), stop) {
            (_, Stop::BadEvent { line, reason, .. }) => Err(Failure::Event(line - 1, reason)),
            (Some(reason), _) => Err(Failure::Other(reason)),
            (None, _) => collected.into_inner().finish().map_err(other),
        }
    }

    /// Runs the producer on each row of `events`, which has the [candidates](Prepared::candidates)
    /// among the columns that `names` lists. With `None`, it gives only the results' types.
    ///
    /// # Errors
    ///
    /// If a column is missing, an event is bad and may not be skipped, or the servers fail.
    pub fn call(
        &self,
        events: Option<(&[String], ArrowStream)>,
        tick: Tick<'_>,
    ) -> Result<Called, Failure> {
        let wanted = &self.prepared.wanted;
        let collected = match events {
            Some((names, stream)) => {
                let reader = readers::batches("array", names, stream, wanted)
                    .map_err(|error| Failure::Settings(error.to_string()))?;
                self.run(Events::of_array(Box::new(reader), Arc::clone(wanted)), tick)?
            }
            None => Collected::new(wanted),
        };
        let Collected {
            batches,
            has_result,
            skipped,
            ..
        } = collected;
        let mut columns = Columns::new(&wanted.keep);
        batches
            .iter()
            .try_for_each(|batch| columns.include(batch))
            .map_err(other)?;
        if columns.has_unknown_types() {
            columns.learn(self.sample(tick)?);
        }
        let schema = Arc::new(columns.schema());
        let batches = batches.iter().map(|batch| Columns::conform(batch, &schema));
        let batches: Vec<_> = batches.collect::<Result<_, _>>().map_err(other)?;
        let results = ArrowStream::new(Box::new(RecordBatchIterator::new(
            batches.into_iter().map(Ok),
            schema,
        )));
        Ok(Called {
            results,
            has_result,
            skipped,
        })
    }

    fn sample(&self, tick: Tick<'_>) -> Result<Vec<Datum>, Failure> {
        if let Some(products) = self.sample.get() {
            return Ok(products.clone());
        }
        let sample = (self.prepared.hosted.job)().sample;
        let products = sample::products(sample, &*self.stage, &self.cores);
        let products = ticking(&self.cores, tick, products)?;
        if !products.is_empty() {
            _ = self.sample.set(products.clone());
        }
        Ok(products)
    }

    /// Frees what the servers hold for this client.
    pub fn close(&self) {
        self.client.clone().close_blocking();
    }
}

/// Runs `task` on this thread, unless `tick` says to stop.
fn ticking<T>(cores: &Cores, tick: Tick<'_>, task: impl Future<Output = T>) -> Result<T, Failure> {
    let runtime = workers::runtime(cores).map_err(other)?;
    workers::block_on(&runtime, async {
        let interrupted = async {
            loop {
                tokio::time::sleep(TICK).await;
                if !tick() {
                    return;
                }
            }
        };
        tokio::select! {
            result = task => Ok(result),
            () = interrupted => Err(Failure::Interrupted),
        }
    })
}

struct Collected {
    pending: PendingRows,
    batches: Vec<RecordBatch>,
    has_result: Vec<u8>,
    skipped: Vec<(u64, String)>,
    /// Why some rows could not become columns.
    problem: Option<Problem>,
}

impl Collected {
    fn new(wanted: &Wanted) -> Self {
        Self {
            pending: PendingRows::new(&wanted.keep),
            batches: Vec::new(),
            has_result: Vec::new(),
            skipped: Vec::new(),
            problem: None,
        }
    }

    fn make_batch(&mut self) {
        match self.pending.to_batch() {
            Ok(batch) => self.batches.extend(batch),
            Err(problem) => self.problem = Some(problem),
        }
        self.pending.clear();
    }

    fn finish(mut self) -> Result<Self, Problem> {
        self.make_batch();
        self.problem.take().map_or(Ok(self), Err)
    }
}

impl Recipient for RefCell<Collected> {
    async fn reserve(&self) {}

    fn send(&self, results: Results) {
        let mut collected = self.borrow_mut();
        for row in results.rows {
            collected.has_result.push((!row.product.is_null()).into());
            if !row.product.is_null() {
                collected.pending.push(row.kept, row.product);
            }
        }
        let rejects =
            serde_json::Deserializer::from_slice(&results.rejects).into_iter::<Reject<'_>>();
        let skipped = rejects
            .flatten()
            .map(|reject| (reject.line - 1, reject.reason.into_owned()));
        collected.skipped.extend(skipped);
        if collected.pending.is_full() {
            collected.make_batch();
        }
    }
}
