//! What a server does with a model's requests before the model sees them.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use sonic_proto::inference::ModelConfig;
use sonic_proto::inference::model_config::SchedulingChoice;
use tokio::sync::{Mutex, MutexGuard, Semaphore, SemaphorePermit};

use super::Session;

/// Triton's idle time for a config that does not set `max_sequence_idle_microseconds`.
pub(super) const DEFAULT_SEQUENCE_IDLE: Duration = Duration::from_secs(1);

/// Bounds the load that experiments put on a server that fails everything.
const EXPERIMENTS_AT_ONCE: usize = 8;

/// A bad event that fails so many good ones in its batch has the batches made smaller.
const MANY_BYSTANDERS: usize = 12;

/// With no config to go by, or only an ensemble's, the server is taken to batch and to cache.
pub(crate) struct Scheduling {
    /// Whether the server runs requests together, so that one bad request can fail the others.
    batches: bool,
    /// Whether the server answers a request that it has seen before without running the model.
    pub(crate) caches: bool,
    /// How long after a step's arrival the server forgets the sequence.
    pub(crate) sequence_idle: Duration,
    experiments: Semaphore,
    turn: Mutex<()>,
    fails_good_requests: AtomicBool,
    /// How many refused requests have been answered after all, since the last rejection.
    bystanders: AtomicUsize,
}

impl Scheduling {
    pub(super) fn new(config: Option<&ModelConfig>) -> Self {
        let choice = config.and_then(|config| config.scheduling_choice.as_ref());
        let is_hidden =
            config.is_none() || matches!(choice, Some(SchedulingChoice::EnsembleScheduling(_)));
        let cache = config.and_then(|config| config.response_cache.as_ref());
        Self {
            batches: is_hidden || choice.is_some(),
            caches: is_hidden || cache.is_some_and(|cache| cache.enable),
            sequence_idle: match choice {
                Some(SchedulingChoice::SequenceBatching(own))
                    if own.max_sequence_idle_microseconds > 0 =>
                {
                    Duration::from_micros(own.max_sequence_idle_microseconds)
                }
                _ => DEFAULT_SEQUENCE_IDLE,
            },
            experiments: Semaphore::new(EXPERIMENTS_AT_ONCE),
            turn: Mutex::default(),
            fails_good_requests: AtomicBool::new(false),
            bystanders: AtomicUsize::new(0),
        }
    }

    pub(crate) async fn begin_experiment(&self) -> SemaphorePermit<'_> {
        let permit = self.experiments.acquire().await;
        permit.expect("the semaphore is never closed")
    }

    /// Keeps refused requests out of one another's batches. That makes them wait for each other, so
    /// beyond the first resend it is done only on a server that has failed a good request.
    pub(crate) async fn take_turn(&self, is_first_resend: bool) -> Option<MutexGuard<'_, ()>> {
        if self.batches && (is_first_resend || self.fails_good_requests.load(Relaxed)) {
            Some(self.turn.lock().await)
        } else {
            None
        }
    }

    pub(crate) fn note_failed_good_request(&self) {
        self.fails_good_requests.store(true, Relaxed);
    }
}

impl Session {
    pub(crate) fn note_cleared_event(&self) {
        self.scheduling.note_failed_good_request();
        self.scheduling.bystanders.fetch_add(1, Relaxed);
    }

    /// Where bad events are common, large batches cost more in resends than they save.
    pub(crate) fn note_bad_event(&self) {
        let bystanders = self.scheduling.bystanders.swap(0, Relaxed);
        if self.scheduling.batches && bystanders >= MANY_BYSTANDERS {
            self.share.halve();
        }
    }
}
