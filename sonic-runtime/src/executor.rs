//! Where the client's connections and timers run.

use std::future::Future;
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::Duration;

use tokio::runtime::{Builder, Handle, RuntimeFlavor};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::Sleep;

use crate::{Error, Result};

/// The caller's tokio runtime if there is one, which saves a hand-off between threads on every
/// request, and otherwise one thread of our own.
///
/// Everything that needs a runtime goes through here, so calls can be polled from any thread.
#[derive(Clone)]
pub(crate) struct Executor {
    handle: Handle,
    /// The thread that does all the I/O, if it is the caller's.
    borrowed_thread: Option<ThreadId>,
    /// Our thread ends when the last clone is dropped.
    _stop: Option<Arc<oneshot::Sender<()>>>,
}

impl Executor {
    pub(crate) fn new() -> Result<Self> {
        let Ok(handle) = Handle::try_current() else {
            return Self::on_own_thread()
                .map_err(|error| Error::Settings(format!("cannot start the I/O thread: {error}")));
        };
        let single = handle.runtime_flavor() == RuntimeFlavor::CurrentThread;
        Ok(Self {
            handle,
            borrowed_thread: single.then(|| thread::current().id()),
            _stop: None,
        })
    }

    fn on_own_thread() -> std::io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        thread::Builder::new()
            .name("sonic-io".to_owned())
            .spawn(move || runtime.block_on(stopped))?;
        Ok(Self {
            handle,
            borrowed_thread: None,
            _stop: Some(Arc::new(stop)),
        })
    }

    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.handle.spawn(task)
    }

    /// Runs `task` on the runtime, as opening a socket requires, and ends it if this is dropped.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        task: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let (mut sender, receiver) = oneshot::channel();
        self.spawn(async move {
            tokio::select! {
                result = task => drop(sender.send(result)),
                () = sender.closed() => {}
            }
        });
        let stopped = |_| Error::Settings("the client's tokio runtime has stopped".to_owned());
        receiver.await.map_err(stopped)?
    }

    pub(crate) fn sleep(&self, duration: Duration) -> Sleep {
        let _runtime = self.handle.enter();
        tokio::time::sleep(duration)
    }

    /// Gives `None` if `limit` passes first. Zero is no limit.
    pub(crate) async fn within<T>(
        &self,
        limit: Duration,
        task: impl Future<Output = T>,
    ) -> Option<T> {
        tokio::select! {
            biased;
            result = task => Some(result),
            () = self.sleep(limit), if !limit.is_zero() => None,
        }
    }

    /// Waits for `task` on this thread. Unlike tokio's, it may be nested, as rayon's work
    /// stealing can make it.
    pub(crate) fn block_on<T>(&self, task: impl Future<Output = Result<T>>) -> Result<T> {
        if self
            .borrowed_thread
            .is_some_and(|id| id == thread::current().id())
        {
            return Err(Error::Settings(
                "a blocking call would stop the single-threaded runtime that the client runs on; \
                 use the async form, or create the client outside the runtime"
                    .to_owned(),
            ));
        }
        // Inside a tokio task, a spent budget would otherwise wait for a yield that never comes.
        pollster::block_on(tokio::task::unconstrained(task))
    }
}
