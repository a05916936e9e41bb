//! The ways to run a job, each of which makes a stage.

use std::process::ExitCode;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sonic_client::{Error, Producer, Result};

use crate::event::Field;
use crate::stage::{AnyStage, Typed};
use crate::{Job, Setup, json, run};

impl Job {
    /// Runs one producer, which is deserialised from the `[producer]` table of the settings.
    ///
    /// A job is meant to be all that `main` does. It takes over Ctrl-C and SIGTERM, prints `tracing`
    /// events unless a subscriber is set, and reports its own errors.
    ///
    /// # Panics
    ///
    /// If it is called from async code.
    #[must_use = "return it from `main`"]
    pub fn run<P>(self) -> ExitCode
    where
        P: Producer + DeserializeOwned,
        P::Event: DeserializeOwned + Send + 'static,
        P::Product: Serialize,
    {
        #[cfg(feature = "recipe")]
        if let Some(model) = crate::host::AnyModel::embedded_in::<P>() {
            return model.run(self);
        }
        self.run_in_parallel(Setup::process::<P>)
    }

    /// Like [`run`](Self::run), for any number of producers and any type of parameters.
    ///
    /// `prepare` connects the producers, and returns the function that turns an event into its
    /// line, or drops it with `None`. That function runs on many events at once, on the thread
    /// that does the I/O, so it must not block. [`run_in_parallel`](Self::run_in_parallel) can use
    /// more threads.
    ///
    /// # Panics
    ///
    /// If it is called from async code.
    #[must_use = "return it from `main`"]
    pub fn run_with<Parameters, Event, Line, Process>(
        self,
        prepare: impl AsyncFnOnce(&Setup, Parameters) -> Result<Process>,
    ) -> ExitCode
    where
        Parameters: DeserializeOwned,
        Event: DeserializeOwned + Send + 'static,
        Line: Serialize,
        Process: AsyncFn(&Event) -> Result<Option<Line>>,
    {
        run::main(self, Field::of::<Event>(), async |setup, parameters| {
            let process = prepare(setup, parameters).await?;
            Ok(AnyStage::Local(Box::new(Typed::new(process))))
        })
    }

    /// Like [`run_with`](Self::run_with), for a function that threads can share. If it keeps one
    /// core busy, it is spread over all that the `threads` setting allows.
    ///
    /// # Panics
    ///
    /// If it is called from async code.
    #[must_use = "return it from `main`"]
    pub fn run_in_parallel<Parameters, Event, Line, Process>(
        self,
        prepare: impl AsyncFnOnce(&Setup, Parameters) -> Result<Process>,
    ) -> ExitCode
    where
        Parameters: DeserializeOwned,
        Event: DeserializeOwned + Send + 'static,
        Line: Serialize,
        Process: AsyncFn(&Event) -> Result<Option<Line>> + Sync,
    {
        run::main(self, Field::of::<Event>(), async |setup, parameters| {
            let process = prepare(setup, parameters).await?;
            Ok(AnyStage::Shared(Box::new(Typed::new(process))))
        })
    }
}

/// Parses one event's JSON as a job does, with `NaN`, `null` for a float and `211.0` for an integer.
///
/// # Errors
///
/// If the text does not fit `T`. The error names the field.
pub fn parse_event<T: DeserializeOwned>(text: &str) -> Result<T> {
    json::parse(text).map_err(Error::event)
}
