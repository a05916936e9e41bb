//! A job from its command line to its exit status.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;

use crate::event::Field;
use crate::flags::Flags;
use crate::pipeline::Pipeline;
use crate::read::{self, Input, Location, Sequence, Wanted};
use crate::report::Console;
use crate::root::python_command;
use crate::signals::Signals;
use crate::watch::WatchFlags;
use crate::workers::{self, Answer, Start, Workers, block_on};
use crate::write::{Destination, Identity, Output, Stop, Surroundings, Writer};
use crate::{Job, Setup, rerun, sample, url};
use sonic_client::StandIns;
use sonic_client::settings_file::OnError;
use sonic_client::with_sources;
use sonic_client::{BoxError, Cores, Producer, Result, SettingsFile};

pub(crate) fn main<Parameters, Event, Line, Process>(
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
    command_line(job, |job, flags, console| {
        execute(job, flags, console, prepare, start_worker)
    })
    .into()
}

/// Parses the flags, and gives the exit status of what `run` does with them.
///
/// An error may quote an argument, so this is where any token in one is taken out.
pub(crate) fn command_line(job: Job, run: impl FnOnce(Job, &Flags, &Console) -> Stop) -> u8 {
    let scrub = |message: String, path: &Path| url::scrub(&message, path);
    match Flags::of(&job) {
        Ok(flags) => {
            let console = Console::new(flags.quiet);
            console.end(&match run(job, &flags, &console) {
                Stop::Failed(message) => Stop::Failed(flags.places().fold(message, scrub)),
                stop => stop,
            })
        }
        Err(error) if error.use_stderr() => {
            let args = job.arguments();
            let words = args.iter().filter_map(|arg| arg.to_str());
            let values = words.map(|word| match word.split_once('=') {
                Some((flag, value)) if flag.starts_with("--") => Path::new(value),
                _ => Path::new(word),
            });
            Console::new(true).say(values.fold(error.to_string(), scrub).trim_end());
            2
        }
        Err(help) => {
            _ = help.print();
            0
        }
    }
}

pub(crate) fn execute<Parameters, Event, Line, Process>(
    job: Job,
    flags: &Flags,
    console: &Console,
    prepare: impl AsyncFnOnce(&Setup, Parameters) -> Result<Process>,
    start_worker: Option<Start<Process, Event>>,
) -> Stop
where
    Parameters: DeserializeOwned,
    Event: DeserializeOwned + Send + 'static,
    Line: Serialize,
    Process: AsyncFn(&Event) -> Result<Option<Line>>,
{
    let ended = Plan::new(&job, flags, Field::of::<Event>(), console).and_then(|plan| {
        let runtime = workers::runtime(&plan.cores)?;
        let ended = plan.run(job, &runtime, prepare, start_worker);
        // A thread may be waiting on a pipe that never closes.
        runtime.shutdown_background();
        ended
    });
    ended.unwrap_or_else(|error| Stop::Failed(with_sources(&*error)))
}

/// Connects one producer, and gives the function that a job calls for each event.
pub(crate) async fn connect<P: Producer>(
    setup: &Setup,
    producer: P,
) -> Result<impl AsyncFn(&P::Event) -> Result<Option<P::Product>> + Send + Sync + use<P>> {
    let connected = setup.connect(producer).await?;
    Ok(async move |event: &P::Event| {
        let product = connected.process(event).await?;
        Ok(Some(product).filter(|product| connected.producer().keep(product)))
    })
}

/// What can be settled before any server is contacted.
struct Plan {
    settings: SettingsFile,
    wanted: Arc<Wanted>,
    inputs: Arc<[Input]>,
    destination: Destination,
    console: Console,
    cores: Cores,
    sample: Option<&'static [u8]>,
    takes_signals: bool,
    watch: WatchFlags,
}

