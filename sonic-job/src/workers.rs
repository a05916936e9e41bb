//! Runs the producer on the thread that does the I/O, or on all cores if that is not enough.
//!
//! Handing an event to another thread and back costs about as much as a light producer does. So
//! events stay where they are until the producer takes half of that thread's time.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use futures_util::stream::{self, StreamExt};
use serde::Serialize;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{mpsc, oneshot};

use crate::datum::Datum;
use crate::read::{Place, STACK_BYTES};
use crate::watch::{current_event, for_event};
use sonic_client::untyped::noting_entries;
use sonic_client::{Cores, Error, Result};

/// The load is judged over this much time, which evens out the burst at a job's start and the
/// moments when the system runs another process.
const PERIOD: Duration = Duration::from_millis(300);

pub(crate) type Answer = Result<Answered>;

pub(crate) struct Answered {
    /// `None` for an event that is dropped.
    pub(crate) product: Option<Datum>,
    /// Whether a model had any part in it.
    pub(crate) had_entries: bool,
}

type Worker<Event> = mpsc::UnboundedSender<(Event, Option<Place>, oneshot::Sender<Answer>)>;

/// [`start`] for a `Process` that threads can share.
pub(crate) type Start<Process, Event> = for<'scope, 'env> fn(
    &'scope Scope<'scope, 'env>,
    &'scope Process,
    &Cores,
) -> io::Result<Worker<Event>>;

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

pub(crate) async fn answer<Event, Line: Serialize>(
    process: &impl AsyncFn(&Event) -> Result<Option<Line>>,
    event: Event,
) -> Answer {
    let (line, had_entries) = noting_entries(process(&event)).await;
    let product = line?.map(|line| Datum::of(&line).map_err(Error::event));
    Ok(Answered {
        product: product.transpose()?,
        had_entries,
    })
}

/// The thread ends when the worker is dropped and nobody waits for its answers.
pub(crate) fn start<'scope, Event, Line, Process>(
    scope: &'scope Scope<'scope, '_>,
    process: &'scope Process,
    cores: &Cores,
) -> io::Result<Worker<Event>>
where
    Event: Send + 'static,
    Line: Serialize,
    Process: AsyncFn(&Event) -> Result<Option<Line>> + Sync,
{
    let (worker, mut tasks): (Worker<Event>, _) = mpsc::unbounded_channel();
    let (runtime, thread) = (
        runtime(cores)?,
        thread::Builder::new().name("sonic-work".to_owned()),
    );
    thread
        .stack_size(STACK_BYTES)
        .spawn_scoped(scope, move || {
            let tasks = stream::poll_fn(|context| tasks.poll_recv(context));
            let all = tasks.for_each_concurrent(None, |(event, place, mut reply)| async move {
                tokio::select! {
                    answer = for_event(place, answer(process, event)) => drop(reply.send(answer)),
                    () = reply.closed() => {}
                }
            });
            block_on(&runtime, all);
        })?;
    Ok(worker)
}

pub(crate) struct Workers<'scope, 'env, Process, Event> {
    scope: &'scope Scope<'scope, 'env>,
    process: &'scope Process,
    cores: Cores,
    /// `None` once it has been used, or if the events have to stay on this thread.
    start: Cell<Option<Start<Process, Event>>>,
    threads: RefCell<Vec<Worker<Event>>>,
    turn: Cell<usize>,
    period_start: Cell<Instant>,
    /// The time that the producer has taken on this thread in this period.
    busy: Cell<Duration>,
}

impl<'scope, 'env, Event, Line, Process> Workers<'scope, 'env, Process, Event>
where
    Line: Serialize,
    Process: AsyncFn(&Event) -> Result<Option<Line>>,
{
    pub(crate) fn new(
        scope: &'scope Scope<'scope, 'env>,
        process: &'scope Process,
        start: Option<Start<Process, Event>>,
        cores: &Cores,
    ) -> Self {
        Self {
            scope,
            process,
            cores: cores.clone(),
            start: Cell::new(start.filter(|_| cores.count().get() > 1)),
            threads: RefCell::default(),
            turn: Cell::new(0),
            period_start: Cell::new(Instant::now()),
            busy: Cell::default(),
        }
    }

    pub(crate) async fn process(&self, event: Event) -> Answer {
        let Some(worker) = self.next_worker() else {
            let mut answer = pin!(answer(self.process, event));
            return poll_fn(|context| {
                let started = Instant::now();
                let polled = answer.as_mut().poll(context);
                self.busy.update(|busy| busy + started.elapsed());
                polled
            })
            .await;
        };
        let (reply, answer) = oneshot::channel();
        _ = worker.send((event, current_event(), reply));
        let panicked = |_| Error::settings("the producer panicked".to_owned());
        answer.await.map_err(panicked)?
    }

    fn next_worker(&self) -> Option<Worker<Event>> {
        let elapsed = self.period_start.get().elapsed();
        if elapsed >= PERIOD {
            if self.busy.take() > elapsed / 2
                && let Some(start) = self.start.take()
            {
                // If the system has no more threads to give, fewer do the work.
                let threads = 0..self.cores.count().get();
                let started =
                    threads.map_while(|_| start(self.scope, self.process, &self.cores).ok());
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
