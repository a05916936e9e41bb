//! A model's interface as plain data, which passes from a checked config to a client.

use crate::Datatype;

/// All that a client is told about a model.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interface {
    /// The name that servers know the model by.
    pub name: String,
    /// With 0, tensors have no batch axis.
    pub max_batch_size: usize,
    /// The inputs, in the config's order.
    pub inputs: Vec<TensorInterface>,
    /// The outputs that are asked for, in the config's order.
    pub outputs: Vec<TensorInterface>,
    /// The checksum agent's keys, such as `MD5:1/model.onnx`, each with its digest.
    pub checksums: Vec<(String, String)>,
    /// The version to use unless the settings name one.
    pub version: Option<String>,
    /// A hash of the constants of `preprocess.json`.
    pub preprocess: Option<String>,
    /// The type of the correlation ids, if the model takes sequences.
    pub sequence: Option<Datatype>,
    /// Whether a request gets any number of responses.
    pub decoupled: bool,
}

/// One input or output of an [`Interface`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorInterface {
    /// The name, with no converter suffix.
    pub name: String,
    /// The type that the user reads or writes.
    pub datatype: Datatype,
    /// One entry's shape, with -1 for a variable dimension.
    pub dims: Vec<i64>,
    /// The name of each dimension, or an empty string. The list is empty if none has one.
    pub dim_names: Vec<String>,
    /// Whether an entry or a reply may leave the tensor out.
    pub optional: bool,
    /// The converter in the suffix of the config's name.
    pub config_converter: Option<String>,
}
