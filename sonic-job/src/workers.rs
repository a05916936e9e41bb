//! Runs a stage on the thread that does the I/O, or on all cores if that is not enough.
//!
//! Handing an event to another thread and back costs about as much as a light producer does. So
//! events stay where they are until the producer takes half of that thread's time.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::stream::{self, StreamExt};
use sonic_client::Cores;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{mpsc, oneshot};

use crate::compare::{CURRENT_EVENTS, Owners};
use crate::read::{STACK_BYTES, Spot, Work};
use crate::stage::{Answers, Stage, StageError};

/// The load is judged over this much time, which evens out the burst at a job's start and the
/// moments when the system runs another process.
const PERIOD: Duration = Duration::from_millis(300);

/// A task for a stage on another thread, with its first event's spot and where its answers go.
pub(crate) type Request = (Work, Option<Spot>, oneshot::Sender<Answers>);
pub(crate) type Worker = mpsc::UnboundedSender<Request>;

pub(crate) fn runtime(cores: &Cores) -> io::Result<Runtime> {
    Builder::new_current_thread()
        .thread_stack_size(STACK_BYTES)
        .on_thread_unpark(cores.on_waking())
        .on_thread_park(Cores::rest)
        .enable_all()
        .build()
}

pub(crate) fn block_on<T>(runtime: &Runtime, task: impl Future<Output = T>) -> T {
    /// Gives up the core even in a panic, since other threads need the core to end.
    struct Rest;

    impl Drop for Rest {
        fn drop(&mut self) {
            Cores::rest();
        }
    }
    let _rest = Rest;
    runtime.block_on(task)
}

/// Answers a task on this thread. A panic is its first event's answer, which ends the job.
pub(crate) async fn answer(stage: &dyn Stage, work: Work, spot: Option<Spot>) -> Answers {
    let answering = CURRENT_EVENTS.scope(Owners::One(spot), stage.answer(work));
    let answers = AssertUnwindSafe(answering).catch_unwind().await;
    answers.unwrap_or_else(|_| Answers::Each(vec![Err(StageError::Panicked)]))
}

/// Answers requests on this thread, until their sender is dropped and nobody waits for an answer.
pub(crate) async fn serve(stage: &dyn Stage, mut requests: mpsc::UnboundedReceiver<Request>) {
    let requests = stream::poll_fn(|context| requests.poll_recv(context));
    let serving = requests.for_each_concurrent(None, |(work, spot, mut reply)| async move {
        tokio::select! {
            answers = answer(stage, work, spot) => drop(reply.send(answers)),
            () = reply.closed() => {}
        }
    });
    serving.await;
}

pub(crate) struct Workers<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    pub(crate) stage: &'scope dyn Stage,
    /// The stage again, until threads are started for it. `None` if tasks have to stay here.
    shared: Cell<Option<&'scope (dyn Stage + Sync)>>,
    cores: &'scope Cores,
    threads: RefCell<VecDeque<Worker>>,
    period_start: Cell<Instant>,
    /// The time that the producer has taken on this thread in this period.
    busy: Cell<Duration>,
}

impl<'scope, 'env> Workers<'scope, 'env> {
    pub(crate) fn new(
        scope: &'scope Scope<'scope, 'env>,
        stage: &'scope dyn Stage,
        shared: Option<&'scope (dyn Stage + Sync)>,
        cores: &'scope Cores,
    ) -> Self {
        Self {
            scope,
            stage,
            shared: Cell::new(shared.filter(|_| cores.count().get() > 1)),
            cores,
            threads: RefCell::default(),
            period_start: Cell::new(Instant::now()),
            busy: Cell::default(),
        }
    }

    pub(crate) async fn answer(&self, work: Work, spot: Option<Spot>) -> Answers {
        if let Some(worker) = self.next_worker() {
            let (reply, answers) = oneshot::channel();
            _ = worker.send((work, spot, reply));
            return (answers.await)
                .unwrap_or_else(|_| Answers::Each(vec![Err(StageError::Panicked)]));
        }
        let mut answers = pin!(answer(self.stage, work, spot));
        let timed = poll_fn(|context| {
            let started = Instant::now();
            let polled = answers.as_mut().poll(context);
            self.busy.update(|busy| busy + started.elapsed());
            polled
        });
        timed.await
    }

    /// The thread whose turn it is, once the load has called for threads.
    fn next_worker(&self) -> Option<Worker> {
        let mut threads = self.threads.borrow_mut();
        let elapsed = self.period_start.get().elapsed();
        if elapsed >= PERIOD {
            if self.busy.take() > elapsed / 2
                && let Some(stage) = self.shared.take()
            {
                // If the system has no more threads to give, fewer do the work.
                let count = self.cores.count().get();
                threads.extend((0..count).map_while(|_| self.start(stage).ok()));
            }
            self.period_start.set(Instant::now());
        }
        let next = threads.pop_front()?;
        threads.push_back(next.clone());
        Some(next)
    }

    fn start(&self, stage: &'scope (dyn Stage + Sync)) -> io::Result<Worker> {
        let (worker, requests) = mpsc::unbounded_channel();
        let runtime = runtime(self.cores)?;
        let work = move || block_on(&runtime, serve(stage, requests));
        thread::Builder::new()
            .name("sonic-work".to_owned())
            .stack_size(STACK_BYTES)
            .spawn_scoped(self.scope, work)?;
        Ok(worker)
    }
}