impl Plan {
    fn new(job: &Job, flags: &Flags, event: Field, console: &Console) -> Result<Self, BoxError> {
        let mut settings = flags.settings(job)?;
        let wanted = Wanted::new(
            event,
            &settings.job,
            job.root.clone().ok_or_else(|| python_command(&job.name)),
        )?;
        let locations = match flags.sample(job, &settings)? {
            Some(sample) => {
                if settings.job.stand_ins == StandIns::Refused {
                    settings.job.stand_ins = StandIns::ForSample;
                }
                vec![Location::Sample(sample)]
            }
            None => Location::all(
                &flags.events,
                flags.files_from.as_deref(),
                job.root.as_deref(),
            )?,
        };
        let others = flags
            .other_inputs(job, &settings)
            .filter_map(|path| Location::at(&path).ok());
        let read: Vec<_> = locations.iter().cloned().chain(others).collect();
        let destination = Destination::new(flags, &settings.job, &wanted, &read)?;
        settings.job.aligned |= destination.must_be_aligned();
        Ok(Self {
            inputs: Input::all(&locations, flags.shard, &wanted)?,
            cores: settings.job.threads.map_or_else(Cores::all, Cores::at_most),
            console: console.clone(),
            sample: job.sample,
            takes_signals: !flags.is_task,
            watch: flags.watch.clone(),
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
        let setup = Setup::new(job, &self.settings, &self.cores)?.watching(&self.watch)?;
        let mut signals = if self.takes_signals {
            Signals::listen()?
        } else {
            Signals::default()
        };
        let starting = async {
            let process = prepare(&setup, parameters).await?;
            setup.refuse_unused_settings().await?;
            let answer = async |event| workers::answer(&process, event).await;
            let opened = self.open(&setup, answer).await?;
            Ok::<_, BoxError>((process, opened))
        };
        let (process, (events, output)) = match block_on(runtime, signals.unless(starting)) {
            Ok(started) => started?,
            Err(stop) => return Ok(stop),
        };
        let Some(output) = output else {
            return Ok(Stop::Finished);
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
            window: &setup.window(),
        };
        self.console
            .start(Input::total_bytes(&self.inputs), events.mark().position);
        let chunks = read::decode_ahead(events, pipeline.skip_bad_events, &self.cores)?;
        let writer = Writer::start(output, self.console.clone(), pipeline.window.widest)?;
        let stop = tokio::select! {
            stop = pipeline.run(chunks, &process, &writer) => stop,
            stop = signals.next() => stop,
            () = writer.failed() => Stop::Finished,
        };

        let (client, elapsed) = (setup.client.clone(), started.elapsed());
        let ending = async {
            let stop = match stop {
                Stop::Finished => (setup.confirm_weights().await)
                    .map_or_else(|error| Stop::Failed(error.to_string()), |()| stop),
                stop => stop,
            };
            let models = setup.models().into_iter().map(|(model, _)| model);
            let (stats, sample) = (
                client.stats(),
                sample::products(self.sample, &process, &self.cores),
            );
            // Before the sample runs, whose events are not the user's.
            let findings = (setup.watch.as_ref()).map(|watch| watch.findings(&stats, &self.inputs));
            let outcome = writer.finish(stop, models.collect(), sample).await;
            client.close().await;
            let batch_size = setup.advised_batch_size(&stats);
            self.console
                .summarise(&outcome, &stats, elapsed, batch_size);
            let Some((watch, findings)) = setup.watch.as_ref().zip(findings) else {
                return outcome.stop;
            };
            watch.close().await;
            self.console.say(findings.report.trim_end());
            findings.overrule(outcome.stop)
        };
        Ok(signals.unless(ending).await.unwrap_or_else(|stop| stop))
    }

    /// Opens the output, and passes over the events that an earlier run has done.
    async fn open<Event: DeserializeOwned + Send + 'static>(
        &self,
        setup: &Setup,
        process: impl AsyncFn(Event) -> Answer,
    ) -> Result<(Sequence, Option<Output>), BoxError> {
        let (inputs, destination) = (Arc::clone(&self.inputs), self.destination.clone());
        let (models, settings) = (setup.models(), self.settings.clone());
        let mut events = Sequence::new(Arc::clone(&inputs), Arc::clone(&self.wanted));
        let around = Surroundings {
            wanted: Arc::clone(&self.wanted),
            #[cfg(feature = "parquet")]
            inputs: Arc::clone(&inputs),
            console: self.console.clone(),
            cores: self.cores.clone(),
        };
        rerun::beside(process, self.cores.clone(), move |rerun| {
            let identity = || Identity::new(&inputs, models, &settings);
            let output = destination.open(identity, &mut events, rerun, &around)?;
            Ok((events, output))
        })
        .await?
    }
}
