//! Takes each of a model's inputs from the column of its name.

use std::ops::Range;

use arrow_array::StructArray;
use sonic_client::untyped::{InputBatch, Model, OutputBatch, Signature, TensorSpec};
use sonic_client::{Error, Result, with_sources};

use super::names::lasting;
use super::tensors::{InputNames, Tensors};
use super::{Results, by_datatype, each_row, fit};
use crate::columnar::Table;
use crate::event::{Field, Seed};
use crate::product::Datum;
use crate::read::Decoded;
use crate::stage::{Mapping, Run};

pub(crate) struct ByName {
    names: InputNames,
    results: Results,
}

pub(crate) enum Events {
    /// So many events of one entry each, and each input's bytes for them all.
    Plain(usize, Vec<Vec<u8>>),
    /// Each event, or why it is a bad one.
    Any(Vec<Result<Tensors, String>>),
}

impl ByName {
    pub(crate) fn new(signature: &Signature, results: Results) -> Self {
        let names = InputNames {
            specs: signature.inputs,
            names: lasting(signature.inputs.iter().map(|spec| spec.name)),
            are_lists: None,
        };
        Self { names, results }
    }

    /// The bytes of each input, if all are fixed in shape and every row is one good entry.
    fn plain(&self, table: &Table, rows: &Range<usize>) -> Option<Vec<Vec<u8>>> {
        let bytes = |spec: &TensorSpec| {
            spec.stride()?;
            by_datatype!(
                spec.datatype,
                |E| Some(bytemuck::cast_slice(&table.flat::<E>(spec, rows.clone())?).to_vec()),
                None
            )
        };
        self.names.specs.iter().map(bytes).collect()
    }
}

impl Mapping for ByName {
    type Event = Tensors;
    type Events = Events;
    type State = ();

    fn fields(&self) -> Field {
        let (specs, note) = (self.names.specs, self.results.noter());
        Field::read_by(self.names).checked_by(move |event, columns| {
            fit::check("input", event.members(), specs, columns).map(&note)
        })
    }

    fn connected_to(&self, model: &Model) -> Result<Self> {
        let results = self.results.asked_of(model);
        Ok(Self { results, ..*self })
    }

    fn seed(&self) -> impl Seed<Tensors> {
        self.names
    }

    fn gather(&self, decoded: Decoded<Tensors>) -> Events {
        Events::Any(match decoded {
            Decoded::Each(events, _) => {
                if let Some(first) = events.iter().flatten().next() {
                    self.results.noter()(first.batch.is_list());
                }
                let told = |event: Result<_>| event.map_err(|error| with_sources(&error));
                events.into_iter().map(told).collect()
            }
            Decoded::Rows(table, rows) => {
                if let Some(inputs) = self.plain(&table, &rows) {
                    return Events::Plain(rows.len(), inputs);
                }
                let is_list = |spec: &TensorSpec| table.lists(spec.name) > spec.dims.len();
                let are_lists = Some(self.names.specs.iter().any(is_list));
                let names = InputNames {
                    are_lists,
                    ..self.names
                };
                each_row(&table, rows, names)
            }
        })
    }

    fn fill(&self, events: &Events, inputs: &mut InputBatch) -> ((), Vec<Result<usize>>) {
        let counts = match events {
            Events::Plain(len, bytes) => {
                let slices: Vec<_> = bytes.iter().map(Vec::as_slice).collect();
                let added = inputs.extend_from_slices(&slices);
                added.expect("each input has an entry for each row");
                (0..*len).map(|_| Ok(1)).collect()
            }
            Events::Any(events) => {
                let push = |event: &Result<Tensors, String>| match event {
                    Ok(event) => event.push_to(inputs),
                    Err(problem) => Err(Error::event(problem.clone())),
                };
                events.iter().map(push).collect()
            }
        };
        ((), counts)
    }

    fn results(
        &self,
        events: &Events,
        (): &(),
        run: Run<'_>,
        outputs: &OutputBatch,
    ) -> Vec<Result<Option<Datum>>> {
        let result = |(event, entries): (usize, _)| {
            let is_list = match events {
                Events::Plain(..) => false,
                Events::Any(events) => events[event].as_ref().is_ok_and(|own| own.batch.is_list()),
            };
            self.results
                .of(outputs, entries, is_list, |_| false)
                .map(Some)
        };
        run.each().map(result).collect()
    }

    fn columns(&self, events: &Events, _: Run<'_>, outputs: &OutputBatch) -> Option<StructArray> {
        matches!(events, Events::Plain(..)).then(|| self.results.columns(outputs))?
    }

    fn examples(&self) -> Vec<Datum> {
        self.results.examples()
    }
}
