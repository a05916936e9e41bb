//! Binds the tensors of a config to those of a network.

use std::path::Path;

use rten::{DataType, NodeId, NodeInfo, ValueType};
use sonic_client::convert::{Conversion, Registry};
use sonic_proto::{Datatype, split_converter};
use sonic_schema::{Config, Side};

use super::codec::Codec;
use crate::emulation::Emulation;
use crate::error::Error;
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
    /// The network's file.
    pub path: &'a Path,
    pub model: &'a rten::Model,
    pub emulation: Option<&'a Emulation>,
}

impl Binder<'_> {
    pub(super) fn bind_all(
        &self,
        side: Side,
        tensors: &mut [Tensor],
    ) -> Result<Vec<Binding>, Error> {
        let misfit = |reason| Error::at(self.config.source().path(), reason);
        let nodes = match side {
            Side::Input => self.model.input_ids(),
            Side::Output => self.model.output_ids(),
        };
        let mut bindings = Vec::new();
        for tensor in tensors {
            let subject = format!("{side} `{}`", tensor.name);
            let binding = self.bind(tensor, nodes);
            bindings.push(binding.map_err(|reason| misfit(format!("{subject}: {reason}")))?);
        }
        let is_bound = |node| bindings.iter().any(|binding| binding.node == Some(node));
        if side == Side::Input
            && let Some(&node) = nodes.iter().find(|&&node| !is_bound(node))
        {
            let (file, name) = (self.path.display(), self.name(node));
            let reason = format!("{file} has an input `{name}`, which the config lacks");
            return Err(misfit(reason));
        }
        Ok(bindings)
    }

    fn name(&self, node: NodeId) -> &str {
        let info = self.model.node_info(node);
        info.and_then(|info| info.name()).unwrap_or_default()
    }

    fn bind(&self, tensor: &mut Tensor, nodes: &[NodeId]) -> Result<Binding, String> {
        let file = self.path.display();
        let (bare, suffix) = split_converter(&tensor.name);
        let names: Vec<_> = nodes.iter().map(|&node| self.name(node)).collect();
        let find = |name: &str| Some(nodes[names.iter().position(|own| *own == name)?]);
        let node = find(&tensor.name).or_else(|| find(bare));
        if node.is_none() && !tensor.optional {
            let names = names.join(", ");
            return Err(format!("{file} has none of that name, only {names}"));
        }
        let info = node.and_then(|node| self.model.node_info(node));
        // A config cannot say that a tensor is a scalar, so Triton takes `dims: [ 1 ]` for one.
        let shape = info.as_ref().and_then(NodeInfo::shape);
        if shape.is_some_and(|own| own.is_empty()) && tensor.shape.iter().all(|&size| size == 1) {
            tensor.reshape = Some(Vec::new());
        }
        let element_type = match info.and_then(|info| info.dtype()) {
            Some(ValueType::Tensor(element)) => Some(element),
            _ => None,
        };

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
        let datatype = tensor.datatype;
        let converter = match emulation.registry.find(name).map_err(|e| e.to_string())? {
            Conversion::Standard(own) if own == datatype => return Ok(None),
            Conversion::Converted(converter) if datatype == Datatype::Fp32 => converter,
            _ => return Err(format!("`{name}` does not convert a {datatype} tensor")),
        };
        if emulation.client_converts {
            tensor.announce(name, converter.wire_type());
            Ok(Some(Codec::Converted(converter)))
        } else {
            tensor.own_converter = Some(converter.name().to_owned());
            Ok(Some(Codec::Quantised(converter)))
        }
    }
}
