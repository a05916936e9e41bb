//! Fills a job's outputs one after another, once its stage is connected.

use std::sync::Arc;
use std::time::Instant;

use sonic_client::{BoxError, Stats};

use super::Run;
use crate::compare::Findings;
use crate::error::JobError;
use crate::outcome::{Outcome, Remedy, Stop, Totals};
use crate::pipeline::Pipeline;
use crate::plan::Part;
use crate::read::{self, BadFile, Events, InputFile, ReadError};
use crate::report::Speed;
use crate::resume::JobIdentity;
use crate::signals::Signals;
use crate::window::Window;
use crate::workers::Workers;
use crate::write::{BadFileList, Journal, Opened, Writer};
use crate::{Setup, advice, rerun, sample};

pub(super) struct Outputs<'a, 'scope, 'env> {
    pub(super) run: &'a Run<'a>,
    pub(super) setup: &'a Setup,
    pub(super) workers: &'a Workers<'scope, 'env>,
    pub(super) signals: Signals,
    /// When the first event was read, and the client's figures after the latest.
    pub(super) measured: Option<(Instant, Stats, Option<Findings>)>,
}

impl Outputs<'_, '_, '_> {
    /// Does the job, closes the clients and reports.
    pub(super) async fn complete(mut self) -> Outcome {
        let Run { plan, console, .. } = self.run;
        let mut outcome = match &plan.parts[..] {
            [only] if !self.run.flags.has_output_for_each() => {
                self.fill(only, self.run.settings.limit, 0).await
            }
            parts => self.fill_each(parts, plan.bad_files.as_ref()).await,
        };
        let setup = self.setup;
        if let Err(stop) = self.signals.unless(setup.client.clone().close()).await {
            return stop.into();
        }
        let files = plan
            .bad_files
            .as_ref()
            .map(|list| (plan.inputs().count(), &*list.path));
        let Some((started, stats, findings)) = self.measured else {
            if let (Some(files), Stop::Finished | Stop::AllFilesBad) = (files, &outcome.stop) {
                console.summarise(&outcome, files, None);
            }
            return outcome;
        };
        // A stage that merges events itself leaves only those of a pipe to go one by one.
        let go_alone = self.workers.stage.divide().events_per_task == 1
            || plan.inputs().any(InputFile::is_piped);
        let speed = Speed {
            batch_size: advice::batch_size(&setup.signatures(), &setup.settings, &stats)
                .filter(|_| go_alone),
            stats: &stats,
            elapsed: started.elapsed(),
        };
        if let Some(files) = files {
            console.summarise(&outcome, files, Some(speed));
        }
        if let Some(findings) = findings {
            outcome.stop = setup
                .comparer
                .conclude(findings, outcome.stop, console)
                .await;
        }
        outcome
    }

    async fn fill_each(&mut self, parts: &[Part], list: Option<&BadFileList>) -> Outcome {
        let flags = self.run.flags;
        let only_checks = flags.task.as_ref().is_some_and(|task| task.only_checks);
        // A new output has nothing of its own to show that the model or the code has changed, so
        // the others are checked before anything is written.
        let mut finished = Vec::new();
        for part in parts {
            let is_checked = !flags.overwrite && (list.is_some() || only_checks);
            finished.push(match self.check(part, is_checked).await {
                Ok(totals) => totals,
                Err(stop) => {
                    if matches!(stop, Stop::Failed(JobError::Resume(..))) {
                        tracing::info!("deleting an output starts only that file again");
                    }
                    return stop.into();
                }
            });
        }
        let (mut all, mut done, mut position) = (Outcome::from(Stop::Finished), Vec::new(), 0);
        for (part, finished) in parts.iter().zip(finished).filter(|_| !only_checks) {
            let (input, events) = (&part.inputs[0], all.totals.events.events());
            let left = self
                .run
                .settings
                .limit
                .map(|limit| limit.saturating_sub(events));
            if left == Some(0) {
                break;
            }
            let outcome = match finished {
                Some(totals) => Outcome {
                    totals,
                    ..Stop::Finished.into()
                },
                None => self.fill_one_of_each(part, left, position).await,
            };
            position += input.own_bytes().unwrap_or(0);
            all.totals.add(outcome.totals);
            match outcome.stop {
                Stop::Finished => done.push(&input.source),
                Stop::Failed(JobError::Read(ReadError::Bad(file)))
                    if list.is_some() && flags.skips_bad_files() =>
                {
                    all.totals.bad_files.push(file);
                }
                stop => {
                    all.stop = stop;
                    break;
                }
            }
        }
        if all.totals.bad_files.len() == parts.len().max(1) {
            all.stop = Stop::AllFilesBad;
        }
        let done = done.into_iter().map(read::Source::listed);
        match list.map(|list| list.update(&all.totals.bad_files, done)) {
            Some(Err(error)) => error.into(),
            _ => all,
        }
    }

    /// Fails if the output has been begun and cannot be resumed. Gives its totals if it is finished.
    async fn check(&mut self, part: &Part, is_checked: bool) -> Result<Option<Totals>, Stop> {
        let input = &part.inputs[0];
        // A pipe is read only once, and a bad file is reported in its turn.
        if !is_checked || !part.outlet.is_begun() || input.is_piped() || input.unreadable.is_some()
        {
            return Ok(None);
        }
        match self.open(part, self.run.settings.limit, true).await {
            Ok((_, Opened::Finished(totals))) => Ok(Some(totals)),
            Ok(_) | Err(Stop::Failed(JobError::Read(ReadError::Bad(_)))) => Ok(None),
            Err(stop) => Err(stop),
        }
    }

    /// An input that is at fault gets no output, so that it starts afresh once it is mended. An
    /// output that this run has not opened is left alone.
    async fn fill_one_of_each(
        &mut self,
        part: &Part,
        limit: Option<u64>,
        position: u64,
    ) -> Outcome {
        let input = &part.inputs[0];
        let outcome = match &input.unreadable {
            Some(why) => ReadError::Bad(input.as_bad(0, why.clone())).into(),
            None => self.fill(part, limit, position).await,
        };
        let remedy = outcome.stop.remedy();
        if !matches!(remedy, Some(Remedy::SkipEvents | Remedy::SkipFiles)) {
            return outcome;
        }
        if outcome.resumable.is_some() {
            part.outlet.discard();
        }
        match outcome.stop {
            Stop::Failed(JobError::Read(ReadError::Bad(file))) => {
                let events = part.outlet.events_in_output();
                ReadError::Bad(BadFile { events, ..file }).into()
            }
            stop => stop.into(),
        }
    }

    /// Opens the output, and passes over the events that an earlier run has done.
    async fn open(
        &mut self,
        part: &Part,
        limit: Option<u64>,
        only_checks: bool,
    ) -> Result<(Events, Opened), Stop> {
        let run = self.run;
        let mut events =
            Events::new(Arc::clone(&part.inputs), Arc::clone(&run.plan.wanted)).at_most(limit);
        let (models, settings) = (self.setup.models(), run.settings.clone());
        let (outlet, console) = (part.outlet.clone(), run.console.clone());
        let opening = rerun::beside(self.workers.stage, &run.cores, move |rerun| {
            let identity = |inputs: &_| JobIdentity::new(inputs, models, &settings);
            let opened = outlet.open(identity, &mut events, rerun, &console, only_checks)?;
            Ok::<_, JobError>((events, opened))
        });
        Ok(self
            .signals
            .unless(opening)
            .await?
            .map_err(BoxError::from)??)
    }

    /// `position` is the number of bytes in the inputs of earlier outputs.
    async fn fill(&mut self, part: &Part, limit: Option<u64>, position: u64) -> Outcome {
        match self.open(part, limit, false).await {
            Ok((events, Opened::Journal(journal))) => {
                let processing = self.process(part, events, *journal, position);
                processing.await.unwrap_or_else(Outcome::from)
            }
            Ok(_) => unreachable!("only a check gives no journal"),
            Err(stop) => stop.into(),
        }
    }

    async fn process(
        &mut self,
        part: &Part,
        events: Events,
        journal: Journal,
        position: u64,
    ) -> Result<Outcome, BoxError> {
        let (
            Run {
                settings,
                cores,
                console,
                ..
            },
            setup,
        ) = (self.run, self.setup);
        let started = self.measured.take().map(|(started, ..)| started);
        let skips = settings.skips_bad_events;
        let window = Window::new(&setup.client, &setup.signatures(), skips);
        let pipeline = Pipeline {
            inputs: &part.inputs,
            keep: &self.run.plan.wanted.keep,
            skips_bad_events: skips,
            skips_bad_files: self.run.flags.skips_bad_files()
                && !self.run.flags.has_output_for_each(),
            aligned: settings.aligned,
            window: &window,
        };
        let started = started.unwrap_or_else(|| {
            let total = self.run.plan.inputs().map(InputFile::own_bytes).sum();
            console.start(total, position + events.mark().position);
            Instant::now()
        });
        let stage = self.workers.stage;
        let in_flight = window.most_events(stage.divide().events_per_task);
        let tasks = read::tasks_ahead(events, stage.divide(), skips, cores)?;
        let writer = Writer::start(journal, console.after(position), in_flight)?;
        let mut stop = tokio::select! {
            stop = pipeline.run(tasks, self.workers, &writer) => stop,
            stop = self.signals.next() => stop,
            () = writer.failed() => Stop::Finished,
        };

        let (measured, run) = (&mut self.measured, self.run);
        let ending = async {
            if matches!(stop, Stop::Finished)
                && let Err(error) = setup.confirm_weights().await
            {
                stop = error.into();
            }
            // The figures are taken before the sample runs, whose events are not the user's.
            let models = setup.models().into_iter().map(|(model, _)| model).collect();
            let stats = setup.client.stats();
            let findings = (!run.flags.has_output_for_each())
                .then(|| setup.comparer.findings(&stats, &part.inputs));
            *measured = Some((started, stats, findings));
            let first = |lack| run.first_rows.get(&run.plan, lack, stage, cores);
            let sample = sample::products(run.job.sample, stage, cores);
            writer.finish(stop, models, first, sample).await
        };
        Ok(self
            .signals
            .unless(ending)
            .await
            .unwrap_or_else(Outcome::from))
    }
}
