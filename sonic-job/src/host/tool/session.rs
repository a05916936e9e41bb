//! A command's connection to its model, and the runtime on which it calls that.

use futures_util::future::{FutureExt, LocalBoxFuture, Shared};
use sonic_client::untyped::{Model, Signature};
use sonic_client::{BoxError, Client, Cores, Settings};
use tokio::runtime::Runtime;

use crate::Setup;
use crate::compare::CompareFlags;
use crate::settings::JobSettings;
use crate::signals::Signals;
use crate::workers::{block_on, runtime};

/// The signal of this number has ended the command.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted(pub u8);

/// Completes at Ctrl-C or SIGTERM.
pub type Interruption = Shared<LocalBoxFuture<'static, Interrupted>>;

/// A model that has passed the check. Dropping the session frees the servers' shared memory.
pub struct Session {
    /// The model on the servers.
    pub model: Model,
    /// The session has taken the signals over.
    pub interruption: Interruption,
    pub(super) job: JobSettings,
    pub(super) setup: Setup,
    runtime: Background,
}

/// A runtime whose end waits for no thread, since one may be loading a network or reading a pipe.
struct Background(Option<Runtime>);

impl Session {
    pub(super) fn open(
        job: JobSettings,
        settings: Settings,
        signature: &'static Signature,
    ) -> Result<Self, BoxError> {
        let runtime = Background(Some(runtime(&Cores::all())?));
        let (model, setup, interruption) = runtime.block_on(async {
            let mut signals = Signals::listen()?;
            let interruption = async move { Interrupted(signals.next_number().await) };
            let interruption = interruption.boxed_local().shared();
            let setup = Setup::of_client(settings, &CompareFlags::default())?;
            let connecting = async {
                let model = setup.client.untyped_model(signature).await?;
                setup.note(&model).await?;
                setup.refuse_unused_settings().await.map(|()| model)
            };
            let model = unless(&interruption, connecting).await??;
            Ok::<_, BoxError>((model, setup, interruption))
        })?;
        Ok(Self {
            model,
            interruption,
            job,
            setup,
            runtime,
        })
    }

    /// The model's client.
    pub fn client(&self) -> &Client {
        &self.setup.client
    }

    /// Runs `task`, which has to look out for the [`interruption`](Self::interruption) itself.
    pub fn block_on<T>(&self, task: impl Future<Output = T>) -> T {
        self.runtime.block_on(task)
    }

    /// Runs `task` to its end, unless a signal comes first.
    pub fn until_interrupted<T>(&self, task: impl Future<Output = T>) -> Result<T, Interrupted> {
        self.block_on(unless(&self.interruption, task))
    }
}

async fn unless<T>(stop: &Interruption, task: impl Future<Output = T>) -> Result<T, Interrupted> {
    tokio::select! {
        result = task => Ok(result),
        interrupted = stop.clone() => Err(interrupted),
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.block_on(self.client().clone().close());
    }
}

impl Background {
    fn block_on<T>(&self, task: impl Future<Output = T>) -> T {
        block_on(self.0.as_ref().expect("only a drop takes it"), task)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
