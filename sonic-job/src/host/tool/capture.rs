//! Reads events as a job does, and keeps the entries that it would send.

use std::path::Path;
use std::pin::pin;
use std::sync::Arc;

use futures_util::StreamExt;
use sonic_client::untyped::InputBatch;
use sonic_client::{BoxError, Cores};

use super::Session;
use crate::Job;
use crate::error::JobError;
use crate::flags::unique_bindings;
use crate::host::AnyModel;
use crate::read::{self, Events, Extent, InputFile, Wanted};

/// What to [capture](Session::capture).
pub struct Capture<'a> {
    /// The job whose entries are wanted, which a message may name.
    pub job: Job,
    /// The file of events.
    pub events: &'a Path,
    /// The values of `--column`.
    pub columns: &'a [(String, String)],
    /// Reading stops once there are so many entries.
    pub entries: usize,
    /// Reading also stops once the entries have so many bytes.
    pub bytes: usize,
}

impl Session {
    /// The entries that a job on `model` makes of the first events. No request is sent.
    pub fn capture(
        &self,
        model: &AnyModel,
        what: &Capture<'_>,
    ) -> Result<Vec<InputBatch>, BoxError> {
        let mut settings = self.job.clone();
        settings.columns.extend(unique_bindings(what.columns)?);
        settings.keep.clear();
        let program = model.program(&settings)?;
        let wanted = Wanted::new(program.event(), &settings, what.job.root_access())?;
        let sources = read::sources(&[what.events.to_owned()], None)?;
        let inputs: Arc<[_]> = InputFile::all(sources, Extent::default(), &wanted)?.into();

        self.until_interrupted(async {
            let stage = program.connect(&self.setup, &settings.file).await?;
            let events = Events::new(Arc::clone(&inputs), wanted);
            let mut tasks = pin!(read::tasks_ahead(
                events,
                stage.divide(),
                false,
                &Cores::all()
            )?);
            let (mut batches, mut entries, mut bytes) = (Vec::new(), 0, 0);
            while entries < what.entries
                && bytes < what.bytes
                && let Some(task) = tasks.next().await.transpose()?
            {
                let (mut batch, counts) =
                    stage.entries(task.work).expect("a model's stage has them");
                for (count, envelope) in counts.into_iter().zip(task.envelopes.into_each()) {
                    if let (Err(error), false) = (count, settings.skips_bad_events) {
                        return Err(
                            JobError::At(envelope.spot.within(&inputs), error.into()).into()
                        );
                    }
                }
                batch.truncate(what.entries - entries);
                entries += batch.len();
                bytes += (batch.read().columns().iter())
                    .map(|own| own.bytes().len())
                    .sum::<usize>();
                batches.push(batch);
            }
            Ok(batches)
        })?
    }
}
