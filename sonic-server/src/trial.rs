//! Runs a network on made-up values, to see whether the rows of its first axis affect one another.
//!
//! A row must keep its very bits when the other rows change, and must stay close when it is alone.

use std::ops::Range;
use std::{iter, thread};

use fastrand::Rng;
use rten::{DataType, Model, NodeId, Value, ValueType};
use rten_tensor::{AsView, Layout, Tensor};
use sonic_repository::network::{Network, Port, Rows};
use sonic_schema::Datatype;
use sonic_text::printable;

/// The sizes to give the other variable axes, until the network takes one.
const LENGTHS: [usize; 3] = [32, 224, 1];

/// The first range suits indices and masks. The others reach both sides of most thresholds.
const RANGES: [Range<i8>; 3] = [0..2, -3..3, 0..100];

/// How far, as a share of an output's largest value, another batch size may move it by rounding.
const TOLERANCE: f32 = 0.01;

/// A step that is less than any made-up value lacks of the next integer.
const NEARBY: f32 = 0.001;

const MAX_NETWORK_BYTES: u64 = 2 << 30;
const MAX_ROW_LEN: usize = 1 << 24;

/// Tries whether a network's first axis is a batch. The same network always gets the same answer.
#[must_use]
pub fn trial(network: &Network) -> Rows {
    // rten may panic on a network that is damaged.
    let tried = thread::scope(|scope| scope.spawn(|| Trial::load(network)?.judge()).join());
    let rows = tried.unwrap_or_else(|_| Err("rten failed on the network".to_owned()));
    rows.unwrap_or_else(|why| Rows::Unknown(printable(&why)))
}

/// One row of each input, or of each output.
type Entry = Vec<Tensor>;

struct Trial<'a> {
    network: &'a Network,
    engine: Model,
}

impl<'a> Trial<'a> {
    fn load(network: &'a Network) -> Result<Self, String> {
        let path = &network.file.path;
        let weights = (network.weight_files.iter()).map(|name| path.with_file_name(name));
        let files = weights.chain([path.clone()]);
        let sizes = files.filter_map(|file| Some(file.metadata().ok()?.len()));
        if sizes.sum::<u64>() > MAX_NETWORK_BYTES {
            return Err("the network is larger than 2 GiB".to_owned());
        }
        let engine =
            Model::load_file(path).map_err(|error| format!("rten cannot load it: {error}"))?;
        Ok(Self { network, engine })
    }

    fn judge(&self) -> Result<Rows, String> {
        let mut random = Rng::with_seed(1);
        let mut refusal = None;
        for length in LENGTHS {
            let (mut has_run, mut has_responded) = (false, false);
            for range in &RANGES {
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
        range: &Range<i8>,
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

    fn entry(&self, length: usize, range: &Range<i8>, random: &mut Rng) -> Result<Entry, String> {
        let row = |port: &Port| {
            let tensor = port.tensor.as_ref().ok();
            let dims = tensor.and_then(|tensor| tensor.shape.as_ref()?.get(1..));
            let dims = dims.ok_or("an input has no declared shape")?.iter();
            let shape: Vec<_> = dims.map(|&dim| dim.try_into().unwrap_or(length)).collect();
            let len = shape.iter().copied().try_fold(1, usize::checked_mul);
            let len = len.filter(|&len| len <= MAX_ROW_LEN);
            let value = || f32::from(random.i8(range.clone())) + 0.01 + 0.98 * random.f32();
            let values = iter::repeat_with(value).take(len.ok_or("an input is too large")?);
            Ok(Tensor::from_data(&shape, values.collect::<Vec<_>>()))
        };
        self.network.inputs.iter().map(row).collect()
    }

    /// Runs the entries as one batch.
    fn answers(&self, batch: &[&Entry]) -> Result<Vec<Entry>, String> {
        let node = |port: &Port| self.engine.node_id(&port.name).map_err(|e| e.to_string());
        let mut inputs = Vec::new();
        for (position, port) in self.network.inputs.iter().enumerate() {
            let shape = [&[batch.len()], batch[0][position].shape()].concat();
            let values = batch.iter().flat_map(|entry| entry[position].iter());
            let floats = Tensor::from_data(&shape, values.copied().collect::<Vec<_>>());
            inputs.push((node(port)?, self.typed(floats, port, node(port)?).into()));
        }
        let outputs = self.network.outputs.iter().map(node);
        let outputs = outputs.collect::<Result<Vec<_>, _>>()?;
        let outputs = (self.engine.run(inputs, &outputs, None))
            .map_err(|error| format!("rten cannot run it: {error}"))?;

        let mut answers = vec![Entry::new(); batch.len()];
        for output in outputs {
            if output.shape().first() != Some(&batch.len()) {
                return Err("an output does not have a row for each row of the inputs".to_owned());
            }
            let output = as_floats(output)?;
            for (index, answer) in answers.iter_mut().enumerate() {
                answer.push(output.index_axis(0, index).to_tensor());
            }
        }
        Ok(answers)
    }

    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "any values will do"
    )]
    fn typed(&self, floats: Tensor, port: &Port, node: NodeId) -> Value {
        let is_bool = (port.tensor.as_ref()).is_ok_and(|own| own.datatype == Ok(Datatype::Bool));
        match self.engine.node_info(node).and_then(|info| info.dtype()) {
            Some(ValueType::Tensor(DataType::Float)) => floats.into(),
            Some(ValueType::Tensor(DataType::Int8)) => floats.map(|x| x.floor() as i8).into(),
            Some(ValueType::Tensor(DataType::UInt8)) => floats.map(|x| x.floor() as u8).into(),
            _ if is_bool => floats.map(|x| x.floor() as i32 & 1).into(),
            _ => floats.map(|x| x.floor() as i32).into(),
        }
    }
}

/// An entry in the same range whose every value is another, also as an integer.
fn mirrored(entry: &Entry, range: &Range<i8>) -> Entry {
    mapped(entry, |value| f32::from(range.start + range.end) - value)
}

fn mapped(entry: &Entry, change: impl Fn(f32) -> f32) -> Entry {
    let changed = |row: &Tensor| row.map(|&value| change(value));
    entry.iter().map(changed).collect()
}

#[expect(clippy::cast_precision_loss, reason = "they are only compared")]
fn as_floats(output: Value) -> Result<Tensor, String> {
    Ok(match output {
        Value::FloatTensor(tensor) => tensor,
        Value::Int32Tensor(tensor) => tensor.map(|&x| x as f32),
        Value::Int8Tensor(tensor) => tensor.map(|&x| x.into()),
        Value::UInt8Tensor(tensor) => tensor.map(|&x| x.into()),
        _ => return Err("an output is not a tensor".to_owned()),
    })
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
