//! A model's interface as constants.

use std::sync::Arc;

use crate::Datatype;
use crate::convert::Converter;
use crate::tensor::FixedPoint;

/// gRPC's limit on one message, and so on one entry.
pub(crate) const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;

/// The interface of a model, as its config gave it at compile time.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    pub(crate) name: &'static str,
    pub(crate) max_batch_size: usize,
    pub(crate) inputs: &'static [TensorSpec],
    pub(crate) outputs: &'static [TensorSpec],
    pub(crate) checksums: &'static [(&'static str, &'static str)],
    pub(crate) version: Option<&'static str>,
    pub(crate) preprocess: Option<&'static str>,
    pub(crate) decoupled: bool,
    /// The type of its correlation ids, if it takes sequences.
    pub(crate) sequence: Option<Datatype>,
}

impl Signature {
    /// `outputs` holds only those that have accessors.
    #[must_use]
    pub const fn new(
        name: &'static str,
        max_batch_size: usize,
        inputs: &'static [TensorSpec],
        outputs: &'static [TensorSpec],
    ) -> Self {
        Self {
            name,
            max_batch_size,
            inputs,
            outputs,
            checksums: &[],
            version: None,
            preprocess: None,
            decoupled: false,
            sequence: None,
        }
    }

    /// The checksum agent's parameters, with keys such as `MD5:1/model.onnx`.
    #[must_use]
    pub const fn checksums(mut self, checksums: &'static [(&'static str, &'static str)]) -> Self {
        self.checksums = checksums;
        self
    }

    /// The version to use unless the settings name one.
    #[must_use]
    pub const fn version(mut self, version: &'static str) -> Self {
        self.version = Some(version);
        self
    }

    /// A hash of the constants of `preprocess.json`, by which a resumed job notices a change.
    #[must_use]
    pub const fn preprocess(mut self, hash: &'static str) -> Self {
        self.preprocess = Some(hash);
        self
    }

    /// It answers a request with any number of responses.
    #[must_use]
    pub const fn decoupled(mut self) -> Self {
        self.decoupled = true;
        self
    }

    /// It takes sequences, whose correlation ids have this type.
    #[must_use]
    pub const fn sequence(mut self, id: Datatype) -> Self {
        self.sequence = Some(id);
        self
    }

    pub(crate) fn is_plain(&self) -> bool {
        !self.decoupled && self.sequence.is_none()
    }

    /// An output is omitted from a whole reply, so with an optional one a call would decide for others.
    pub(crate) fn can_merge(&self) -> bool {
        self.is_plain() && !self.outputs.iter().any(|output| output.optional)
    }

    pub(crate) fn batches(&self) -> bool {
        self.max_batch_size > 0
    }
}

/// One input or output.
#[derive(Clone, Copy, Debug)]
pub struct TensorSpec {
    pub(crate) name: &'static str,
    pub(crate) datatype: Datatype,
    pub(crate) dims: &'static [i64],
    pub(crate) optional: bool,
    pub(crate) converter: Option<ConverterChoice>,
    pub(crate) config_converter: Option<&'static str>,
    pub(crate) fixed_point: Option<FixedFormat>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ConverterChoice {
    Named(&'static str),
    Custom(fn() -> Arc<dyn Converter>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct FixedFormat {
    pub(crate) signed: bool,
    pub(crate) width: usize,
    pub(crate) integer_bits: u32,
}

impl TensorSpec {
    /// `name` has no converter suffix, and `datatype` is that of the elements that the producer
    /// sees. `dims` has no batch dimension, and -1 for a variable one.
    #[must_use]
    pub const fn new(name: &'static str, datatype: Datatype, dims: &'static [i64]) -> Self {
        Self {
            name,
            datatype,
            dims,
            optional: false,
            converter: None,
            config_converter: None,
            fixed_point: None,
        }
    }

    /// An input that may be left out, or an output that a reply may omit.
    #[must_use]
    pub const fn optional(mut self) -> Self {
        self.optional = true;
        self
    }

    /// The built-in converter that the derive's attribute names.
    #[must_use]
    pub const fn converter(mut self, name: &'static str) -> Self {
        self.converter = Some(ConverterChoice::Named(name));
        self
    }

    /// The user's converter that the derive's attribute names.
    #[must_use]
    pub const fn custom_converter<C: Converter + Default>(mut self) -> Self {
        self.converter = Some(ConverterChoice::Custom(|| Arc::new(C::default())));
        self
    }

    /// The converter in the suffix of the config's name for this tensor.
    #[must_use]
    pub const fn config_converter(mut self, name: &'static str) -> Self {
        self.config_converter = Some(name);
        self
    }

    /// The producer's elements are `T`, whatever `new` was told.
    #[must_use]
    pub const fn fixed_point<T: FixedPoint>(mut self) -> Self {
        self.datatype = T::DATATYPE;
        self.fixed_point = Some(FixedFormat {
            signed: T::SIGNED,
            width: 8 * size_of::<T>(),
            integer_bits: T::INTEGER_BITS,
        });
        self
    }

    /// The number of elements in an entry, if no dimension is variable.
    pub(crate) fn fixed_elements(&self) -> Option<usize> {
        self.dims.iter().try_fold(1_usize, |product, &dim| {
            product.checked_mul(usize::try_from(dim).ok()?)
        })
    }

    /// The size in bytes that every entry has, if there is one.
    pub(crate) fn stride(&self) -> Option<usize> {
        if self.optional {
            return None;
        }
        self.fixed_elements()?.checked_mul(self.datatype.size()?)
    }
}
