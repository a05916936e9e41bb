//! What a client is told about a model, for bindings and for untyped calls alike.

use sonic_proto::{Interface, TensorInterface};

use super::{Dim, Model, Preprocess, Tensor};
use crate::Checksum;

impl Model {
    /// What a client is told about the model, but for the converters that options choose: those
    /// are Rust items, which only generated code can name.
    #[must_use]
    pub fn interface(&self) -> Interface {
        Interface {
            name: self.name.clone(),
            max_batch_size: self.max_batch_size,
            inputs: self.inputs.iter().map(interface).collect(),
            outputs: self.outputs.iter().map(interface).collect(),
            checksums: self.checksums.iter().map(keyed).collect(),
            version: self.version.clone(),
            preprocess: self.preprocess.as_ref().map(hash),
            sequence: self.kind.sequence,
            decoupled: self.kind.decoupled,
        }
    }
}

fn interface(tensor: &Tensor) -> TensorInterface {
    let size = |dim: &Dim| dim.size().and_then(|size| size.try_into().ok());
    TensorInterface {
        name: tensor.name.clone(),
        datatype: tensor.element,
        dims: (tensor.dims.iter().map(|dim| size(dim).unwrap_or(-1))).collect(),
        dim_names: tensor.dim_names.clone(),
        optional: tensor.optional,
        config_converter: tensor.config_converter.clone(),
    }
}

/// The key as a server's config has it, and the digest.
fn keyed(checksum: &Checksum) -> (String, String) {
    let key = match checksum.algorithm.as_str() {
        "" => checksum.file.clone(),
        algorithm => format!("{algorithm}:{}", checksum.file),
    };
    (key, checksum.digest.clone())
}

/// FNV-1a of all that decides the tensors. Jobs store it, so it must never change for the same file.
fn hash(preprocess: &Preprocess) -> String {
    let mut bytes = Vec::new();
    for input in &preprocess.inputs {
        bytes.extend((input.min_length as u64).to_le_bytes());
        bytes.extend((input.max_length as u64).to_le_bytes());
        for (feature, row) in &input.rows {
            bytes.extend(preprocess.features[*feature].name.bytes());
            bytes.extend(row.constants().map(f32::to_le_bytes).as_flattened());
        }
    }
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    let hash = bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, step);
    format!("{hash:016x}")
}
