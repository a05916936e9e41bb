//! The entries that a server is loaded with, and the requests that are made of them.

use std::collections::HashMap;
use std::path::Path;

use sonic_client::BoxError;
use sonic_client::untyped::{InputBatch, Model};
use sonic_job::host::AnyModel;
use sonic_job::host::tool::{Arguments, Capture, Session};

use crate::made_up::MadeUp;
use crate::run;

/// How many entries are kept, and how large they may be between them.
const MOST_ENTRIES: usize = 4096;
const MOST_BYTES: usize = 64 << 20;

/// Made-up entries differ only in their values, so fewer will do.
const MADE_UP_ELEMENTS: usize = 1 << 20;

/// How many different requests take turns.
const MOST_REQUESTS: usize = 256;

/// A batch's index, and the index of an entry in it.
type Place = (usize, usize);

/// There is at least one entry.
pub(super) struct Entries {
    batches: Vec<InputBatch>,
    /// The entries of each shape, since only those can share a request.
    groups: Vec<Vec<Place>>,
    /// The bytes of the largest entry.
    pub(super) largest: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("the events give the model no entries")]
pub(super) struct NoEntries;

impl Entries {
    pub(super) fn made_up(made_up: &MadeUp, model: &Model) -> Result<Self, BoxError> {
        let signature = model.signature();
        let fitting = MADE_UP_ELEMENTS / made_up.entry_elements(signature).max(1);
        let mut given: Vec<_> = signature.inputs.iter().map(|_| None).collect();
        made_up.fill(signature, &mut given, Some(fitting.clamp(1, MOST_ENTRIES)))?;
        let batch = Arguments::new(signature, given)?.to_batch(model)?;
        Ok(Self::new(vec![batch])?)
    }

    pub(super) fn of_events(
        session: &Session,
        model: &AnyModel,
        events: &Path,
        columns: &[(String, String)],
    ) -> Result<Self, BoxError> {
        let what = Capture {
            job: run::job(),
            events,
            columns,
            entries: MOST_ENTRIES,
            bytes: MOST_BYTES,
        };
        Ok(Self::new(session.capture(model, &what)?)?)
    }

    fn new(batches: Vec<InputBatch>) -> Result<Self, NoEntries> {
        let (mut groups, mut group_of_shape) = (Vec::<Vec<Place>>::new(), HashMap::new());
        let mut largest = 1;
        for (number, batch) in batches.iter().enumerate() {
            for index in 0..batch.len() {
                let columns = batch.read().columns().iter();
                let inputs = columns.map(|own| own.has(index).then(|| own.entry(index)));
                let sizes = inputs.clone().flatten().map(|(_, bytes)| bytes.len());
                largest = largest.max(sizes.sum());
                let shape: Vec<_> = inputs.map(|input| input.map(|(dims, _)| dims)).collect();
                let group = *group_of_shape.entry(shape).or_insert(groups.len());
                groups.resize_with(groups.len().max(group + 1), Vec::new);
                groups[group].push((number, index));
            }
        }
        if groups.is_empty() {
            return Err(NoEntries);
        }
        Ok(Self {
            batches,
            groups,
            largest,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.groups.iter().map(Vec::len).sum()
    }

    pub(super) fn shapes(&self) -> usize {
        self.groups.len()
    }

    /// Requests of `size` entries each, in which a shape is about as common as among the entries.
    pub(super) fn requests(&self, model: &Model, size: usize) -> Vec<InputBatch> {
        let fitting = MOST_BYTES / self.largest.saturating_mul(size);
        let count = fitting
            .min(MOST_ENTRIES * 16 / size)
            .clamp(1, MOST_REQUESTS);
        let starts = |group| (0..Vec::len(group)).map(move |start| (group, start));
        let mut starts: Vec<_> = self.groups.iter().flat_map(starts).collect();
        fastrand::Rng::with_seed(0).shuffle(&mut starts);
        let request = |(group, start): (&Vec<Place>, usize)| {
            let mut request = model.inputs();
            for &(number, index) in group.iter().cycle().skip(start).take(size) {
                request.extend_from_batch(&self.batches[number], index..index + 1);
            }
            request
        };
        starts.into_iter().take(count).map(request).collect()
    }
}
