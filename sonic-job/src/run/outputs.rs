//! Fills an output once the job's stage is connected, and ends the job.

use std::sync::Arc;
use std::time::Instant;

use sonic_client::{BoxError, Stats};

use super::Run;
use crate::compare::Findings;
use crate::error::JobError;
use crate::outcome::{Outcome, Stop};
use crate::pipeline::Pipeline;
use crate::plan::Part;
use crate::read::{self, Events, InputFile};
use crate::report::Speed;
use crate::resume::JobIdentity;
use crate::signals::Signals;
use crate::window::Window;
use crate::workers::Workers;
use crate::write::{Journal, Opened, Writer};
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
            if let (Some(files), Stop::Finished | Stop::AllFilesBad | Stop::AllRejected) =
                (files, &outcome.stop)
            {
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

    /// Opens the output, and passes over the events that an earlier run has done.
    pub(super) async fn open(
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
        let opened = self.signals.unless(opening).await?;
        let (events, opened) = opened.map_err(BoxError::from)??;
        if let Opened::Journal(journal) = &opened {
            let models = self.setup.models().into_iter().map(|(model, _)| model);
            journal.check_versions(&models.collect::<Vec<_>>())?;
        }
        Ok((events, opened))
    }

    /// `position` is the number of bytes in the inputs of earlier outputs.
    pub(super) async fn fill(&mut self, part: &Part, limit: Option<u64>, position: u64) -> Outcome {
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
        mut journal: Journal,
        position: u64,
    ) -> Result<Outcome, BoxError> {
        let (run, setup) = (self.run, self.setup);
        let (settings, cores, console) = (&run.settings, &run.cores, run.console);
        let started = self.measured.take().map(|(started, ..)| started);
        let skips = settings.skips_bad_events;
        let window = Window::new(&setup.client, &setup.signatures(), skips, cores);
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
        journal.models.clone_from(&setup.connected.borrow());
        let writer = Writer::start(journal, console.after(position), in_flight)?;
        let mut stop = tokio::select! {
            stop = pipeline.run(tasks, self.workers, &writer) => stop,
            stop = self.signals.next() => stop,
            () = writer.failed() => Stop::Finished,
        };

        let measured = &mut self.measured;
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
