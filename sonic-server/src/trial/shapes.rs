//! Sees whether a network runs here at all, and what shapes its outputs really have.

use fastrand::Rng;
use sonic_repository::network::{Network, Port};

use super::{LENGTHS, Trial, declared, is_too_large, made_up};
use crate::engine::Fault;

/// The shape of each output.
type Shapes = Vec<Vec<usize>>;

/// The outputs' shapes in two runs, between which the inputs' variable axes differ as far as the
/// network lets them. There are no runs if it takes no made-up values.
///
/// # Errors
///
/// If the engine at hand cannot run the network, whatever the values.
pub fn measure(network: &Network) -> Result<Vec<Shapes>, String> {
    if is_too_large(network) {
        return Ok(Vec::new());
    }
    Trial::with(network, |trial| {
        for length in LENGTHS {
            let Some(first) = trial.shapes(2, length)? else {
                continue;
            };
            for other_length in [2 * length, length] {
                if let Some(second) = trial.shapes(3, other_length)? {
                    return Ok(vec![first, second]);
                }
            }
        }
        Ok(Vec::new())
    })
}

impl Trial<'_> {
    /// `None` if the network does not take these sizes or values.
    fn shapes(&self, rows: usize, length: usize) -> Result<Option<Shapes>, String> {
        let mut random = Rng::with_seed(1);
        let input = |port: &Port| {
            let size = |(axis, &size): (usize, &i64)| {
                (size.try_into()).unwrap_or(if axis == 0 { rows } else { length })
            };
            let shape: Vec<_> = declared(port)?.iter().enumerate().map(size).collect();
            made_up(&shape, &(0..2), &mut random)
        };
        let inputs: Result<Vec<_>, _> = self.network.inputs.iter().map(input).collect();
        match inputs.map(|inputs| self.run(&inputs)) {
            Ok(Ok(outputs)) => Ok(Some(outputs.into_iter().map(|own| own.shape).collect())),
            Ok(Err(Fault::Unsupported(why))) => Err(why),
            _ => Ok(None),
        }
    }
}
