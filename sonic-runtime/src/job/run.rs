//! A job from its command line to its exit status.

use std::process::ExitCode;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;

use super::event::Field;
use super::flags::Flags;
use super::keep::Keep;
use super::pipeline::Pipeline;
use super::read::{self, Input, Location, Sequence, Wanted};
use super::report::Console;
use super::signals::Signals;
use super::workers::{self, Answer, Start, Workers, block_on};
use super::write::{Destination, Identity, Output, Stop, Surroundings, Writer};
use super::{Job, Setup};
use crate::client::with_sources;
use crate::settings_file::OnError;
use crate::{BoxError, Cores, Result, SettingsFile};

/// The most bytes of fixed-size tensors that the events in flight may hold.
const TENSOR_BUDGET: usize = 128 << 20;

pub(super) fn main<Parameters, Event, Line, Process>(
    job: Job,
    prepare: impl AsyncFnOnce(&Setup, Parameters) -> Result<Process>,
    start_worker: Option<Start<Process, Event>>,
) -> ExitCode
where
    Parameters: DeserializeOwned,
    Event: DeserializeOwned + Send + 'static,
    Line: Serialize,
    Process: AsyncFn(&Event) -> Result<Option<Line>>,
{
    let flags = match Flags::of(&job) {
        Ok(flags) => flags,
        Err(error) => {
            _ = error.print();
            return ExitCode::from(if error.use_stderr() { 2 } else { 0 });
        }
    };
    let console = Console::new(flags.quiet);
    let ended = Plan::new(&job, &flags, Field::of::<Event>(), &console).and_then(|plan| {
        let runtime = workers::runtime(&plan.cores)?;
        let ended = plan.run(job, &runtime, prepare, start_worker);
        // A thread may be waiting on a pipe that never closes.
        runtime.shutdown_background();
        ended
    });
    console.end(ended.unwrap_or_else(|error| Stop::Failed(with_sources(&*error))))
}

/// What can be settled before any server is contacted.
struct Plan {
    settings: SettingsFile,
    wanted: Arc<Wanted>,
    inputs: Arc<[Input]>,
    destination: Destination,
    console: Console,
    cores: Cores,
}

impl Plan {
    fn new(
        job: &Job,
        flags: &Flags,
        mut event: Field,
        console: &Console,
    ) -> Result<Self, BoxError> {
        let settings = flags.settings(job)?;
        for (field, column) in &settings.job.columns {
            (event.bind(field, column))
                .map_err(|why| format!("cannot bind the column `{column}`: {why}"))?;
        }
        let keep = Keep::all(&settings.job.keep)?;
        let wanted = Arc::new(Wanted { event, keep });

        let locations = Location::all(&flags.events, flags.files_from.as_deref(), job.sample)?;
        let others = flags
            .other_inputs(job)
            .filter_map(|path| Location::at(path).ok());
        let read: Vec<_> = locations.iter().cloned().chain(others).collect();
        let destination = Destination::new(flags, &settings.job, &read)?;
        match (locations.as_slice(), &flags.out) {
            ([Location::Sample(_)], Some(out)) => {
                let out = out.display();
                tracing::warn!(
                    "no events are named, so {out} gets the results of the made-up sample"
                );
            }
            ([Location::Sample(_)], None) => {
                tracing::info!("no events are named, so this is the sample (`-` names stdin)");
            }
            _ => {}
        }
        Ok(Self {
            inputs: Input::all(&locations, flags.shard, &wanted)?,
            cores: settings.job.threads.map_or_else(Cores::all, Cores::at_most),
            console: console.clone(),
            settings,
            wanted,
            destination,
        })
    }

    fn run<Parameters, Event, Line, Process>(
        &self,
        job: Job,
        runtime: &Runtime,
        prepare: impl AsyncFnOnce(&Setup, Parameters) -> Result<Process>,
        start_worker: Option<Start<Process, Event>>,
    ) -> Result<Stop, BoxError>
    where
        Parameters: DeserializeOwned,
        Event: DeserializeOwned + Send + 'static,
        Line: Serialize,
        Process: AsyncFn(&Event) -> Result<Option<Line>>,
    {
        let _context = runtime.enter();
        let parameters = self.settings.parameters()?;
        let setup = Setup::new(job, &self.settings, &self.cores)?;
        let mut signals = Signals::new()?;
        let starting = async {
            let process = prepare(&setup, parameters).await?;
            setup.warn_of_unused_tables();
            Ok::<_, BoxError>((process, self.open(&setup).await?))
        };
        let (process, (events, output)) = match block_on(runtime, signals.unless(starting)) {
            Ok(started) => started?,
            Err(stop) => return Ok(stop),
        };
        thread::scope(|scope| {
            let workers = Workers::new(scope, &process, start_worker, &self.cores);
            let process = async |event| workers.process(event).await;
            block_on(
                runtime,
                self.process_all(&setup, events, output, process, signals),
            )
        })
    }

    async fn process_all<Event: DeserializeOwned + Send + 'static>(
        &self,
        setup: &Setup,
        events: Sequence,
        output: Output,
        process: impl AsyncFn(Event) -> Answer,
        mut signals: Signals,
    ) -> Result<Stop, BoxError> {
        let started = Instant::now();
        let pipeline = Pipeline {
            inputs: &self.inputs,
            keep: &self.wanted.keep,
            skip_bad_events: self.settings.job.on_error == OnError::Skip,
            aligned: self.settings.job.aligned,
            window: (setup.client.events_in_flight())
                .min((TENSOR_BUDGET / setup.entry_bytes().max(1)).max(2)),
        };
        self.console
            .start(Input::total_bytes(&self.inputs), events.mark().position);
        let chunks = read::decode_ahead(events, pipeline.skip_bad_events, &self.cores)?;
        let writer = Writer::start(output, self.console.clone(), pipeline.window)?;
        let stop = tokio::select! {
            stop = pipeline.run(chunks, process, &writer) => stop,
            stop = signals.next() => stop,
            () = writer.failed() => Stop::Finished,
        };

        let (client, elapsed) = (setup.client.clone(), started.elapsed());
        let ending = async {
            let models = setup.models().into_iter().map(|(model, _)| model);
            let outcome = writer.finish(stop, models.collect()).await;
            let stats = client.stats();
            client.close().await;
            self.console.summarise(&outcome, &stats, elapsed);
            outcome.stop
        };
        Ok(signals.unless(ending).await.unwrap_or_else(|stop| stop))
    }

    /// Opens the output, and passes over the events that an earlier run has done.
    async fn open(&self, setup: &Setup) -> Result<(Sequence, Output), BoxError> {
        let (inputs, destination) = (Arc::clone(&self.inputs), self.destination.clone());
        let (models, settings) = (setup.models(), self.settings.clone());
        let mut events = Sequence::new(Arc::clone(&inputs), Arc::clone(&self.wanted));
        let around = Surroundings {
            keep: self.wanted.keep.clone(),
            console: self.console.clone(),
            cores: self.cores.clone(),
        };
        tokio::task::spawn_blocking(move || {
            let identity = || Identity::new(&inputs, models, &settings);
            let output = destination.open(identity, &mut events, &around)?;
            Ok((events, output))
        })
        .await?
    }
}
