//! Observes the calls of one model.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::WatchFlags;
use super::difference::Difference;
use super::range::Range;
use crate::read::Spot;
use sonic_client::untyped::{InputBatch, Model, Observer, OutputBatch};
use sonic_client::with_sources;
use sonic_client::{CallOptions, Error, Result};

tokio::task_local! {
    static EVENT: Option<Spot>;
}

/// Tells the taps which event the calls in `work` are for.
pub(crate) fn for_event<F: Future>(
    place: Option<Spot>,
    work: F,
) -> impl Future<Output = F::Output> {
    EVENT.scope(place, work)
}

fn current_event() -> Option<Spot> {
    EVENT.try_with(|place| *place).ok().flatten()
}

pub(super) struct Tap {
    pub(super) model: String,
    /// On the job's own side, and on the second.
    pub(super) versions: [Option<String>; 2],
    pub(super) seen: Mutex<Seen>,
    second: Option<Model>,
}

/// Each list is empty unless it was asked for.
pub(super) struct Seen {
    /// Of the inputs, and then of the outputs.
    pub(super) ranges: Vec<Range>,
    pub(super) differences: Vec<Difference>,
}

impl Tap {
    pub(super) fn attach(model: &Model, second: Option<&Model>, flags: &WatchFlags) -> Arc<Self> {
        let inputs = model
            .signature()
            .inputs
            .iter()
            .map(|spec| Range::new("input", spec.name));
        let outputs = model
            .signature()
            .outputs
            .iter()
            .map(|spec| Range::new("output", spec.name));
        let differences = second.into_iter().flat_map(|second| {
            let converters = [second.converters(), model.converters()];
            model.signature().outputs.iter().map(move |spec| {
                let used = converters
                    .iter()
                    .filter_map(|side| side.get(spec.name))
                    .flatten();
                Difference::new(spec.name, used.map(String::as_str), flags.tolerance)
            })
        });
        let tap = Arc::new(Self {
            model: model.name().to_owned(),
            versions: [model.version(), second.and_then(Model::version)],
            seen: Mutex::new(Seen {
                ranges: inputs.chain(outputs).filter(|_| flags.ranges).collect(),
                differences: differences.collect(),
            }),
            second: second.cloned(),
        });
        model.observe(Arc::clone(&tap) as _);
        tap
    }
}

impl Observer for Tap {
    fn observe<'a>(
        &'a self,
        inputs: InputBatch,
        options: Option<&'a CallOptions>,
        outputs: &'a OutputBatch,
    ) -> BoxFuture<'a, Result<()>> {
        let columns = inputs.read().columns().iter().chain(outputs.columns());
        for (range, column) in self.seen.lock().ranges.iter_mut().zip(columns) {
            range.add(column);
        }
        Box::pin(async move {
            let Some(second) = &self.second else {
                return Ok(());
            };
            let second = second.with(options.cloned().unwrap_or_default());
            // As the event's own error it could be skipped, and so go uncompared.
            let theirs = second.infer(inputs, None).await.map_err(|error| {
                Error::settings(format!(
                    "the compared side failed: {}",
                    with_sources(&error)
                ))
            })?;
            let pairs = outputs.columns().iter().zip(theirs.columns());
            for (difference, (ours, theirs)) in self.seen.lock().differences.iter_mut().zip(pairs) {
                difference.add(ours, theirs, current_event());
            }
            Ok(())
        })
    }
}
