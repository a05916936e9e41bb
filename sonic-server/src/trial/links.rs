//! Sees whether the axes that a network gives one name really have to agree.

use std::ops::Range;

use fastrand::Rng;
use rten_tensor::{AsView, Tensor};
use sonic_repository::network::{Axis, Link, Network};

use super::{Trial, declared, is_too_large, made_up};

/// Every way to divide a name's axes in two is tried, which for more would take too long.
const MOST_INPUT_AXES: usize = 7;

/// The sizes of first axes and of the others, until the network takes a pair.
const SIZES: [(usize, usize); 4] = [(2, 32), (32, 32), (2, 224), (2, 2)];

/// The values that an output's length must not depend on. An empty range stands for zeros.
const VALUES: [Range<i16>; 4] = [0..2, -3..3, 0..100, 0..0];

type Shapes = Vec<Vec<usize>>;

/// The links whose inputs the network takes at two lengths, and never at a mix of them. Each keeps
/// the outputs that had its length in every run. With no run, there is no link.
#[must_use]
pub fn confirm_links(network: &Network, batches: bool, mut links: Vec<Link>) -> Vec<Link> {
    links.retain(|link| link.inputs.len() <= MOST_INPUT_AXES);
    if links.is_empty() || is_too_large(network) {
        return Vec::new();
    }
    let confirmed = Trial::with(network, |trial| {
        for (first, other) in SIZES {
            let first = if batches { 1 } else { first };
            let shapes = base_shapes(network, &links, first, other)?;
            if trial.outputs(&shapes, &VALUES[0]).is_some() {
                let confirm = |link| trial.confirm(link, &shapes);
                return Ok(links.into_iter().filter_map(confirm).collect());
            }
        }
        Ok(Vec::new())
    });
    confirmed.unwrap_or_default()
}

/// A shape for each input, in which every link holds.
fn base_shapes(
    network: &Network,
    links: &[Link],
    first: usize,
    other: usize,
) -> Result<Shapes, String> {
    let size_at = |index| if index == 0 { first } else { other };
    let size = |(index, &size): (usize, &i64)| size.try_into().unwrap_or(size_at(index));
    let mut shapes = Shapes::new();
    for port in &network.inputs {
        shapes.push(declared(port)?.iter().enumerate().map(size).collect());
    }
    for Link { inputs, .. } in links {
        for axis in inputs {
            shapes[axis.port][axis.index] = size_at(inputs[0].index);
        }
    }
    Ok(shapes)
}

impl Trial<'_> {
    /// The network takes the shapes of `base`.
    fn confirm(&self, mut link: Link, base: &Shapes) -> Option<Link> {
        let size = |shapes: &Shapes, axis: &Axis| shapes[axis.port].get(axis.index).copied();
        // Each bit of `chosen` doubles one of the axes.
        let doubled = |chosen: usize| {
            let mut shapes = base.clone();
            for (bit, axis) in link.inputs.iter().enumerate() {
                shapes[axis.port][axis.index] <<= (chosen >> bit) & 1;
            }
            shapes
        };
        let all = (1 << link.inputs.len()) - 1;
        let longer = doubled(all);
        let control = self.outputs(&longer, &VALUES[0])?;
        if (1..all).any(|some| self.outputs(&doubled(some), &VALUES[0]).is_some()) {
            return None;
        }
        (link.outputs).retain(|axis| size(&control, axis) == size(&longer, &link.inputs[0]));
        for values in &VALUES {
            if !link.outputs.is_empty()
                && let Some(outputs) = self.outputs(base, values)
            {
                (link.outputs).retain(|axis| size(&outputs, axis) == size(base, &link.inputs[0]));
            }
        }
        Some(link)
    }

    /// The outputs' shapes, unless the network refuses inputs of these.
    fn outputs(&self, shapes: &Shapes, values: &Range<i16>) -> Option<Shapes> {
        let mut random = Rng::with_seed(1);
        let input = |shape: &Vec<usize>| match values {
            zeros if zeros.is_empty() => Ok(made_up(shape, &(0..1), &mut random)?.map(|_| 0.0)),
            values => made_up(shape, values, &mut random),
        };
        let inputs: Result<Vec<Tensor>, String> = shapes.iter().map(input).collect();
        let outputs = self.run(&inputs.ok()?).ok()?;
        Some(outputs.into_iter().map(|own| own.shape).collect())
    }
}
