//! Observes the calls of one model.

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use sonic_client::untyped::{InputBatch, Model, Observer, OutputBatch};
use sonic_client::{CallOptions, Error, Result, with_sources};

use super::CompareFlags;
use super::difference::Difference;
use super::range::Range;

pub(super) struct Tap {
    pub(super) model: String,
    /// The model's version on the job's own side, and on the second.
    pub(super) versions: [Option<String>; 2],
    second: Option<Model>,
    /// With `--ranges`, a range for each input and then for each output.
    pub(super) ranges: Mutex<Vec<Range>>,
    /// With a second side, a difference for each output.
    pub(super) differences: Mutex<Vec<Difference>>,
}

impl Tap {
    pub(super) fn new(model: &Model, second: Option<Model>, flags: &CompareFlags) -> Self {
        let signature = model.signature();
        let inputs = (signature.inputs.iter()).map(|spec| Range::new("input", spec.name));
        let outputs = (signature.outputs.iter()).map(|spec| Range::new("output", spec.name));
        let differences = second.iter().flat_map(|second| {
            let sides = [second.converters(), model.converters()];
            signature.outputs.iter().map(move |spec| {
                let used = sides.iter().filter_map(|side| side.get(spec.name));
                let converters = used.flatten().map(String::as_str);
                Difference::new(spec.name, converters, flags.tolerance)
            })
        });
        Self {
            model: model.name().to_owned(),
            versions: [model.version(), second.as_ref().and_then(Model::version)],
            ranges: Mutex::new(inputs.chain(outputs).filter(|_| flags.ranges).collect()),
            differences: Mutex::new(differences.collect()),
            second,
        }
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
        for (range, column) in self.ranges.lock().iter_mut().zip(columns) {
            range.add(column);
        }
        Box::pin(async move {
            let Some(second) = &self.second else {
                return Ok(());
            };
            let second = second.with(options.cloned().unwrap_or_default());
            // As the event's own error it could be skipped, and so go uncompared.
            let theirs = second.infer(inputs, None).await.map_err(|error| {
                let cause = with_sources(&error);
                Error::settings(format!("the compared side failed: {cause}"))
            })?;
            let pairs = outputs.columns().iter().zip(theirs.columns());
            for (difference, (ours, theirs)) in self.differences.lock().iter_mut().zip(pairs) {
                difference.add(ours, theirs);
            }
            Ok(())
        })
    }
}
