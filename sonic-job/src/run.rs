//! A job from its command line to its exit status.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use sonic_client::{BoxError, Cores, Result, StandIns};
use tokio::runtime::Runtime;

use crate::event::Field;
use crate::flags::Flags;
use crate::outcome::Stop;
use crate::pipeline::Pipeline;
use crate::read::{self, Events, InputFile, Location, Wanted};
use crate::report::Console;
use crate::resume::JobIdentity;
use crate::settings::JobSettings;
use crate::signals::Signals;
use crate::stage::{AnyStage, Stage};
use crate::window::Window;
use crate::workers::{self, Workers, block_on};
use crate::write::{Journal, Outlet, Writer};
use crate::{Job, Setup, advice, rerun, sample, url};

/// Runs a job as a program's `main`. The stage that `connect` makes must read `fields`, against
/// which the inputs are checked before any server is asked.
pub(crate) fn main<'a, Parameters: DeserializeOwned>(
    job: Job,
    fields: Field,
    connect: impl AsyncFnOnce(&Setup, Parameters) -> Result<AnyStage<'a>>,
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
        Err(error) => explain_usage(&error, &job.arguments()),
    }
}

/// Prints the help, or a mistake in `args` without any token in them, and gives the exit status.
#[must_use]
pub fn explain_usage(error: &clap::Error, args: &[OsString]) -> u8 {
    if !error.use_stderr() {
        _ = error.print();
        return 0;
    }
    let words = args.iter().filter_map(|arg| arg.to_str());
    let values = words.map(|word| match word.split_once('=') {
        Some((flag, value)) if flag.starts_with("--") => Path::new(value),
        _ => Path::new(word),
    });
    let message = values.fold(error.to_string(), |text, path| url::scrub(&text, path));
    Console::new(true).say(message.trim_end());
    2
}

/// Does what [`main`] does once the flags are parsed.
pub(crate) fn execute<'a, Parameters: DeserializeOwned>(
    job: Job,
    flags: &Flags,
    console: &Console,
    fields: Field,
    connect: impl AsyncFnOnce(&Setup, Parameters) -> Result<AnyStage<'a>>,
) -> Stop {
    let ended = Run::new(job, flags, console, fields).and_then(|run| {
        let runtime = workers::runtime(&run.cores)?;
        let ended = run.complete(&runtime, connect);
        // A thread may be waiting on a pipe that never closes.
        runtime.shutdown_background();
        ended
    });
    ended.unwrap_or_else(Stop::from)
}

/// One run of a job, with all that can be settled before any server is contacted.
struct Run<'a> {
    job: Job,
    flags: &'a Flags,
    console: &'a Console,
    settings: JobSettings,
    wanted: Arc<Wanted>,
    inputs: Arc<[InputFile]>,
    /// The inputs of the whole job, if this run writes one of several outputs.
    whole_job: Vec<Location>,
    outlet: Outlet,
    cores: Cores,
}

impl<'a> Run<'a> {
    fn new(
        job: Job,
        flags: &'a Flags,
        console: &'a Console,
        fields: Field,
    ) -> Result<Self, BoxError> {
        let mut settings = flags.settings(&job)?;
        let locations = if let Some(sample) = flags.sample(&job, &settings)? {
            if settings.stand_ins == StandIns::Refused {
                settings.stand_ins = StandIns::UnlessSubstituted;
            }
            vec![Location::Sample(sample)]
        } else {
            let list = flags.files_from.as_deref();
            Location::all(&flags.events, list, job.root.as_deref())?
        };
        settings.keep = read::expand_keep(&settings.keep, &locations, || job.root_access())?;
        let wanted = Wanted::new(fields, &settings, job.root_access())?;
        let read = [locations.clone(), flags.other_inputs(&job, &settings)].concat();
        let outlet = Outlet::new(flags, &settings, &wanted, &read)?;
        settings.aligned |= outlet.must_be_aligned();
        Ok(Self {
            inputs: InputFile::all(&locations, flags.shard, &wanted)?,
            whole_job: flags.shard.map(|_| locations).unwrap_or_default(),
            cores: settings.cores(),
            job,
            flags,
            console,
            settings,
            wanted,
            outlet,
        })
    }

