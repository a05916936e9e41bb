//! A job from its command line to its exit status.

mod each;
mod outputs;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::thread;

use serde::de::DeserializeOwned;
use sonic_client::{BoxError, Cores, Result};
use tokio::runtime::Runtime;

use self::outputs::Outputs;
use crate::event::Field;
use crate::flags::Flags;
use crate::outcome::Outcome;
use crate::plan::Plan;
use crate::report::Console;
use crate::sample::FirstRows;
use crate::settings::JobSettings;
use crate::signals::Signals;
use crate::stage::AnyStage;
use crate::workers::{self, Workers, block_on};
use crate::{Job, Setup, url};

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
pub(crate) fn command_line(job: Job, run: impl FnOnce(Job, &Flags, &Console) -> Outcome) -> u8 {
    let scrub = |message: String, path: &Path| url::scrub(&message, path);
    match Flags::of(&job) {
        Ok(flags) => {
            let console = Console::new(flags.quiet);
            let stop = run(job, &flags, &console).stop;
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
) -> Outcome {
    let ended = Run::new(job, flags, console, fields).and_then(|run| {
        let runtime = workers::runtime(&run.cores)?;
        let ended = run.complete(&runtime, connect);
        // A thread may be waiting on a pipe that never closes.
        runtime.shutdown_background();
        ended
    });
    ended.unwrap_or_else(Outcome::from)
}

/// One run of a job, with all that can be settled before any server is contacted.
struct Run<'a> {
    job: Job,
    flags: &'a Flags,
    console: &'a Console,
    settings: JobSettings,
    plan: Plan,
    first_rows: FirstRows,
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
        Ok(Self {
            plan: Plan::new(&job, flags, &mut settings, fields)?,
            first_rows: FirstRows::default(),
            cores: settings.cores(),
            job,
            flags,
            console,
            settings,
        })
    }

    fn complete<'s, Parameters: DeserializeOwned>(
        mut self,
        runtime: &Runtime,
        connect: impl AsyncFnOnce(&Setup, Parameters) -> Result<AnyStage<'s>>,
    ) -> Result<Outcome, BoxError> {
        let _context = runtime.enter();
        let parameters = self.settings.file.parameters()?;
        let setup = Setup::new(
            &mut self.job,
            &self.settings,
            &self.flags.compare,
            &self.cores,
        )?;
        let mut signals = if self.flags.task.is_some() {
            Signals::default()
        } else {
            Signals::listen()?
        };
        let starting = async {
            let stage = connect(&setup, parameters).await?;
            setup.refuse_unused_settings().await.map(|()| stage)
        };
        let stage = match block_on(runtime, signals.unless(starting)) {
            Ok(stage) => stage?,
            Err(stop) => return Ok(stop.into()),
        };
        Ok(thread::scope(|scope| {
            let outputs = Outputs {
                run: &self,
                setup: &setup,
                workers: &Workers::new(scope, stage.get(), stage.shared(), &self.cores),
                signals,
                measured: None,
            };
            block_on(runtime, outputs.complete())
        }))
    }
}
