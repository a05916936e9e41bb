//! Made-up values for a model's inputs.

use clap::Args;
use fastrand::Rng;
use sonic_client::Datatype;
use sonic_client::settings::without_tokens;
use sonic_client::untyped::{Signature, TensorSpec};
use sonic_job::data::Scalar;
use sonic_job::host::tool::Argument;
use sonic_text::{quoted, suggest};

/// The most elements that are made up for one input.
const MOST_ELEMENTS: usize = 1 << 27;

const WORDS: [&str; 8] = [
    "muon", "jet", "tau", "photon", "track", "vertex", "hit", "run",
];

/// How values are made up. Each command says when its group `made_up` applies.
#[derive(Args)]
#[group(id = "made_up", multiple = true)]
#[command(about = None, long_about = None)]
pub(crate) struct MadeUp {
    /// The size of each variable dimension of made-up values
    #[arg(long, value_name = "N", default_value_t = 16)]
    size: usize,

    /// The shape of one made-up entry of this input, in place of --size; repeatable
    #[arg(long, value_name = "NAME=N,N", value_parser = named_shape)]
    shape: Vec<(String, Vec<usize>)>,

    /// The seed of made-up values
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum MadeUpError {
    #[error("--shape: the model has no input {}; {}", quoted(&without_tokens(.0)), .1)]
    Unknown(String, String),
    #[error("--shape: {} is given, and so is not made up", quoted(.0))]
    Given(&'static str),
    #[error("--shape: an entry of {} has the shape {:?}, which {:?} does not fit", quoted(.0.name), .0.dims, .1)]
    Misfit(&'static TensorSpec, Vec<usize>),
    #[error("{} would have the shape {:?}, but at most {MOST_ELEMENTS} values are made up", quoted(.0), .1)]
    TooLarge(&'static str, Vec<usize>),
    #[error("cannot make up {}", quoted(.0))]
    Refused(&'static str, #[source] Box<sonic_client::Error>),
}

fn named_shape(text: &str) -> Result<(String, Vec<usize>), &'static str> {
    let parsed = text.rsplit_once('=').and_then(|(name, sizes)| {
        let sizes = sizes.split(',').map(|size| size.trim().parse().ok());
        Some((name.to_owned(), sizes.collect::<Option<_>>()?))
    });
    parsed.ok_or("expected a name and sizes, as in points=2,100")
}

impl MadeUp {
    /// Makes up each input that is not `given`, as one entry or as a `batch` of them. An optional
    /// input is left out unless `--shape` names it.
    pub(crate) fn fill(
        &self,
        signature: &'static Signature,
        given: &mut [Option<Argument>],
        batch: Option<usize>,
    ) -> Result<(), MadeUpError> {
        let names = signature.inputs.iter().map(|spec| spec.name);
        for (name, _) in &self.shape {
            if !names.clone().any(|own| own == name) {
                return Err(MadeUpError::Unknown(name.clone(), suggest(name, names)));
            }
        }
        let mut random = Rng::with_seed(self.seed);
        for (spec, argument) in signature.inputs.iter().zip(given) {
            if argument.is_some() && self.chosen_shape(spec).is_some() {
                return Err(MadeUpError::Given(spec.name));
            }
            if argument.is_some() || !self.covers(spec) {
                continue;
            }
            let shape = [batch.as_slice(), &self.entry_shape(spec)?].concat();
            if elements(&shape) > MOST_ELEMENTS {
                return Err(MadeUpError::TooLarge(spec.name, shape));
            }
            let made = Argument::from_array(spec, &shape, &mut |_| value(spec, &mut random));
            *argument = Some(made.map_err(|error| MadeUpError::Refused(spec.name, error.into()))?);
        }
        Ok(())
    }

    /// About how many elements one entry has, in all its inputs.
    pub(crate) fn entry_elements(&self, signature: &'static Signature) -> usize {
        let made_up = signature.inputs.iter().filter(|spec| self.covers(spec));
        let shapes = made_up.filter_map(|spec| self.entry_shape(spec).ok());
        shapes.fold(0, |sum, shape| elements(&shape).saturating_add(sum))
    }

    fn covers(&self, spec: &TensorSpec) -> bool {
        !spec.optional || self.chosen_shape(spec).is_some()
    }

    fn chosen_shape(&self, spec: &TensorSpec) -> Option<&[usize]> {
        let (_, shape) = self.shape.iter().rfind(|(name, _)| name == spec.name)?;
        Some(shape)
    }

    fn entry_shape(&self, spec: &'static TensorSpec) -> Result<Vec<usize>, MadeUpError> {
        let fixed = spec.dims.iter().map(|&dim| usize::try_from(dim).ok());
        let Some(shape) = self.chosen_shape(spec) else {
            return Ok(fixed.map(|dim| dim.unwrap_or(self.size)).collect());
        };
        let fits = |(dim, &size): (Option<usize>, _)| dim.is_none_or(|dim| dim == size);
        if shape.len() == spec.dims.len() && fixed.zip(shape).all(fits) {
            Ok(shape.to_vec())
        } else {
            Err(MadeUpError::Misfit(spec, shape.to_vec()))
        }
    }
}

/// An empty dimension counts as 1, so that it cannot hide a huge one.
fn elements(shape: &[usize]) -> usize {
    (shape.iter()).fold(1, |product, &size| size.max(1).saturating_mul(product))
}

/// Only 0 is an index into every table, and networks also make indices of floats, by truncating them.
fn value(spec: &TensorSpec, random: &mut Rng) -> Scalar<'static> {
    match spec.datatype {
        Datatype::Fp32 | Datatype::Fp64 => Scalar::Float(random.f32().into()),
        // Finer steps could round up to 1.
        Datatype::Fp16 | Datatype::Bf16 => Scalar::Float(f64::from(random.u8(..)) / 256.0),
        Datatype::Bool => Scalar::Bool(random.bool()),
        Datatype::Bytes => Scalar::Bytes(WORDS[random.usize(..WORDS.len())].as_bytes()),
        _ => Scalar::Integer(0),
    }
}