    fn complete<'s, Parameters: DeserializeOwned>(
        mut self,
        runtime: &Runtime,
        connect: impl AsyncFnOnce(&Setup, Parameters) -> Result<AnyStage<'s>>,
    ) -> Result<Stop, BoxError> {
        let _context = runtime.enter();
        let parameters = self.settings.file.parameters()?;
        let setup = Setup::new(
            &mut self.job,
            &self.settings,
            &self.flags.compare,
            &self.cores,
        )?;
        let mut signals = if self.flags.is_task {
            Signals::default()
        } else {
            Signals::listen()?
        };
        let starting = async {
            let stage = connect(&setup, parameters).await?;
            setup.refuse_unused_settings().await?;
            let opened = self.open(&setup, stage.get()).await?;
            Ok::<_, BoxError>(opened.map(|opened| (stage, opened)))
        };
        let started = match block_on(runtime, signals.unless(starting)) {
            Ok(started) => started?,
            Err(stop) => return Ok(stop),
        };
        let Some((stage, (events, journal))) = started else {
            return Ok(Stop::Finished);
        };
        thread::scope(|scope| {
            let workers = Workers::new(scope, stage.get(), stage.shared(), &self.cores);
            let processing = self.process(&setup, events, journal, &workers, signals);
            block_on(runtime, processing)
        })
    }

    /// Opens the output, and passes over the events that an earlier run has done. Gives `None` to a
    /// job that only checks whether it could.
    async fn open(
        &self,
        setup: &Setup,
        stage: &dyn Stage,
    ) -> Result<Option<(Events, Journal)>, BoxError> {
        let mut events = Events::new(Arc::clone(&self.inputs), Arc::clone(&self.wanted));
        let (models, settings) = (setup.models(), self.settings.clone());
        let (outlet, console) = (self.outlet.clone(), self.console.clone());
        let opening = rerun::beside(stage, &self.cores, move |rerun| {
            let identity = |inputs: &_| JobIdentity::new(inputs, models, &settings);
            let journal = outlet.open(identity, &mut events, rerun, &console)?;
            Ok(journal.map(|journal| (events, journal)))
        });
        opening.await?
    }

    async fn process(
        &self,
        setup: &Setup,
        events: Events,
        journal: Journal,
        workers: &Workers<'_, '_>,
        mut signals: Signals,
    ) -> Result<Stop, BoxError> {
        let started = Instant::now();
        let skips = self.settings.skips_bad_events;
        let window = Window::new(&setup.client, &setup.signatures(), skips);
        let pipeline = Pipeline {
            inputs: &self.inputs,
            keep: &self.wanted.keep,
            skips_bad_events: skips,
            aligned: self.settings.aligned,
            window: &window,
        };
        let total = InputFile::total_bytes(&self.inputs);
        self.console.start(total, events.mark().position);
        let divide = workers.stage.divide();
        let in_flight = window.most_events(divide.events_per_task);
        let tasks = read::tasks_ahead(events, divide, skips, &self.cores)?;
        let writer = Writer::start(journal, self.console.clone(), in_flight)?;
        let stop = tokio::select! {
            stop = pipeline.run(tasks, workers, &writer) => stop,
            stop = signals.next() => stop,
            () = writer.failed() => Stop::Finished,
        };
        let ending = self.end(setup, workers.stage, writer, stop, started.elapsed());
        Ok(signals.unless(ending).await.unwrap_or_else(|stop| stop))
    }

    /// Completes the output, closes the clients and reports.
    async fn end(
        &self,
        setup: &Setup,
        stage: &dyn Stage,
        writer: Writer,
        mut stop: Stop,
        elapsed: Duration,
    ) -> Stop {
        let (client, comparer, console) = (&setup.client, &setup.comparer, self.console);
        if matches!(stop, Stop::Finished)
            && let Err(error) = setup.confirm_weights().await
        {
            stop = error.into();
        }
        // The figures are taken before the sample runs, whose events are not the user's.
        let models = setup.models().into_iter().map(|(model, _)| model).collect();
        let stats = client.stats();
        let findings = comparer.findings(&stats, &self.inputs);

        let sample = sample::products(self.job.sample, stage, &self.cores);
        let first =
            |lack| sample::first_rows(&self.whole_job, &self.wanted, lack, stage, &self.cores);
        let outcome = writer.finish(stop, models, first, sample).await;
        client.clone().close().await;
        // A stage that merges events itself leaves only those of a pipe to go one by one.
        let go_alone =
            stage.divide().events_per_task == 1 || self.inputs.iter().any(InputFile::is_piped);
        let advice =
            advice::batch_size(&setup.signatures(), &setup.settings, &stats).filter(|_| go_alone);
        console.summarise(&outcome, &stats, elapsed, advice);
        comparer.conclude(findings, outcome.stop, console).await
    }
}
