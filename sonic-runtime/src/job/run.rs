//! A job from its command line to its exit status.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::flags::Flags;
use super::pipeline::Pipeline;
use super::read::{self, Input, Records};
use super::report::Console;
use super::write::{Destination, Identity, Sink, Stop, Writer};
use super::{Job, Setup};
use crate::client::with_sources;
use crate::settings_file::OnError;
use crate::{BoxError, Result, SettingsFile};

/// The most bytes of fixed-size tensors that the events in flight may hold.
const TENSOR_BUDGET: usize = 128 << 20;

pub(super) fn main<Parameters, Event, Line, Process>(
    job: Job,
    prepare: impl AsyncFnOnce(&Setup, Parameters) -> Result<Process>,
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
    let ended = Plan::new(&job, &flags).and_then(|plan| {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let ended = runtime.block_on(plan.run(job, &console, prepare));
        // A thread may be waiting on a pipe that never closes.
        runtime.shutdown_background();
        ended
    });
    console.end(ended.unwrap_or_else(|error| Stop::Failed(with_sources(&*error))))
}

/// What can be settled before any server is contacted.
struct Plan {
    settings: SettingsFile,
    inputs: Arc<[Input]>,
    destination: Destination,
}

impl Plan {
    fn new(job: &Job, flags: &Flags) -> Result<Self, BoxError> {
        let settings = flags.settings(job)?;
        let inputs = Input::all(&flags.events, job.sample)?;
        Ok(Self {
            destination: Destination::new(flags, &settings, &inputs)?,
            settings,
            inputs,
        })
    }

    async fn run<Parameters, Event, Line, Process>(
        self,
        job: Job,
        console: &Console,
        prepare: impl AsyncFnOnce(&Setup, Parameters) -> Result<Process>,
    ) -> Result<Stop, BoxError>
    where
        Parameters: DeserializeOwned,
        Event: DeserializeOwned + Send + 'static,
        Line: Serialize,
        Process: AsyncFn(&Event) -> Result<Option<Line>>,
    {
        let locate = |error| self.settings.draft.locate(error);
        let parameters = self.settings.parameters()?;
        let setup = Setup::new(job, &self.settings).map_err(locate)?;
        let mut signals = Signals::new()?;
        let starting = async {
            let process = prepare(&setup, parameters).await.map_err(locate)?;
            setup.warn_of_unused_tables();
            Ok::<_, BoxError>((process, self.open(&setup).await?))
        };
        let (process, (records, sink)) = tokio::select! {
            started = starting => started?,
            stop = signals.next() => return Ok(stop),
        };

        let started = Instant::now();
        let pipeline = Pipeline {
            inputs: &self.inputs,
            skip_bad_events: self.settings.job.on_error == OnError::Skip,
            window: (setup.client.events_in_flight())
                .min((TENSOR_BUDGET / setup.entry_bytes().max(1)).max(2)),
        };
        console.start(Input::total_bytes(&self.inputs), records.position());
        let chunks = read::parse_ahead(records, pipeline.skip_bad_events)?;
        let writer = Writer::start(sink, console.clone(), pipeline.window)?;
        let stop = tokio::select! {
            stop = pipeline.run(chunks, process, &writer) => stop,
            stop = signals.next() => stop,
            () = writer.failed() => Stop::Finished,
        };

        let (client, elapsed) = (setup.client.clone(), started.elapsed());
        let ending = async {
            let outcome = writer.finish(stop).await;
            let stats = client.stats();
            client.close().await;
            console.summarise(&outcome, &stats, elapsed);
            outcome.stop
        };
        Ok(tokio::select! {
            stop = ending => stop,
            stop = signals.next() => stop,
        })
    }

    /// Opens the output, and passes over the events that an earlier run has done.
    async fn open(&self, setup: &Setup) -> Result<(Records, Sink), BoxError> {
        let (inputs, destination) = (Arc::clone(&self.inputs), self.destination.clone());
        let (models, settings) = (setup.models(), self.settings.clone());
        tokio::task::spawn_blocking(move || {
            let identity = || Identity::new(&inputs, models, &settings);
            let mut records = Records::new(Arc::clone(&inputs));
            let sink = destination.open(identity, &mut records)?;
            Ok((records, sink))
        })
        .await?
    }
}

/// Ctrl-C, and the SIGTERM with which batch systems end a job.
struct Signals {
    #[cfg(unix)]
    listeners: [tokio::signal::unix::Signal; 2],
}

impl Signals {
    #[cfg(unix)]
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        let listeners = [
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        ];
        Ok(Self { listeners })
    }

    #[cfg(unix)]
    async fn next(&mut self) -> Stop {
        let [interrupt, terminate] = &mut self.listeners;
        tokio::select! {
            _ = interrupt.recv() => Stop::Signal(2),
            _ = terminate.recv() => Stop::Signal(15),
        }
    }

    #[cfg(not(unix))]
    fn new() -> std::io::Result<Self> {
        Ok(Self {})
    }

    #[cfg(not(unix))]
    async fn next(&mut self) -> Stop {
        if tokio::signal::ctrl_c().await.is_err() {
            std::future::pending::<()>().await;
        }
        Stop::Signal(2)
    }
}
