//! Makes an event's result of its entries' outputs: a record of nested lists, and scores by label.

mod columns;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{iter, slice};

use sonic_client::tensor::Element;
use sonic_client::untyped::{Model, OutputBatch, Signature, TensorSpec};
use sonic_client::{Error, Result};

use super::by_datatype;
use super::names::lasting;
use crate::data::{Lists, Text, Value};
use crate::product::{Datum, Member};

/// The labels of an output.
#[derive(Clone, Debug)]
pub struct Scores {
    /// The result's field that has the values by label.
    pub name: String,
    /// The label of each element, from the first.
    pub labels: Vec<String>,
    /// How many elements one set of scores has, or `None` if each entry is one set.
    pub width: Option<usize>,
}

#[derive(Clone)]
pub(crate) struct Results {
    outputs: Vec<Output>,
    /// Whether the latest events gave lists of entries, as the examples then must.
    are_lists: Arc<AtomicBool>,
    /// Whether the results are the inputs as they are, for `--entries`.
    are_inputs: bool,
}

#[derive(Clone)]
struct Output {
    /// The output's place in the signature.
    index: usize,
    spec: &'static TensorSpec,
    /// The shape of an entry, with 1 for a variable dimension.
    least_dims: Vec<usize>,
    labels: Option<Labels>,
}

#[derive(Clone)]
struct Labels {
    name: &'static str,
    /// Each label with its element, in the order of the alphabet as in a scaffold's map.
    places: BTreeMap<&'static str, usize>,
    width: Option<usize>,
}

impl Results {
    /// `scores` has an item for each output.
    pub(crate) fn new(signature: &'static Signature, scores: &[Option<Scores>]) -> Self {
        Self::of_tensors(signature.outputs, scores)
    }

    pub(crate) fn of_inputs(signature: &'static Signature) -> Self {
        Self {
            are_inputs: true,
            ..Self::of_tensors(signature.inputs, &[])
        }
    }

    fn of_tensors(specs: &'static [TensorSpec], scores: &[Option<Scores>]) -> Self {
        let labels = |scores: &Scores| Labels {
            name: lasting([&*scores.name])[0],
            places: (lasting(scores.labels.iter().map(String::as_str))
                .iter()
                .copied())
            .zip(0..)
            .collect(),
            width: scores.width,
        };
        let output = |(index, spec): (usize, &'static TensorSpec)| Output {
            index,
            spec,
            least_dims: (spec.dims.iter().map(|&dim| dim.try_into().unwrap_or(1))).collect(),
            labels: scores.get(index).and_then(Option::as_ref).map(labels),
        };
        Self {
            outputs: specs.iter().enumerate().map(output).collect(),
            are_inputs: false,
            are_lists: Arc::default(),
        }
    }

    /// The results without the outputs that the model's settings leave out.
    pub(super) fn asked_of(&self, model: &Model) -> Self {
        let asked = || model.tensors_in_use().skip(model.signature().inputs.len());
        let mut results = self.clone();
        (results.outputs).retain(|output| asked().any(|name| name == output.spec.name));
        results
    }

    /// A function to tell whether events give lists of entries, once a schema or an event shows it.
    pub(super) fn noter(&self) -> impl Fn(bool) + use<> {
        let noted = Arc::clone(&self.are_lists);
        move |are_lists| noted.store(are_lists, Ordering::Relaxed)
    }

    /// One event's result. `is_blank` tells which of its entries, from 0, get zeros throughout.
    pub(super) fn of(
        &self,
        outputs: &OutputBatch,
        entries: Range<usize>,
        is_list: bool,
        is_blank: impl Fn(usize) -> bool,
    ) -> Result<Datum> {
        let mut members = Vec::with_capacity(self.outputs.len());
        for output in &self.outputs {
            let is_skipped = || !outputs.columns()[output.index].has(entries.start);
            let is_given = entries.is_empty()
                || (outputs.has(output.index) && !(self.are_inputs && is_skipped()));
            let own = entries.clone().filter(|_| is_given).map(|entry| {
                let (dims, mut flat) = output.entry(outputs, entry)?;
                if !self.are_inputs && is_blank(entry - entries.start) {
                    flat.fill(output.zero()?);
                }
                Ok((dims, flat))
            });
            output.add_to(&mut members, own, is_list && is_given)?;
        }
        Ok(Datum::Record(members))
    }

