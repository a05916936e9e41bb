//! Where the client's connections and timers run.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::Duration;

use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, RuntimeFlavor};
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet, unconstrained};
use tokio::time::{Instant, Sleep};

use crate::{Error, Result};

/// The caller's tokio runtime if there is one, which saves a hand-off between threads on every
/// request, and otherwise one thread of our own.
///
/// Everything that needs a runtime goes through here, so calls can be polled from any thread.
#[derive(Clone)]
pub(crate) struct Executor {
    handle: Handle,
    /// The thread of the caller's runtime, if that has one for all its work.
    borrowed_thread: Option<Arc<Mutex<ThreadId>>>,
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
            borrowed_thread: single.then(|| thread_of(&handle)),
            handle,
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

    /// Spawns a task that ends when `set` is dropped.
    pub(crate) fn spawn_in(
        &self,
        set: &mut JoinSet<()>,
        task: impl Future<Output = ()> + Send + 'static,
    ) {
        set.spawn_on(task, &self.handle);
    }

    /// Runs `task` on the runtime, as opening a socket requires, and ends it if this is dropped.
    /// Fails if the runtime has stopped.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> Result<T> {
        struct Running<T>(JoinHandle<T>);

        impl<T> Drop for Running<T> {
            fn drop(&mut self) {
                self.0.abort();
            }
        }
        let mut running = Running(self.spawn(task));
        let stopped = |_| Error::Settings("the client's tokio runtime has stopped".to_owned());
        (&mut running.0).await.map_err(stopped)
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
        let deadline = Instant::now().checked_add(limit);
        self.until(deadline.filter(|_| !limit.is_zero()), task)
            .await
    }

    /// Gives `None` if `deadline` comes first.
    pub(crate) async fn until<T>(
        &self,
        deadline: Option<Instant>,
        task: impl Future<Output = T>,
    ) -> Option<T> {
        let timer = deadline.map(|deadline| {
            let _runtime = self.handle.enter();
            tokio::time::sleep_until(deadline)
        });
        tokio::select! {
            biased;
            result = task => Some(result),
            Some(()) = OptionFuture::from(timer) => None,
        }
    }

    /// Waits for `task` on this thread. Unlike tokio's, it may be nested, as rayon's work
    /// stealing can make it.
    pub(crate) fn block_on<T>(&self, task: impl Future<Output = T>) -> Result<T> {
        if (self.borrowed_thread.as_ref()).is_some_and(|id| *id.lock() == thread::current().id()) {
            return Err(Error::Settings(
                "a blocking call would stop the single-threaded runtime that the client runs on; \
                 use the async form, or create the client outside the runtime"
                    .to_owned(),
            ));
        }
        // Inside a tokio task, a spent budget would otherwise wait for a yield that never comes.
        Ok(off_the_workers(|| pollster::block_on(unconstrained(task))))
    }
}

/// The thread that drives `runtime`. The current one is the best guess until a task has run there.
fn thread_of(runtime: &Handle) -> Arc<Mutex<ThreadId>> {
    let id = Arc::new(Mutex::new(thread::current().id()));
    let shared = Arc::clone(&id);
    runtime.spawn(async move { *shared.lock() = thread::current().id() });
    id
}

/// If this thread is a worker of a tokio runtime, has another take its place during `wait`.
/// Otherwise a few blocking calls would leave no worker to do their I/O.
fn off_the_workers<T>(wait: impl FnOnce() -> T) -> T {
    thread_local! {
        static HAS_LOCAL_SET: Cell<bool> = const { Cell::new(false) };
    }
    let is_shared = |handle: Handle| handle.runtime_flavor() == RuntimeFlavor::MultiThread;
    let may_be_a_worker = tokio::task::try_id().is_some()
        && Handle::try_current().is_ok_and(is_shared)
        && !HAS_LOCAL_SET.get();
    if !may_be_a_worker {
        return wait();
    }
    // The thread of a `LocalSet` is no worker, and tokio tells so only by a panic before `wait`.
    let mut wait = Some(wait);
    let handed_over = catch_unwind(AssertUnwindSafe(|| {
        tokio::task::block_in_place(|| wait.take().expect("this runs once")())
    }));
    match (handed_over, wait) {
        (Ok(result), _) => result,
        (Err(panic), None) => resume_unwind(panic),
        (Err(_), Some(wait)) => {
            HAS_LOCAL_SET.set(true);
            wait()
        }
    }
}
