//! A model's inputs and outputs, as clients see them.

use sonic_proto::{CONVERTER_MARKER, Datatype, split_converter};
use sonic_schema::{Config, DeclaredTensor};

/// A model's tensors, in the config's order.
#[derive(Debug)]
pub(crate) struct Tensors {
    pub inputs: Vec<Tensor>,
    pub outputs: Vec<Tensor>,
}

impl Tensors {
    /// The tensors as the config declares them, before any emulation.
    pub(crate) fn of(config: &Config) -> Result<Self, String> {
        let batch = (config.max_batch_size() > 0).then_some(-1);
        let batched = |dims: &[i64]| [batch.as_slice(), dims].concat();
        let tensor = |declared: &DeclaredTensor<'_>| {
            let invalid = || format!("`{}` has no valid data_type", declared.name);
            Ok::<_, String>(Tensor {
                name: declared.name.to_owned(),
                datatype: declared.datatype.ok_or_else(invalid)?,
                shape: batched(&declared.dims),
                reshape: declared.reshape.as_deref().map(batched),
                optional: declared.optional,
                emulated: false,
                own_converter: None,
            })
        };
        let sides = [config.inputs(), config.outputs()];
        let [inputs, outputs] = sides.map(|side| side.iter().map(tensor).collect::<Result<_, _>>());
        Ok(Self {
            inputs: inputs?,
            outputs: outputs?,
        })
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Tensor> {
        self.inputs.iter().chain(&self.outputs)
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
    /// Whether the tensor was given a converter.
    pub emulated: bool,
    /// The type through which this server passes a tensor that travels as `FP32`.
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
    let differs = |(&size, dim): (&usize, Option<usize>)| dim.is_some_and(|dim| dim != size);
    if sizes.len() != from.len() || pairs.clone().any(differs) {
        return None;
    }
    let mut variable = pairs.filter_map(|(&size, dim)| dim.is_none().then_some(size));
    let filled = to.iter().map(|dim| fixed(dim).or_else(|| variable.next()));
    filled.collect()
}
