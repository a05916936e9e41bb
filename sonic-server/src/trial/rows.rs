//! Sees whether the rows of a network's first axis affect one another.
//!
//! A row must keep its very bits when the other rows change, and must stay close when it is alone.

use std::iter;
use std::ops::Range;

use fastrand::Rng;
use rten_tensor::{AsView, Layout, Tensor};
use sonic_repository::network::{Network, Port, Rows};

use super::{LENGTHS, Trial, declared, is_too_large, made_up, values};
use crate::engine::Fault;

/// The first range suits indices and masks. The others reach both sides of most thresholds.
const RANGES: [Range<i16>; 3] = [0..2, -3..3, 0..100];

/// Each is tried only while no range has moved an answer. The first suits a softmax that saturates,
/// and the others a tree that cuts on raw energies.
const LAST_RESORTS: [Range<i16>; 4] = [0..1, -1000..1000, -30_000..30_000, 0..30_000];

/// How far, as a share of an output's largest value, another batch size may move it by rounding.
const TOLERANCE: f32 = 0.01;

/// A step that is less than any made-up value lacks of the next integer.
const NEARBY: f32 = 0.001;

/// Tries whether a network's first axis is a batch. The same network always gets the same answer.
#[must_use]
pub fn trial(network: &Network) -> Rows {
    if is_too_large(network) {
        return Rows::Unknown("the network is larger than 2 GiB".to_owned());
    }
    Trial::with(network, Trial::judge).unwrap_or_else(Rows::Unknown)
}

/// One row of each input, or of each output.
type Entry = Vec<Tensor>;

impl Trial<'_> {
    fn judge(&self) -> Result<Rows, String> {
        let mut random = Rng::with_seed(1);
        let mut refusal = None;
        for length in LENGTHS {
            let (mut has_run, mut has_responded) = (false, false);
            for range in RANGES.iter().chain(&LAST_RESORTS) {
                if LAST_RESORTS.contains(range) && (has_responded || !has_run) {
                    break;
                }
                let mut make = || self.entry(length, range, &mut random);
                let entries = [make()?, make()?, make()?];
                // These values or this length may be none that the network takes.
                let together = match self.answers(&entries.each_ref()) {
                    Ok(together) => together,
                    Err(why) => {
                        refusal.get_or_insert(why);
                        continue;
                    }
                };
                if let Some(output) = self.mixed_output(&entries, &together, range)? {
                    return Ok(Rows::Mixed(self.network.outputs[output].name.clone()));
                }
                has_run = true;
                has_responded |= (together.iter())
                    .any(|other| first_difference(other, &together[0], 0.0).is_some());
            }
            if has_responded {
                return Ok(Rows::Independent);
            } else if has_run {
                return Err("the network gave every row the same answer".to_owned());
            }
        }
        Err(refusal.unwrap_or_default())
    }

    /// The position of an output in which one of `entries` depends on the others.
    fn mixed_output(
        &self,
        entries: &[Entry; 3],
        together: &[Entry],
        range: &Range<i16>,
    ) -> Result<Option<usize>, String> {
        let others = entries.each_ref().map(|entry| mirrored(entry, range));
        let [first, middle, last] = entries;
        // Random rows lie far apart, and a graph network relates only those that lie close.
        let neighbour = mapped(middle, |value| value + NEARBY);
        let variations: [(&[&Entry], _, _, _); 4] = [
            (&[&neighbour, middle, middle], 1, 1, 0.0),
            (&[first, &others[1], &others[2]], 0, 0, 0.0),
            (&[&others[0], &others[1], last], 2, 2, 0.0),
            (&[middle], 0, 1, TOLERANCE),
        ];
        for (batch, now, before, tolerance) in variations {
            let answers = self.answers(batch)?;
            if let Some(output) = first_difference(&answers[now], &together[before], tolerance) {
                return Ok(Some(output));
            }
        }
        Ok(None)
    }

    fn entry(&self, length: usize, range: &Range<i16>, random: &mut Rng) -> Result<Entry, String> {
        let row = |port: &Port| {
            let dims = declared(port)?.iter().skip(1);
            let shape: Vec<_> = dims.map(|&dim| dim.try_into().unwrap_or(length)).collect();
            made_up(&shape, range, random)
        };
        self.network.inputs.iter().map(row).collect()
    }

    /// Runs the entries as one batch.
    fn answers(&self, batch: &[&Entry]) -> Result<Vec<Entry>, String> {
        let stacked = |position: usize| {
            let shape = [&[batch.len()], batch[0][position].shape()].concat();
            let values = batch.iter().flat_map(|entry| entry[position].iter());
            Tensor::from_data(&shape, values.copied().collect::<Vec<_>>())
        };
        let inputs: Vec<_> = (0..self.network.inputs.len()).map(stacked).collect();
        let outputs = self.run(&inputs).map_err(|fault| match fault {
            Fault::Unsupported(why) => why,
            Fault::Input(_, why) | Fault::Network(why) | Fault::Output(_, why) => {
                format!("it does not run on made-up values: {why}")
            }
        })?;

        let mut answers = vec![Entry::new(); batch.len()];
        for output in outputs {
            if output.shape.first() != Some(&batch.len()) {
                return Err("an output does not have a row for each row of the inputs".to_owned());
            }
            let output: Tensor = Tensor::from_data(&output.shape, values::floats(&output));
            for (index, answer) in answers.iter_mut().enumerate() {
                answer.push(output.index_axis(0, index).to_tensor());
            }
        }
        Ok(answers)
    }
}

/// An entry in the same range whose every value is another, also as an integer.
fn mirrored(entry: &Entry, range: &Range<i16>) -> Entry {
    mapped(entry, |value| f32::from(range.start + range.end) - value)
}

fn mapped(entry: &Entry, change: impl Fn(f32) -> f32) -> Entry {
    let changed = |row: &Tensor| row.map(|&value| change(value));
    entry.iter().map(changed).collect()
}

/// The position of the first output in which two answers differ.
fn first_difference(left: &Entry, right: &Entry, tolerance: f32) -> Option<usize> {
    iter::zip(left, right).position(|(left, right)| {
        let finite = right.iter().filter(|value| value.is_finite());
        let allowed = tolerance * finite.fold(0.0, |largest, value| value.abs().max(largest));
        let agree = |(a, b): (&f32, &f32)| {
            a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()) || (a - b).abs() <= allowed
        };
        left.shape() != right.shape() || !iter::zip(left.iter(), right.iter()).all(agree)
    })
}
