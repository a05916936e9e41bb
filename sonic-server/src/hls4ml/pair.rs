//! Finds which of a project's arguments each tensor of a config is.
//!
//! hls4ml renames tensors, and orders outputs as it computes them. So order is no evidence.

use sonic_schema::Config;
use sonic_text::quoted;

use super::project::Argument;
use crate::emulation::ARGUMENT_PREFIX;
use crate::tensor::Tensor;

/// The position of each tensor's argument.
pub(super) fn pair(
    config: &Config,
    tensors: &[Tensor],
    arguments: &[Argument],
) -> Result<Vec<usize>, String> {
    if tensors.len() != arguments.len() {
        return Err(format!("they are {}", listed(arguments)));
    }
    let mut positions = Vec::new();
    for tensor in tensors {
        positions.push(stated(config, tensor, arguments)?);
    }
    assign(&mut positions, tensors, arguments, has_name);
    // Where every other pairing is impossible, the one that is left is no guess.
    assign(&mut positions, tensors, arguments, has_len);
    if positions.iter().filter(|own| own.is_none()).count() == 1 {
        assign(&mut positions, tensors, arguments, |_, _| true);
    }

    for (tensor, &position) in tensors.iter().zip(&positions) {
        let Some(own) = position else {
            let name = tensor.bare_name();
            return Err(format!(
                "nothing shows which of {} is {}. Say so in the config, as in \
                 `parameters {{ key: \"{ARGUMENT_PREFIX}{name}\" value {{ string_value: \"NAME\" }} }}`",
                listed(arguments),
                quoted(name)
            ));
        };
        if positions.iter().filter(|&&other| other == position).count() > 1 {
            let name = quoted(&arguments[own].name);
            return Err(format!("two tensors are given {name}"));
        }
    }
    Ok(positions.into_iter().flatten().collect())
}

/// The arguments' names, each with that of the layer that makes it.
fn listed(arguments: &[Argument]) -> String {
    let described = arguments.iter().map(|argument| match &argument.layer {
        Some(layer) => format!("{} (from the layer {})", argument.name, quoted(layer)),
        None => argument.name.clone(),
    });
    described.collect::<Vec<_>>().join(", ")
}

fn stated(
    config: &Config,
    tensor: &Tensor,
    arguments: &[Argument],
) -> Result<Option<usize>, String> {
    let key = format!("{ARGUMENT_PREFIX}{}", tensor.bare_name());
    let Some(name) = config.parameters().get(&*key).copied() else {
        return Ok(None);
    };
    let position = (arguments.iter()).position(|own| own.name == name);
    position.map(Some).ok_or_else(|| {
        let (key, listed) = (quoted(&key), listed(arguments));
        format!("the parameter {key} names none of {listed}")
    })
}

/// Pairs each tensor and argument that are still free, and that `fit` each other and nothing else.
fn assign(
    positions: &mut [Option<usize>],
    tensors: &[Tensor],
    arguments: &[Argument],
    fit: impl Fn(&Tensor, &Argument) -> bool,
) {
    let mut pairs = Vec::new();
    for tensor in (0..tensors.len()).filter(|&own| positions[own].is_none()) {
        let free = (0..arguments.len()).filter(|&own| !positions.contains(&Some(own)));
        let fitting = free.filter(|&own| fit(&tensors[tensor], &arguments[own]));
        pairs.extend(fitting.map(|argument| (tensor, argument)));
    }
    for &(tensor, argument) in &pairs {
        let is_rival = |own: &&(usize, usize)| own.0 == tensor || own.1 == argument;
        if pairs.iter().filter(is_rival).count() == 1 {
            positions[tensor] = Some(argument);
        }
    }
}

/// hls4ml writes `_` for what C++ does not allow in a name.
fn has_name(tensor: &Tensor, argument: &Argument) -> bool {
    let name = (tensor.bare_name()).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    argument.name == name || argument.layer.as_ref() == Some(&name)
}

fn has_len(tensor: &Tensor, argument: &Argument) -> bool {
    let mut dims = (tensor.network_shape().iter()).filter_map(|&dim| usize::try_from(dim).ok());
    dims.try_fold(1, usize::checked_mul) == Some(argument.entry_len())
}
