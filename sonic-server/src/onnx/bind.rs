//! Binds the tensors of a config to those of a network.

use rten::{DataType, NodeId};
use sonic_client::convert::{Conversion, Registry};
use sonic_proto::{Datatype, split_converter};
use sonic_schema::Config;

use super::codec::Codec;
use super::graph::Graph;
use crate::emulation::Emulation;
use crate::tensor::Tensor;

/// How one tensor enters or leaves the network.
#[derive(Debug)]
pub(super) struct Binding {
    /// `None` only for an optional input that the network does not let a caller set.
    pub node: Option<NodeId>,
    pub codec: Codec,
}

pub(super) struct Binder<'a> {
    pub config: &'a Config,
    pub graph: &'a Graph,
    pub emulation: Option<&'a Emulation>,
}

impl Binder<'_> {
    pub(super) fn inputs(&self, tensors: &mut [Tensor]) -> Result<Vec<Binding>, String> {
        let nodes = self.graph.model.input_ids();
        let bindings = self.bind_all("input", tensors, nodes)?;
        let is_bound = |node| bindings.iter().any(|binding| binding.node == Some(node));
        match nodes.iter().find(|&&node| !is_bound(node)) {
            None => Ok(bindings),
            Some(&node) => Err(format!(
                "{} has an input `{}`, which the config lacks",
                self.graph.path.display(),
                self.graph.name(node)
            )),
        }
    }

    pub(super) fn outputs(&self, tensors: &mut [Tensor]) -> Result<Vec<Binding>, String> {
        self.bind_all("output", tensors, self.graph.model.output_ids())
    }

    fn bind_all(
        &self,
        role: &str,
        tensors: &mut [Tensor],
        nodes: &[NodeId],
    ) -> Result<Vec<Binding>, String> {
        let bind = |tensor: &mut Tensor| {
            let name = tensor.name.clone();
            self.bind(tensor, nodes)
                .map_err(|reason| format!("{role} `{name}`: {reason}"))
        };
        tensors.iter_mut().map(bind).collect()
    }

    fn bind(&self, tensor: &mut Tensor, nodes: &[NodeId]) -> Result<Binding, String> {
        let file = self.graph.path.display();
        let (bare, suffix) = split_converter(&tensor.name);
        let names: Vec<_> = nodes.iter().map(|&node| self.graph.name(node)).collect();
        let find = |name: &str| Some(nodes[names.iter().position(|own| *own == name)?]);
        let node = find(&tensor.name).or_else(|| find(bare));
        if node.is_none() && !tensor.optional {
            let names = names.join(", ");
            return Err(format!("{file} has none of that name, only {names}"));
        }
        // A config cannot say that a tensor is a scalar, so Triton takes `dims: [ 1 ]` for one.
        if node.is_some_and(|node| self.graph.is_scalar(node))
            && tensor.shape.iter().all(|&size| size == 1)
        {
            tensor.reshape = Some(Vec::new());
        }
        let element_type = node.and_then(|node| self.graph.element_type(node));

        let datatype = tensor.datatype;
        let plain =
            Codec::plain(datatype).ok_or_else(|| format!("rten has no {datatype} tensors"))?;
        let emulated = match (suffix, self.emulation) {
            (Some(suffix), _) if element_type == Some(DataType::Float) => {
                let codec = self.follow_suffix(suffix, datatype)?;
                tensor.emulated = codec.is_some();
                codec
            }
            (None, Some(emulation)) => self.emulate(tensor, emulation)?,
            _ => None,
        };
        let codec = emulated.unwrap_or(plain);
        match element_type {
            Some(held) if held != codec.element_type() => Err(format!(
                "it is {datatype} here, but rten reads it from {file} as {held}"
            )),
            _ => Ok(Binding { node, codec }),
        }
    }

    /// An FPGA copy of a config already has the announced name and type, but the network is float.
    fn follow_suffix(&self, suffix: &str, datatype: Datatype) -> Result<Option<Codec>, String> {
        let built_in = Registry::default();
        let registry = self.emulation.map_or(&built_in, |own| &own.registry);
        Ok(match registry.find(suffix).map_err(|e| e.to_string())? {
            Conversion::Converted(converter) if converter.wire_type() == datatype => {
                Some(Codec::Converted(converter))
            }
            _ => None,
        })
    }

    fn emulate(&self, tensor: &mut Tensor, emulation: &Emulation) -> Result<Option<Codec>, String> {
        let Some(name) = emulation.choose(self.config, &tensor.name, tensor.datatype) else {
            return Ok(None);
        };
        tensor.emulated = true;
        match emulation.registry.find(name).map_err(|e| e.to_string())? {
            Conversion::Standard(datatype) if datatype == tensor.datatype => Ok(None),
            Conversion::Converted(converter) if tensor.datatype == Datatype::Fp32 => {
                Ok(Some(if emulation.client_converts {
                    tensor.announce(name, converter.wire_type());
                    Codec::Converted(converter)
                } else {
                    tensor.own_converter = Some(converter.name().to_owned());
                    Codec::Quantised(converter)
                }))
            }
            _ => Err(format!(
                "`{name}` does not convert a {} tensor",
                tensor.datatype
            )),
        }
    }
}
