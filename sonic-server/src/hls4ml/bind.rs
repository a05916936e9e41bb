//! Binds the tensors of a config to the arguments of a project.

use std::path::Path;

use sonic_proto::{Datatype, split_converter};
use sonic_schema::{Config, Side};

use super::pair::pair;
use super::project::Argument;
use super::wire::{Fixed, Wire};
use crate::emulation::Emulation;
use crate::error::Error;
use crate::tensor::Tensor;

/// How one tensor enters or leaves the simulation.
#[derive(Debug)]
pub(super) struct Binding {
    /// The tensor's position among the project's inputs, or among its outputs.
    pub argument: usize,
    pub wire: Wire,
    /// Whether a dimension that counts the entries comes before `dims`.
    pub has_batch: bool,
    dims: Vec<usize>,
}

impl Binding {
    pub(super) fn entry_len(&self) -> usize {
        self.dims.iter().product()
    }

    pub(super) fn shape(&self, entries: usize) -> Vec<usize> {
        let batch = self.has_batch.then_some(entries);
        batch.into_iter().chain(self.dims.iter().copied()).collect()
    }
}

pub(super) struct Binder<'a> {
    pub folder: &'a Path,
    pub config: &'a Config,
    pub emulation: &'a Emulation,
}

impl Binder<'_> {
    pub(super) fn bind_all(
        &self,
        side: Side,
        tensors: &mut [Tensor],
        arguments: &[Argument],
    ) -> Result<Vec<Binding>, Error> {
        let folder = self.folder.display();
        let misfit = |claim: &str, why: String| {
            Error::at(self.config.source().path(), format!("{claim}, but {why}"))
        };
        let claim = format!("its {side}s must pair with those of {folder}");
        let positions = pair(self.config, tensors, arguments).map_err(|why| misfit(&claim, why))?;

        let mut bindings = Vec::new();
        for (tensor, position) in tensors.iter_mut().zip(positions) {
            let (name, argument) = (tensor.bare_name(), &arguments[position]);
            let claim = format!("{side} `{name}` is `{}` of {folder}", argument.name);
            let binding = self.bind(tensor, argument, position);
            let binding = binding.map_err(|why| misfit(&claim, why))?;
            let remark = match binding.wire {
                Wire::Float => ", which no converter has, so it travels as FP32",
                _ => "",
            };
            tracing::info!("{claim}: {}{remark}", argument.precision);
            bindings.push(binding);
        }
        Ok(bindings)
    }

    fn bind(
        &self,
        tensor: &mut Tensor,
        argument: &Argument,
        position: usize,
    ) -> Result<Binding, String> {
        if tensor.optional {
            return Err("the config makes it optional".to_owned());
        }
        let (has_batch, dims) = match tensor.network_shape() {
            [-1, dims @ ..] => (true, dims),
            dims => (false, dims),
        };
        let sizes: Option<Vec<usize>> = dims.iter().map(|&dim| dim.try_into().ok()).collect();
        if (sizes.as_ref()).is_some_and(|sizes| is_before_transposing(sizes, argument)) {
            let reason = "the project has it with its channels last. Convert the network with \
                `channels_last_conversion='full'` and `transpose_outputs=True`";
            return Err(reason.to_owned());
        }
        let shape = &argument.shape;
        let Some(dims) = sizes.filter(|sizes| squeezed(sizes) == squeezed(shape)) else {
            return Err(format!("its shape is {dims:?} here and {shape:?} there"));
        };
        Ok(Binding {
            argument: position,
            wire: self.wire(tensor, &argument.precision)?,
            has_batch,
            dims,
        })
    }

    fn wire(&self, tensor: &mut Tensor, precision: &str) -> Result<Wire, String> {
        let datatype = tensor.datatype;
        if let Some(name) = self.emulation.named_converter(tensor.bare_name(), datatype) {
            return Err(format!(
                "it is given the converter `{name}`, and only the project can set its type"
            ));
        }
        tensor.emulated = true;
        match (split_converter(&tensor.name).1, Fixed::named(precision)) {
            (Some(suffix), Some(fixed)) if fixed.matches(suffix, datatype) => Ok(Wire::Bits(fixed)),
            (Some(suffix), _) => Err(format!(
                "it is `{suffix}` in {datatype} here and `{precision}` there"
            )),
            _ if datatype != Datatype::Fp32 => Err(format!(
                "it is {datatype} here, and a simulation is fed from FP32"
            )),
            (None, Some(fixed)) if self.emulation.client_converts => {
                tensor.announce(fixed.converter.name(), fixed.converter.wire_type());
                Ok(Wire::Bits(fixed))
            }
            (None, fixed) => {
                tensor.own_converter = Some(precision.to_owned());
                Ok(fixed.map_or(Wire::Float, Wire::Quantised))
            }
        }
    }
}

/// Whether `sizes` are those that the source network had, for values that the project moved.
fn is_before_transposing(sizes: &[usize], argument: &Argument) -> bool {
    let Some((&channels, others)) = argument.shape.split_last() else {
        return false;
    };
    let moves_values = argument.is_channels_last && 1 < channels && channels < argument.entry_len();
    moves_values && squeezed(sizes) == squeezed(&[&[channels], others].concat())
}

/// A dimension of 1 does not change where any value lies.
fn squeezed(sizes: &[usize]) -> Vec<usize> {
    sizes.iter().copied().filter(|&size| size != 1).collect()
}
