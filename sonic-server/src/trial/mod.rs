//! Runs a network on made-up values, to learn what its file does not say.

mod links;
mod rows;
mod shapes;
mod values;

use std::ops::Range;
use std::sync::Arc;
use std::{iter, thread};

use fastrand::Rng;
use rten_tensor::{AsView, Layout, Tensor};
use sonic_repository::network::{Network, Port};
use sonic_text::printable;

pub use self::links::confirm_links;
pub use self::rows::trial;
pub use self::shapes::measure;
use crate::array::Array;
use crate::engine::Fault;
use crate::runner::{self, Runner};
use crate::threads::Threads;

/// The sizes to give the variable axes after the first, until the network takes one.
const LENGTHS: [usize; 3] = [32, 224, 1];

const MAX_NETWORK_BYTES: u64 = 2 << 30;
const MAX_TENSOR_LEN: usize = 1 << 24;

struct Trial<'a> {
    network: &'a Network,
    runner: Arc<dyn Runner>,
}

/// Whether loading the network would take too long for what a trial tells.
fn is_too_large(network: &Network) -> bool {
    let path = &network.file.path;
    let weights = (network.weight_files.iter()).map(|name| path.with_file_name(name));
    let files = weights.chain([path.clone()]);
    let sizes = files.filter_map(|file| Some(file.metadata().ok()?.len()));
    sizes.sum::<u64>() > MAX_NETWORK_BYTES
}

impl<'a> Trial<'a> {
    /// Loads the network for `work`. An error is safe to print.
    fn with<T: Send>(
        network: &'a Network,
        work: impl FnOnce(&Self) -> Result<T, String> + Send,
    ) -> Result<T, String> {
        let loading = || {
            let runner = runner::load(network)?;
            work(&Self { network, runner })
        };
        // rten may panic on a network that is damaged.
        let tried = thread::scope(|scope| scope.spawn(loading).join());
        let tried = tried.unwrap_or_else(|_| Err("the engine failed on the network".to_owned()));
        tried.map_err(|why| printable(&why))
    }

    /// Gives all the outputs, for a tensor for each input.
    fn run(&self, inputs: &[Tensor]) -> Result<Vec<Array>, Fault> {
        let mut given = Vec::new();
        for (position, (port, floats)) in iter::zip(&self.network.inputs, inputs).enumerate() {
            let lacking = || Fault::Input(position, "the protocol lacks its type".to_owned());
            let datatype = port.datatype().ok_or_else(lacking)?;
            let array = Array {
                datatype,
                shape: floats.shape().to_vec(),
                data: values::typed(&floats.to_vec(), datatype),
            };
            given.push((port.name.as_str(), array));
        }
        let outputs = self.network.outputs.iter().map(|port| port.name.as_str());
        (self.runner).run(&given, &outputs.collect::<Vec<_>>(), &Threads::One)
    }
}

/// The shape that the file gives an input.
fn declared(port: &Port) -> Result<&[i64], String> {
    let shape = (port.tensor.as_ref().ok()).and_then(|tensor| tensor.shape.as_deref());
    shape.ok_or_else(|| "an input has no declared shape".to_owned())
}

/// Values that lie between the integers of `range`.
fn made_up(shape: &[usize], range: &Range<i16>, random: &mut Rng) -> Result<Tensor, String> {
    let len = shape.iter().copied().try_fold(1, usize::checked_mul);
    let len = len.filter(|&len| len <= MAX_TENSOR_LEN);
    let value = || f32::from(random.i16(range.clone())) + 0.01 + 0.98 * random.f32();
    let values = iter::repeat_with(value).take(len.ok_or("an input is too large")?);
    Ok(Tensor::from_data(shape, values.collect::<Vec<_>>()))
}
