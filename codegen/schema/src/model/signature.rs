//! What a client is told about a model, call by call of the runtime's builders.
//!
//! The emitter prints these calls, and `check --server` makes them, so neither decides anything.

use super::{Dim, Model, Preprocess, Tensor};
use crate::{Checksum, Datatype};

/// The runtime's `Signature`: the arguments of `new`, and the calls that follow it.
#[derive(Clone, Debug)]
pub struct Signature<'a> {
    /// The name that servers know the model by.
    pub name: &'a str,
    /// With 0, tensors have no batch axis.
    pub max_batch_size: usize,
    /// One for each of the model's inputs, in order.
    pub inputs: Vec<TensorSpec<'a>>,
    /// One for each of the model's selected outputs, in order.
    pub outputs: Vec<TensorSpec<'a>>,
    /// The calls, in order.
    pub calls: Vec<SignatureCall<'a>>,
}

/// A method of the runtime's `Signature`, with its argument.
#[derive(Clone, Debug)]
pub enum SignatureCall<'a> {
    /// Each key, and its digest.
    Checksums(Vec<(String, &'a str)>),
    /// The version to use unless the settings name one.
    Version(&'a str),
    /// A hash of the constants of `preprocess.json`.
    Preprocess(String),
    /// The type of the correlation ids.
    Sequence(Datatype),
    /// A request gets any number of responses.
    Decoupled,
}

/// The runtime's `TensorSpec`: the arguments of `new`, and the calls that follow it.
#[derive(Clone, Debug)]
pub struct TensorSpec<'a> {
    /// The name, with no converter suffix.
    pub name: &'a str,
    /// The type that the user reads or writes.
    pub element: Datatype,
    /// One entry's shape.
    pub dims: &'a [Dim],
    /// The calls, in order.
    pub calls: Vec<TensorCall<'a>>,
}

/// A method of the runtime's `TensorSpec`, with its argument.
#[derive(Clone, Debug)]
pub enum TensorCall<'a> {
    /// The tensor may be left out.
    Optional,
    /// The converter in the suffix of the config's name.
    ConfigConverter(&'a str),
}

impl Model {
    /// What a client is told about it, but for the converters that options choose: those are
    /// Rust items, which only generated code can name.
    #[must_use]
    pub fn signature(&self) -> Signature<'_> {
        let checksums: Vec<_> = self.checksums.iter().map(keyed).collect();
        let calls = [
            (!checksums.is_empty()).then_some(SignatureCall::Checksums(checksums)),
            self.version.as_deref().map(SignatureCall::Version),
            (self.preprocess.as_ref().map(hash)).map(SignatureCall::Preprocess),
            self.kind.sequence.map(SignatureCall::Sequence),
            self.kind.decoupled.then_some(SignatureCall::Decoupled),
        ];
        Signature {
            name: &self.name,
            max_batch_size: self.max_batch_size,
            inputs: self.inputs.iter().map(spec).collect(),
            outputs: self.outputs.iter().map(spec).collect(),
            calls: calls.into_iter().flatten().collect(),
        }
    }
}

fn spec(tensor: &Tensor) -> TensorSpec<'_> {
    let calls = [
        tensor.optional.then_some(TensorCall::Optional),
        (tensor.config_converter.as_deref()).map(TensorCall::ConfigConverter),
    ];
    TensorSpec {
        name: &tensor.name,
        element: tensor.element,
        dims: &tensor.dims,
        calls: calls.into_iter().flatten().collect(),
    }
}

/// The key as a server's config has it, and the digest.
fn keyed(checksum: &Checksum) -> (String, &str) {
    let key = match checksum.algorithm.as_str() {
        "" => checksum.file.clone(),
        algorithm => format!("{algorithm}:{}", checksum.file),
    };
    (key, &checksum.digest)
}

/// FNV-1a of all that decides the tensors. Jobs store it, so it must never change for the same file.
fn hash(preprocess: &Preprocess) -> String {
    let mut bytes = Vec::new();
    for input in &preprocess.inputs {
        bytes.extend(
            [input.min_length, input.max_length]
                .map(|length| (length as u64).to_le_bytes())
                .as_flattened(),
        );
        for (feature, row) in &input.rows {
            bytes.extend(preprocess.features[*feature].name.bytes());
            bytes.extend(row.constants().map(f32::to_le_bytes).as_flattened());
        }
    }
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    format!(
        "{:016x}",
        bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, step)
    )
}
