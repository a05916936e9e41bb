//! The sink and the rejects file, and the checkpoints that keep them in step.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::rejects::Rejects;
use super::sink::Sink;
use super::state::{Prefix, Progress, State};
use super::{ModelIdentity, Outcome, Results, Stop};

/// The least and the most time between checkpoints. Each waits for the disk, so they grow rarer.
const PAUSES: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(5));

/// More bytes of rejects than this do not wait for the next checkpoint.
const MAX_WAITING_REJECTS: usize = 4 << 20;

/// What makes an output resumable.
pub(super) struct Journal {
    out: PathBuf,
    state: State,
    started: Instant,
    due: Instant,
}

impl Journal {
    pub(super) fn new(out: PathBuf, state: State) -> Self {
        let started = Instant::now();
        Self {
            out,
            state,
            started,
            due: started + PAUSES.0,
        }
    }
}

pub(crate) struct Output {
    pub(super) sink: Box<dyn Sink>,
    rejects: Option<Rejects>,
    journal: Option<Journal>,
    done: Progress,
    resumed: u64,
}

impl Output {
    pub(super) fn new(
        sink: Box<dyn Sink>,
        rejects: Option<Rejects>,
        journal: Option<Journal>,
    ) -> Self {
        let done = journal
            .as_ref()
            .map(|journal| journal.state.done)
            .unwrap_or_default();
        Self {
            sink,
            rejects,
            journal,
            done,
            resumed: done.events.events(),
        }
    }

    /// Counts the events only once their results and their rejects are both taken.
    pub(super) fn write(&mut self, results: Results) -> Result<(), Stop> {
        if let Some(journal) = &mut self.journal {
            let examples = journal.state.examples.get_or_insert_default();
            examples.choose_from(&results, self.done.events.events());
        }
        self.sink.write(results.rows)?;
        if let Some(rejects) = &mut self.rejects {
            rejects.waiting.extend(results.rejects);
            match &mut self.journal {
                None => rejects.append_waiting().map_err(Stop::Failed)?,
                Some(journal) if rejects.waiting.len() > MAX_WAITING_REJECTS => {
                    journal.due = journal.started;
                }
                Some(_) => {}
            }
        }
        self.done.events.add(results.tally);
        self.done.piped_crc32 = results.reached.piped_crc32;
        Ok(())
    }

    /// Returns the time until it should be called again, if nothing is written before.
    pub(super) fn checkpoint_if_due(&mut self) -> Result<Duration, Stop> {
        let Some(journal) = &self.journal else {
            return Ok(Duration::MAX);
        };
        let wait = journal.due.saturating_duration_since(Instant::now());
        if !wait.is_zero() {
            return Ok(wait);
        }
        self.checkpoint().map_err(Stop::Failed)?;
        Ok(Duration::MAX)
    }

    fn checkpoint(&mut self) -> Result<(), String> {
        let Some(Journal {
            out,
            state,
            started,
            due,
            ..
        }) = &mut self.journal
        else {
            return Ok(());
        };
        if state.done.events.events() == self.done.events.events() {
            return Ok(());
        }
        let begun = Instant::now();
        self.done.out = self.sink.commit()?;
        if let Some(rejects) = &mut self.rejects {
            if !rejects.waiting.is_empty() {
                state.announced_rejects = Some(Prefix::of(&rejects.waiting));
                state.save(out)?;
            }
            self.done.rejects = rejects.commit()?;
        }
        (state.done, state.announced_rejects) = (self.done, None);
        state.save(out)?;
        let pause = (started.elapsed() / 4).max(begun.elapsed() * 10);
        *due = Instant::now() + pause.clamp(PAUSES.0, PAUSES.1);
        Ok(())
    }

    pub(super) fn has_rejected_all(&self) -> bool {
        let total = self.done.events;
        total.rejected > 0 && total.rejected == total.events()
    }

    /// Saves the progress and, if the job has finished well, completes the output. `models` are as
    /// they are now.
    pub(super) fn close(mut self, stop: Stop, models: &[ModelIdentity]) -> Outcome {
        if let Some(journal) = &mut self.journal {
            journal.state.job.include(models);
        }
        let total = self.done.events;
        let stop = match (stop, self.checkpoint()) {
            (Stop::Finished | Stop::Signal(_), Err(reason)) => Stop::Failed(reason),
            (Stop::Finished, _) if self.has_rejected_all() => Stop::AllRejected,
            (Stop::Finished, _) => self
                .publish()
                .map_or_else(Stop::Failed, |()| Stop::Finished),
            (stop, _) => stop,
        };
        let rejects = self.rejects.filter(|_| total.rejected > 0);
        Outcome {
            stop,
            total,
            resumed: self.resumed,
            rejects: rejects.map(|rejects| rejects.path().to_owned()),
            resumable: self.journal.map(|journal| journal.out),
        }
    }

    fn publish(&mut self) -> Result<(), String> {
        let Some(Journal { out, state, .. }) = &mut self.journal else {
            return self.sink.check_delivery();
        };
        self.sink.publish(&state.job.provenance(), &mut |file| {
            state.published = Some(file);
            state.save(out)
        })
    }
}