    pub(super) fn examples(&self) -> Vec<Datum> {
        let (mut members, is_list) = (Vec::new(), self.are_lists.load(Ordering::Relaxed));
        for output in &self.outputs {
            let dims = output.example_dims();
            let zeros = |zero| (&dims[..], vec![zero; dims.iter().product()]);
            let entry = output.zero().map(zeros);
            if output
                .add_to(&mut members, iter::once(entry), is_list)
                .is_err()
            {
                return Vec::new();
            }
        }
        vec![Datum::Record(members)]
    }
}

/// The dimensions of an entry, and its elements.
type Entry<'a> = (&'a [usize], Vec<Datum>);

impl Output {
    fn entry<'a>(&'a self, outputs: &'a OutputBatch, entry: usize) -> Result<Entry<'a>> {
        let (recorded, bytes) = outputs.columns()[self.index].entry(entry);
        let flat = by_datatype!(self.spec.datatype, |E| datums(E::cast(bytes)), {
            let strings = outputs.strings(self.index).at(entry).iter();
            let texts: Vec<_> = strings.map(|bytes| Text(bytes.to_vec())).collect();
            datums(&texts)
        });
        // A shape that never varies is not recorded.
        let dims = if recorded.is_empty() {
            &self.least_dims
        } else {
            recorded
        };
        Ok((dims, flat?))
    }

    /// A shape that shows every label, and every element that CSV has a column for.
    fn example_dims(&self) -> Vec<usize> {
        let labelled = self.labels.as_ref().and_then(|labels| {
            let past_last = || labels.places.values().max().map(|last| last + 1);
            labels.width.or_else(past_last)
        });
        let needed = labelled.unwrap_or(1);
        if self.least_dims.iter().product::<usize>() >= needed {
            return self.least_dims.clone();
        }
        let mut dims = vec![1; self.least_dims.len().max(1)];
        dims[0] = needed;
        dims
    }

    fn zero(&self) -> Result<Datum> {
        by_datatype!(
            self.spec.datatype,
            |E| datum(&E::default()),
            datum(&Text(Vec::new()))
        )
    }

    /// Adds the output's fields. With no entries and no list, the output is null.
    fn add_to<'a>(
        &self,
        members: &mut Vec<Member>,
        entries: impl Iterator<Item = Result<Entry<'a>>>,
        is_list: bool,
    ) -> Result<()> {
        let mut sets = Vec::new();
        let mut values = entries.map(|entry| {
            let (dims, flat) = entry?;
            if let Some(labels) = &self.labels {
                labels.add_sets(&flat, &mut sets);
            }
            Ok(nested(dims, flat))
        });
        let value = if is_list {
            Datum::List(values.collect::<Result<_>>()?)
        } else {
            values.next().transpose()?.unwrap_or(Datum::Null)
        };
        members.push((self.spec.name.into(), value));
        members.extend((self.labels.as_ref()).map(|own| (own.name.into(), Datum::List(sets))));
        Ok(())
    }
}

impl Labels {
    fn add_sets(&self, flat: &[Datum], sets: &mut Vec<Datum>) {
        let by_label = |set: &[Datum]| {
            let score = |(&label, &place): (&&'static str, &usize)| {
                Some((label.into(), set.get(place)?.clone()))
            };
            Datum::Record(self.places.iter().filter_map(score).collect())
        };
        match self.width {
            Some(width) => sets.extend(flat.chunks(width.max(1)).map(by_label)),
            None => sets.push(by_label(flat)),
        }
    }
}

fn datum<E: Value>(value: &E) -> Result<Datum> {
    Datum::of(&Lists(&[], slice::from_ref(value))).map_err(Error::event)
}

fn datums<E: Value>(values: &[E]) -> Result<Vec<Datum>> {
    let mut flat = Vec::with_capacity(values.len());
    for value in values {
        flat.push(datum(value)?);
    }
    Ok(flat)
}

fn nested(dims: &[usize], flat: Vec<Datum>) -> Datum {
    let [rows, inner @ ..] = dims else {
        return Datum::List(flat);
    };
    if inner.is_empty() {
        return Datum::List(flat);
    }
    let (stride, mut flat) = (inner.iter().product(), flat.into_iter());
    let row = |_| nested(inner, flat.by_ref().take(stride).collect());
    Datum::List((0..*rows).map(row).collect())
}
