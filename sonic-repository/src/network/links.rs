//! Keeps the names of those axes of a network that have to agree.
//!
//! An exporter may give one name to axes that need not, and no engine holds it to its word. A link
//! that is wrong would refuse good events, so a name is kept only where a trial bears it out.

use std::collections::BTreeMap;

use sonic_proto::DIMS_PREFIX;
use sonic_proto::inference::ModelParameter;
use sonic_schema::Side;

use super::interface::{Network, Port};

/// One variable axis of a network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The tensor's position among the network's inputs, or among its outputs.
    pub port: usize,
    /// The axis's position in the tensor's shape, with any batch axis.
    pub index: usize,
}

/// The axes that have one name.
#[derive(Clone, Debug, Default)]
pub struct Link {
    /// The exporter's name, made fit for a list.
    pub name: String,
    /// The axes of inputs, of which there is at least one.
    pub inputs: Vec<Axis>,
    /// The axes of outputs.
    pub outputs: Vec<Axis>,
}

/// Runs a network, with or without a batch axis, and gives what holds of the links that it claims.
pub type Confirm = fn(&Network, bool, Vec<Link>) -> Vec<Link>;

/// The config's parameters for the links among the tensors of `sides`.
pub(super) fn parameters(
    network: &Network,
    sides: &[Side],
    batches: bool,
    confirm: Confirm,
) -> BTreeMap<String, ModelParameter> {
    let is_a_link =
        |link: &Link| !link.inputs.is_empty() && link.inputs.len() + link.outputs.len() > 1;
    let mut links = named_axes(network, sides, batches);
    links.retain(is_a_link);
    if !links.is_empty() {
        links = confirm(network, batches, links);
    }
    let mut dims = BTreeMap::new();
    for link in links.iter().filter(|link| is_a_link(link)) {
        let inputs = link.inputs.iter().map(|own| (&network.inputs, own));
        let outputs = link.outputs.iter().map(|own| (&network.outputs, own));
        for (ports, axis) in inputs.chain(outputs) {
            let port = &ports[axis.port];
            let unnamed = || shape(port).iter().map(i64::to_string).collect::<Vec<_>>();
            dims.entry(&port.name).or_insert_with(unnamed)[axis.index].clone_from(&link.name);
        }
    }
    let parameter = |(tensor, dims): (&String, Vec<String>)| {
        let string_value = dims[usize::from(batches)..].join(", ");
        (
            format!("{DIMS_PREFIX}{tensor}"),
            ModelParameter { string_value },
        )
    };
    dims.into_iter().map(parameter).collect()
}

fn shape(port: &Port) -> &[i64] {
    let tensor = port.tensor.as_ref().ok();
    (tensor.and_then(|own| own.shape.as_deref())).unwrap_or_default()
}

fn named_axes(network: &Network, sides: &[Side], batches: bool) -> Vec<Link> {
    let mut links = BTreeMap::<_, Link>::new();
    for &side in sides {
        let ports = match side {
            Side::Input => &network.inputs,
            Side::Output => &network.outputs,
        };
        for (port, own) in ports.iter().enumerate() {
            // An input that is also an output has one parameter.
            if side == Side::Output && network.inputs.iter().any(|input| input.name == own.name) {
                continue;
            }
            let names = own.tensor.iter().flat_map(|tensor| &tensor.axis_names);
            for (index, (name, &size)) in names.zip(shape(own)).enumerate() {
                let name = name.replace([',', '[', ']'], " ").trim().to_owned();
                if size != -1 || (batches && index == 0) || is_placeholder(&name) {
                    continue;
                }
                let link = links.entry(name.clone()).or_default();
                link.name = name;
                match side {
                    Side::Input => link.inputs.push(Axis { port, index }),
                    Side::Output => link.outputs.push(Axis { port, index }),
                }
            }
        }
    }
    links.into_values().collect()
}

/// What exporters write for an axis that they know nothing of, such as `?`, `-1`, `None` or `unk__7`.
fn is_placeholder(name: &str) -> bool {
    !name.contains(char::is_alphabetic) || name == "None" || name.starts_with("unk__")
}
