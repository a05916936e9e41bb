//! Runs producers inside another language's program. Only `sonic-python` uses this module, and
//! it pins this crate's version, so nothing here is stable.
//!
//! Columns cross as Arrow's batches. The host reads and writes ROOT files, and all else is done by
//! the same code as in any job.

mod call;
mod command;
mod error;

use std::ffi::OsString;
use std::path::PathBuf;

use futures_util::future::LocalBoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use sonic_client::settings::key_names;
use sonic_client::untyped::Signature;
pub use sonic_client::with_sources;
use sonic_client::{Producer, Result, SettingsFile};

pub use self::call::{Called, Prepared, Runner, Tick};
pub use self::error::HostError;
use crate::event::Field;
use crate::flags::Flags;
use crate::outcome::Stop;
pub use crate::read::arrow::{BatchReader, Tree};
pub use crate::read::{Remote, Root};
use crate::report::Console;
use crate::stage::{AnyStage, Stage, Typed};
use crate::{Job, Setup, run};

/// A producer and its job, whatever their types.
#[derive(Clone)]
pub struct Hosted {
    job: fn() -> Job,
    /// The library that the host has loaded.
    library: PathBuf,
    signature: &'static Signature,
    event: fn() -> Field,
    parameters: fn() -> Field,
    check_parameters: fn(&SettingsFile) -> Result<()>,
    connect: for<'a> fn(&'a Setup, &'a SettingsFile) -> LocalBoxFuture<'a, Result<SharedStage>>,
    execute: fn(Job, &Flags, &Console) -> Stop,
}

type SharedStage = Box<dyn Stage + Send + Sync>;

impl Hosted {
    /// The producer `P`, with what `job` says about its sample, settings and fallback. A folder
    /// `models` beside the host's `library` is the default repository.
    pub fn new<P>(job: fn() -> Job, library: PathBuf) -> Self
    where
        P: Producer + DeserializeOwned,
        P::Event: DeserializeOwned + Send + 'static,
        P::Product: Serialize,
    {
        Self {
            job,
            library,
            signature: P::SIGNATURE,
            event: Field::of::<P::Event>,
            parameters: Field::of::<P>,
            check_parameters: |settings| settings.parameters::<P>().map(drop),
            connect: |setup, settings| {
                Box::pin(async {
                    let process = setup.process::<P>(settings.parameters()?).await?;
                    Ok(Box::new(Typed::new(process)) as SharedStage)
                })
            },
            execute: |job, flags, console| {
                let fields = Field::of::<P::Event>();
                run::execute(job, flags, console, fields, async |setup, producer: P| {
                    let process = setup.process(producer).await?;
                    Ok(AnyStage::Shared(Box::new(Typed::new(process))))
                })
            },
        }
    }

    fn job(&self, args: Vec<OsString>) -> Job {
        let job = (self.job)().args(args);
        let models = Some(self.library.with_file_name("models")).filter(|folder| folder.is_dir());
        Job {
            models: models.or(job.models),
            program: Some(self.library.clone()),
            ..job
        }
    }

    /// JSON with the job's `command` and `about`, the `parameters` and the `event` as trees of
    /// fields, and the names of all `settings`.
    #[must_use]
    pub fn describe(&self) -> String {
        let job = (self.job)();
        let description = json!({
            "command": job.name.split_once(' ').map(|(_, command)| command),
            "about": job.about,
            "parameters": (self.parameters)().describe(),
            "event": (self.event)().describe(),
            "settings": key_names().collect::<Vec<_>>(),
        });
        description.to_string()
    }
}
