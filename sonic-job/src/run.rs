//! A job from its command line to its exit status.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use futures_util::future::LocalBoxFuture;
use tokio::runtime::Runtime;

use crate::compare::CompareFlags;
use crate::event::Field;
use crate::flags::Flags;
use crate::outcome::Stop;
use crate::pipeline::Pipeline;
use crate::read::{self, Events, InputFile, Location, RootAccess, Wanted};
use crate::report::Console;
use crate::resume::JobIdentity;
use crate::settings::JobSettings;
use crate::signals::Signals;
use crate::stage::{AnyStage, Stage};
use crate::workers::{self, Workers, block_on};
use crate::write::{Journal, Outlet, Writer};
use crate::{Job, Setup, rerun, sample, url};
use sonic_client::StandIns;
use sonic_client::{BoxError, Cores, Result};

/// `fields` are those that the stage of `connect` reads, to check the inputs before any server is asked.
pub(crate) fn main<'a>(
    job: Job,
    fields: Field,
    connect: impl AsyncFnOnce(&Setup) -> Result<AnyStage<'a>>,
) -> ExitCode {
    command_line(job, |job, flags, console| {
        execute(job, flags, console, fields, connect)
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
            let stop = run(job, &flags, &console);
            console.end(&stop, |message| flags.paths().fold(message, scrub))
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

pub(crate) fn execute<'a>(
    job: Job,
    flags: &Flags,
    console: &Console,
    fields: Field,
    connect: impl AsyncFnOnce(&Setup) -> Result<AnyStage<'a>>,
) -> Stop {
    let ended = Run::new(&job, flags, fields, console).and_then(|run| {
        let runtime = workers::runtime(&run.cores)?;
        let ended = run
            .setup(job, &runtime)
            .and_then(|setup| run.to_the_end(&runtime, &setup, Box::pin(connect(&setup))));
        // A thread may be waiting on a pipe that never closes.
        runtime.shutdown_background();
        ended
    });
    ended.unwrap_or_else(Stop::from)
}

/// One run of a job, with all that can be settled before any server is contacted.
struct Run {
    settings: JobSettings,
    wanted: Arc<Wanted>,
    inputs: Arc<[InputFile]>,
    outlet: Outlet,
    console: Console,
    cores: Cores,
    sample: Option<&'static [u8]>,
    takes_signals: bool,
    compare: CompareFlags,
}

impl Run {
    fn new(job: &Job, flags: &Flags, event: Field, console: &Console) -> Result<Self, BoxError> {
        let mut settings = flags.settings(job)?;
        let wanted = Wanted::new(
            event,
            &settings,
            RootAccess::new(job.root.clone(), &job.name),
        )?;
        let locations = match flags.sample(job, &settings)? {
            Some(sample) => {
                if settings.stand_ins == StandIns::Refused {
                    settings.stand_ins = StandIns::UnlessSubstituted;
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
            .other_inputs(&settings)
            .filter_map(|path| Location::at(&path).ok());
        let read: Vec<_> = locations.iter().cloned().chain(others).collect();
        let outlet = Outlet::new(flags.write_options(job), &settings, &wanted, &read)?;
        settings.aligned |= outlet.must_be_aligned();
        Ok(Self {
            inputs: InputFile::all(&locations, flags.shard, &wanted)?,
            cores: settings.threads.map_or_else(Cores::all, Cores::at_most),
            console: console.clone(),
            sample: job.sample,
            takes_signals: job.takes_signals,
            compare: flags.compare.clone(),
            settings,
            wanted,
            outlet,
        })
    }

    fn setup(&self, job: Job, runtime: &Runtime) -> Result<Setup, BoxError> {
        let _context = runtime.enter();
        Ok(Setup::new(job, &self.settings, &self.cores)?.comparing(&self.compare)?)
    }

    fn to_the_end(
        &self,
        runtime: &Runtime,
        setup: &Setup,
        connecting: LocalBoxFuture<'_, Result<AnyStage<'_>>>,
    ) -> Result<Stop, BoxError> {
        let _context = runtime.enter();
        let mut signals = if self.takes_signals {
            Signals::listen()?
        } else {
            Signals::default()
        };
        let starting = async {
            let stage = connecting.await?;
            setup.refuse_unused_settings().await?;
            let opened = self.open(setup, stage.get()).await?;
            Ok::<_, BoxError>((stage, opened))
        };
        let (stage, (events, journal)) = match block_on(runtime, signals.unless(starting)) {
            Ok(started) => started?,
            Err(stop) => return Ok(stop),
        };
        let Some(journal) = journal else {
            return Ok(Stop::Finished);
        };
        thread::scope(|scope| {
            let workers = Workers::new(scope, stage.get(), stage.shared(), &self.cores);
            block_on(
                runtime,
                self.process_all(setup, events, journal, &workers, signals),
            )
        })
    }

    async fn process_all(
        &self,
        setup: &Setup,
        events: Events,
        journal: Journal,
        workers: &Workers<'_, '_>,
        mut signals: Signals,
    ) -> Result<Stop, BoxError> {
        let started = Instant::now();
        let pipeline = Pipeline {
            inputs: &self.inputs,
            keep: &self.wanted.keep,
            skip_bad_events: self.settings.skips_bad_events,
            aligned: self.settings.aligned,
            window: &setup.window(),
        };
        self.console
            .start(InputFile::total_bytes(&self.inputs), events.mark().position);
        let tasks = read::tasks_ahead(
            events,
            workers.stage.divide(),
            pipeline.skip_bad_events,
            &self.cores,
        )?;
        let writer = Writer::start(journal, self.console.clone(), pipeline.window.widest)?;
        let stop = tokio::select! {
            stop = pipeline.run(tasks, workers, &writer) => stop,
            stop = signals.next() => stop,
            () = writer.failed() => Stop::Finished,
        };

        let (client, elapsed) = (setup.client.clone(), started.elapsed());
        let ending = async {
            let stop = match stop {
                Stop::Finished => {
                    (setup.confirm_weights().await).map_or_else(Stop::from, |()| stop)
                }
                stop => stop,
            };
            let models = setup.models().into_iter().map(|(model, _)| model);
            let (stats, sample) = (
                client.stats(),
                sample::products(self.sample, workers.stage, &self.cores),
            );
            // Before the sample runs, whose events are not the user's.
            let findings =
                (setup.comparer.as_ref()).map(|comparer| comparer.findings(&stats, &self.inputs));
            let outcome = writer.finish(stop, models.collect(), sample).await;
            client.close().await;
            let batch_size = setup.advised_batch_size(&stats);
            self.console
                .summarise(&outcome, &stats, elapsed, batch_size);
            let Some((comparer, findings)) = setup.comparer.as_ref().zip(findings) else {
                return outcome.stop;
            };
            comparer.close().await;
            self.console.say(findings.report.trim_end());
            findings.overrule(outcome.stop)
        };
        Ok(signals.unless(ending).await.unwrap_or_else(|stop| stop))
    }

    /// Opens the output, and passes over the events that an earlier run has done.
    async fn open(
        &self,
        setup: &Setup,
        stage: &dyn Stage,
    ) -> Result<(Events, Option<Journal>), BoxError> {
        let (inputs, outlet) = (Arc::clone(&self.inputs), self.outlet.clone());
        let (models, settings) = (setup.models(), self.settings.clone());
        let mut events = Events::new(Arc::clone(&inputs), Arc::clone(&self.wanted));
        let (console, cores) = (self.console.clone(), self.cores.clone());
        rerun::beside(stage, self.cores.clone(), move |rerun| {
            let identity = || JobIdentity::new(&inputs, models, &settings);
            let journal = outlet.open(identity, &mut events, rerun, &console, &cores)?;
            Ok((events, journal))
        })
        .await?
    }
}
