//! Binds the tensors of a config to those of a network.

use rten::{DataType, NodeId};
use sonic_proto::inference::{ModelConfig, ModelTensorReshape};
use sonic_proto::{CONVERTER_MARKER, Datatype, split_converter};
use sonic_runtime::convert::{Conversion, Registry};

use crate::codec::Codec;
use crate::network::Network;
use crate::{Emulation, config};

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
    pub codec: Codec,
    /// `None` only for an optional input that the network does not let a caller set.
    pub node: Option<NodeId>,
}

impl Tensor {
    pub(crate) fn bare_name(&self) -> &str {
        split_converter(&self.name).0
    }

    /// CMSSW leaves the converter's suffix out of its requests.
    pub(crate) fn answers_to(&self, name: &str) -> bool {
        name == self.name || name == self.bare_name()
    }

    /// The network's shape for what a client sent.
    pub(crate) fn inner_shape(&self, sent: &[usize]) -> Option<Vec<usize>> {
        translate(
            sent,
            &self.shape,
            self.reshape.as_ref().unwrap_or(&self.shape),
        )
    }

    /// The client's shape for what the network made.
    pub(crate) fn outer_shape(&self, made: &[usize]) -> Option<Vec<usize>> {
        translate(
            made,
            self.reshape.as_ref().unwrap_or(&self.shape),
            &self.shape,
        )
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

pub(crate) struct Binder<'a> {
    pub config: &'a ModelConfig,
    pub network: &'a Network,
    pub emulation: Option<&'a Emulation>,
}

/// What a config says of an input and of an output alike.
struct Declared<'a> {
    name: &'a str,
    data_type: i32,
    dims: &'a [i64],
    reshape: Option<&'a ModelTensorReshape>,
    optional: bool,
}

impl Binder<'_> {
    pub(crate) fn inputs(&self) -> Result<Vec<Tensor>, String> {
        let declared = self.config.input.iter().map(|input| Declared {
            name: &input.name,
            data_type: input.data_type,
            dims: &input.dims,
            reshape: input.reshape.as_ref(),
            optional: input.optional,
        });
        let inputs = self.bind_all("input", declared, self.network.inputs())?;
        let is_bound = |node| inputs.iter().any(|input| input.node == Some(node));
        match self.network.inputs().iter().find(|&&node| !is_bound(node)) {
            None => Ok(inputs),
            Some(&node) => Err(format!(
                "{} has an input `{}`, which the config lacks",
                self.network.path.display(),
                self.network.name(node)
            )),
        }
    }

    pub(crate) fn outputs(&self) -> Result<Vec<Tensor>, String> {
        let declared = self.config.output.iter().map(|output| Declared {
            name: &output.name,
            data_type: output.data_type,
            dims: &output.dims,
            reshape: output.reshape.as_ref(),
            optional: false,
        });
        self.bind_all("output", declared, self.network.outputs())
    }

    fn bind_all<'a>(
        &self,
        role: &str,
        declared: impl Iterator<Item = Declared<'a>>,
        nodes: &[NodeId],
    ) -> Result<Vec<Tensor>, String> {
        let bind = |declared: Declared<'_>| {
            self.bind(&declared, nodes)
                .map_err(|reason| format!("{role} `{}`: {reason}", declared.name))
        };
        declared.map(bind).collect()
    }

    fn bind(&self, declared: &Declared<'_>, nodes: &[NodeId]) -> Result<Tensor, String> {
        let file = self.network.path.display();
        let (bare, suffix) = split_converter(declared.name);
        let find = |name| {
            nodes
                .iter()
                .copied()
                .find(|&node| self.network.name(node) == name)
        };
        let node = find(declared.name).or_else(|| find(bare));
        if node.is_none() && !declared.optional {
            let names: Vec<_> = nodes.iter().map(|&node| self.network.name(node)).collect();
            return Err(format!(
                "{file} has none of that name, only {}",
                names.join(", ")
            ));
        }
        let element_type = node.and_then(|node| self.network.element_type(node));

        let datatype = config::datatype(declared.data_type).ok_or("it has no valid data_type")?;
        let batched = |dims: &[i64]| {
            let batch = (self.config.max_batch_size > 0).then_some(-1);
            batch.into_iter().chain(dims.iter().copied()).collect()
        };
        let mut tensor = Tensor {
            name: declared.name.to_owned(),
            datatype,
            shape: batched(declared.dims),
            reshape: declared.reshape.map(|reshape| batched(&reshape.shape)),
            optional: declared.optional,
            emulated: false,
            codec: Codec::plain(datatype)
                .ok_or_else(|| format!("rten has no {datatype} tensors"))?,
            node,
        };
        match (suffix, self.emulation) {
            (Some(suffix), _) if element_type == Some(DataType::Float) => {
                self.follow_suffix(&mut tensor, suffix)?;
            }
            (None, Some(emulation)) => self.emulate(&mut tensor, emulation)?,
            _ => {}
        }

        match element_type {
            Some(held) if held != tensor.codec.element_type() => Err(format!(
                "it is {datatype} here, but rten reads it from {file} as {held}"
            )),
            _ => Ok(tensor),
        }
    }

    /// An FPGA copy of a config already has the announced name and type, but the network is float.
    fn follow_suffix(&self, tensor: &mut Tensor, suffix: &str) -> Result<(), String> {
        let built_in = Registry::default();
        let registry = self
            .emulation
            .map_or(&built_in, |emulation| &emulation.registry);
        if let Conversion::Converted(converter) =
            registry.find(suffix).map_err(|e| e.to_string())?
            && converter.wire_type() == tensor.datatype
        {
            tensor.codec = Codec::Converted(converter);
            tensor.emulated = true;
        }
        Ok(())
    }

    fn emulate(&self, tensor: &mut Tensor, emulation: &Emulation) -> Result<(), String> {
        let Some(name) = emulation.choose(self.config, &tensor.name, tensor.datatype) else {
            return Ok(());
        };
        match emulation.registry.find(name).map_err(|e| e.to_string())? {
            Conversion::Standard(datatype) if datatype == tensor.datatype => {}
            Conversion::Converted(converter) if tensor.datatype == Datatype::Fp32 => {
                tensor.codec = if emulation.client_converts {
                    tensor.name = format!("{}{CONVERTER_MARKER}{name}", tensor.name);
                    tensor.datatype = converter.wire_type();
                    Codec::Converted(converter)
                } else {
                    Codec::Quantised(converter)
                };
            }
            _ => {
                return Err(format!(
                    "`{name}` does not convert a {} tensor",
                    tensor.datatype
                ));
            }
        }
        tensor.emulated = true;
        Ok(())
    }
}
