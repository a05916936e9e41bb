//! Binds the tensors of a config to those of a network.

use sonic_client::convert::{Conversion, Registry};
use sonic_proto::{Datatype, split_converter};
use sonic_repository::network::{Network, Port};
use sonic_schema::{Config, Side};

use super::codec::Codec;
use crate::emulation::Emulation;
use crate::error::Error;
use crate::tensor::Tensor;

/// How one tensor enters or leaves the network.
#[derive(Debug)]
pub(super) struct Binding {
    /// The network's name for the tensor.
    pub name: String,
    /// The tensor's type in the network.
    pub datatype: Datatype,
    pub codec: Codec,
}

/// Asks only that names and types fit, since a config may be written for another backend's copy of
/// the network. Shapes are compared in each run.
pub(super) struct Binder<'a> {
    pub config: &'a Config,
    pub network: &'a Network,
    pub emulation: Option<&'a Emulation>,
}

impl Binder<'_> {
    pub(super) fn bind_all(
        &self,
        side: Side,
        tensors: &mut [Tensor],
    ) -> Result<Vec<Binding>, Error> {
        let misfit = |reason| Error::at(self.config.source().path(), reason);
        let network = self.network;
        let ports: Vec<_> = match side {
            Side::Input => network.inputs.iter().chain(&network.defaults).collect(),
            Side::Output => network.outputs.iter().collect(),
        };
        let mut bindings = Vec::new();
        for tensor in tensors {
            let subject = format!("{side} `{}`", tensor.name);
            let binding = self.bind(tensor, &ports);
            bindings.push(binding.map_err(|reason| misfit(format!("{subject}: {reason}")))?);
        }
        let is_unbound = |port: &&Port| bindings.iter().all(|own| own.name != port.name);
        if side == Side::Input
            && let Some(Port { name, .. }) = network.inputs.iter().find(is_unbound)
        {
            let file = network.file.path.display();
            let reason = format!("{file} has an input `{name}`, which the config lacks");
            return Err(misfit(reason));
        }
        Ok(bindings)
    }

    fn bind(&self, tensor: &mut Tensor, ports: &[&Port]) -> Result<Binding, String> {
        let (file, datatype) = (self.network.file.path.display(), tensor.datatype);
        let (bare, suffix) = split_converter(&tensor.name);
        let find = |name: &str| ports.iter().find(|port| port.name == name);
        let (name, held) = match find(&tensor.name).or_else(|| find(bare)) {
            Some(port) => {
                let held = port.datatype();
                let held =
                    held.ok_or_else(|| format!("in {file} it is no tensor of Triton's types"))?;
                // A config cannot say that a tensor is a scalar, so Triton takes `dims: [ 1 ]` for one.
                let shape = port.tensor.as_ref().ok().and_then(|own| own.shape.as_ref());
                if shape.is_some_and(Vec::is_empty) && tensor.shape.iter().all(|&size| size == 1) {
                    tensor.reshape = Some(Vec::new());
                }
                (port.name.clone(), held)
            }
            // The engine refuses a request that does not leave it out.
            None if tensor.optional => (bare.to_owned(), datatype),
            None => {
                let names: Vec<_> = ports.iter().map(|port| port.name.as_str()).collect();
                let names = names.join(", ");
                return Err(format!("{file} has none of that name, only {names}"));
            }
        };

        let followed = match suffix {
            Some(suffix) if held == Datatype::Fp32 => self.follow_suffix(suffix, datatype)?,
            _ => None,
        };
        if followed.is_none() && held != datatype {
            return Err(format!("it is {datatype} here, but {held} in {file}"));
        }
        tensor.emulated = followed.is_some();
        let codec = match (suffix, self.emulation) {
            (None, Some(emulation)) => self.emulate(tensor, emulation)?,
            _ => followed,
        };
        Ok(Binding {
            name,
            datatype: held,
            codec: codec.unwrap_or(Codec::Unchanged),
        })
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
