//! Runs a stage on the thread that does the I/O, or on all cores if that is not enough.
//!
//! Handing an event to another thread and back costs about as much as a light producer does. So
//! events stay where they are until the producer takes half of that thread's time.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::stream::{self, StreamExt};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{mpsc, oneshot};

use crate::compare::for_event;
use crate::read::{STACK_BYTES, Spot, Work};
use crate::stage::{Answer, Stage, StageError};
use sonic_client::Cores;

/// The load is judged over this much time, which evens out the burst at a job's start and the
/// moments when the system runs another process.
const PERIOD: Duration = Duration::from_millis(300);

type Worker = mpsc::UnboundedSender<(Work, Option<Spot>, oneshot::Sender<Vec<Answer>>)>;

pub(crate) fn runtime(cores: &Cores) -> io::Result<Runtime> {
    let mut builder = Builder::new_current_thread();
    builder
        .thread_stack_size(STACK_BYTES)
        .on_thread_unpark(cores.on_waking())
        .on_thread_park(Cores::rest);
    builder.enable_all().build()
}

pub(crate) fn block_on<T>(runtime: &Runtime, task: impl Future<Output = T>) -> T {
    /// Even in a panic, since other threads need the core to end.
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
pub(crate) async fn answer(stage: &dyn Stage, work: Work, place: Option<Spot>) -> Vec<Answer> {
    let answers = AssertUnwindSafe(for_event(place, stage.answer(work))).catch_unwind();
    (answers.await).unwrap_or_else(|_| vec![Err(StageError::Panicked)])
}

/// The thread ends when the worker is dropped and nobody waits for its answers.
fn start<'scope>(
    scope: &'scope Scope<'scope, '_>,
    stage: &'scope (dyn Stage + Sync),
    cores: &Cores,
) -> io::Result<Worker> {
    let (worker, mut tasks): (Worker, _) = mpsc::unbounded_channel();
    let (runtime, thread) = (
        runtime(cores)?,
        thread::Builder::new().name("sonic-work".to_owned()),
    );
    thread
        .stack_size(STACK_BYTES)
        .spawn_scoped(scope, move || {
            let tasks = stream::poll_fn(|context| tasks.poll_recv(context));
            let all = tasks.for_each_concurrent(None, |(work, place, mut reply)| async move {
                tokio::select! {
                    answers = answer(stage, work, place) => drop(reply.send(answers)),
                    () = reply.closed() => {}
                }
            });
            block_on(&runtime, all);
        })?;
    Ok(worker)
}

pub(crate) struct Workers<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    pub(crate) stage: &'scope dyn Stage,
    /// The stage again, until threads are started for it. `None` if tasks have to stay here.
    shared: Cell<Option<&'scope (dyn Stage + Sync)>>,
    cores: Cores,
    threads: RefCell<Vec<Worker>>,
    turn: Cell<usize>,
    period_start: Cell<Instant>,
    /// The time that the producer has taken on this thread in this period.
    busy: Cell<Duration>,
}

impl<'scope, 'env> Workers<'scope, 'env> {
    pub(crate) fn new(
        scope: &'scope Scope<'scope, 'env>,
        stage: &'scope dyn Stage,
        shared: Option<&'scope (dyn Stage + Sync)>,
        cores: &Cores,
    ) -> Self {
        Self {
            scope,
            stage,
            shared: Cell::new(shared.filter(|_| cores.count().get() > 1)),
            cores: cores.clone(),
            threads: RefCell::default(),
            turn: Cell::new(0),
            period_start: Cell::new(Instant::now()),
            busy: Cell::default(),
        }
    }

    pub(crate) async fn answer(&self, work: Work, place: Option<Spot>) -> Vec<Answer> {
        let Some(worker) = self.next_worker() else {
            let mut answer = pin!(answer(self.stage, work, place));
            return poll_fn(|context| {
                let started = Instant::now();
                let polled = answer.as_mut().poll(context);
                self.busy.update(|busy| busy + started.elapsed());
                polled
            })
            .await;
        };
        let (reply, answer) = oneshot::channel();
        _ = worker.send((work, place, reply));
        (answer.await).unwrap_or_else(|_| vec![Err(StageError::Panicked)])
    }

    fn next_worker(&self) -> Option<Worker> {
        let elapsed = self.period_start.get().elapsed();
        if elapsed >= PERIOD {
            if self.busy.take() > elapsed / 2
                && let Some(stage) = self.shared.take()
            {
                // If the system has no more threads to give, fewer do the work.
                let threads = 0..self.cores.count().get();
                let started = threads.map_while(|_| start(self.scope, stage, &self.cores).ok());
                self.threads.replace(started.collect());
            }
            self.period_start.set(Instant::now());
        }
        let workers = self.threads.borrow();
        self.turn
            .set((self.turn.get() + 1).checked_rem(workers.len())?);
        Some(workers[self.turn.get()].clone())
    }
}
