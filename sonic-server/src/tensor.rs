//! A model's inputs and outputs, as clients see them.

use sonic_proto::inference::{ModelConfig, ModelTensorReshape};
use sonic_proto::{CONVERTER_MARKER, Datatype, numbered_datatype, split_converter};

/// In the config's order.
pub(crate) struct Tensors {
    pub inputs: Vec<Tensor>,
    pub outputs: Vec<Tensor>,
}

impl Tensors {
    /// As the config declares them, before any emulation.
    pub(crate) fn of(config: &ModelConfig) -> Result<Self, String> {
        let batched = |dims: &[i64]| {
            let batch = (config.max_batch_size > 0).then_some(-1);
            batch.into_iter().chain(dims.iter().copied()).collect()
        };
        let tensor = |name: &str,
                      data_type,
                      dims: &[i64],
                      reshape: Option<&ModelTensorReshape>,
                      optional| {
            let datatype = numbered_datatype(data_type);
            Ok(Tensor {
                name: name.to_owned(),
                datatype: datatype.ok_or_else(|| format!("`{name}` has no valid data_type"))?,
                shape: batched(dims),
                reshape: reshape.map(|reshape| batched(&reshape.shape)),
                optional,
                emulated: false,
                own_converter: None,
            })
        };
        let inputs = (config.input.iter()).map(|t| {
            tensor(
                &t.name,
                t.data_type,
                &t.dims,
                t.reshape.as_ref(),
                t.optional,
            )
        });
        let outputs = (config.output.iter())
            .map(|t| tensor(&t.name, t.data_type, &t.dims, t.reshape.as_ref(), false));
        Ok(Self {
            inputs: inputs.collect::<Result<_, String>>()?,
            outputs: outputs.collect::<Result<_, String>>()?,
        })
    }
}

/// An input or an output, with the name and type that clients see.
#[derive(Debug)]
pub(crate) struct Tensor {
    pub name: String,
    pub datatype: Datatype,
    /// Begins with -1 if the model batches.
    pub shape: Vec<i64>,
    /// The shape that the network has instead, with as many -1s.
    pub reshape: Option<Vec<i64>>,
    pub optional: bool,
    /// Whether it was given a converter.
    pub emulated: bool,
    /// The type through which this server passes it, while it travels as `FP32`.
    pub own_converter: Option<String>,
}

impl Tensor {
    pub(crate) fn bare_name(&self) -> &str {
        split_converter(&self.name).0
    }

    /// CMSSW leaves the converter's suffix out of its requests.
    pub(crate) fn answers_to(&self, name: &str) -> bool {
        name == self.name || name == self.bare_name()
    }

    /// Tells clients to convert this tensor themselves.
    pub(crate) fn announce(&mut self, converter: &str, wire_type: Datatype) {
        self.name = format!("{}{CONVERTER_MARKER}{converter}", self.name);
        self.datatype = wire_type;
    }

    pub(crate) fn network_shape(&self) -> &[i64] {
        self.reshape.as_ref().unwrap_or(&self.shape)
    }

    /// The network's shape for what a client sent.
    pub(crate) fn inner_shape(&self, sent: &[usize]) -> Option<Vec<usize>> {
        translate(sent, &self.shape, self.network_shape())
    }

    /// The client's shape for what the network made.
    pub(crate) fn outer_shape(&self, made: &[usize]) -> Option<Vec<usize>> {
        translate(made, self.network_shape(), &self.shape)
    }
}

/// Checks `sizes` against the pattern `from`, and fills the -1s of `to` with those of `from`.
fn translate(sizes: &[usize], from: &[i64], to: &[i64]) -> Option<Vec<usize>> {
    let fixed = |dim: &i64| usize::try_from(*dim).ok();
    let pairs = sizes.iter().zip(from.iter().map(fixed));
    if sizes.len() != from.len()
        || pairs
            .clone()
            .any(|(&size, dim)| dim.is_some_and(|dim| dim != size))
    {
        return None;
    }
    let mut variable = pairs
        .filter(|(_, dim)| dim.is_none())
        .map(|(&size, _)| size);
    to.iter()
        .map(|dim| fixed(dim).or_else(|| variable.next()))
        .collect()
}
