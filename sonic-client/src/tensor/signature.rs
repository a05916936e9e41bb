//! A model's interface as a value, which the derive declares as a constant.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use sonic_proto::{Interface, TensorInterface};

use super::FixedPoint;
use crate::Datatype;
use crate::convert::Converter;

/// gRPC's limit on one message, and so on one entry.
pub(crate) const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;

/// An [`Interface`] that lasts as long as the program, and that can be a constant.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "`Interface` describes the fields")]
pub struct Signature {
    pub name: &'static str,
    pub max_batch_size: usize,
    pub inputs: &'static [TensorSpec],
    pub outputs: &'static [TensorSpec],
    pub checksums: &'static [(&'static str, &'static str)],
    pub version: Option<&'static str>,
    pub preprocess: Option<&'static str>,
    pub decoupled: bool,
    pub sequence: Option<Datatype>,
}

impl Signature {
    /// The signature of a model that is known only at run time. Equal interfaces share one, so a
    /// program that asks again and again does not grow.
    #[must_use]
    pub fn of(interface: Interface) -> &'static Self {
        static KNOWN: LazyLock<Mutex<HashMap<&Interface, &Signature>>> =
            LazyLock::new(Mutex::default);
        let mut known = KNOWN.lock();
        if let Some(signature) = known.get(&interface) {
            return signature;
        }
        let interface: &Interface = Box::leak(Box::new(interface));
        let specs = |tensors: &'static [_]| tensors.iter().map(TensorSpec::of).collect::<Vec<_>>();
        let inputs = specs(&interface.inputs).leak();
        let outputs = specs(&interface.outputs).leak();
        let checksums = (interface.checksums.iter()).map(|(key, digest)| (&**key, &**digest));
        let signature = Box::leak(Box::new(Self {
            checksums: checksums.collect::<Vec<_>>().leak(),
            version: interface.version.as_deref(),
            preprocess: interface.preprocess.as_deref(),
            decoupled: interface.decoupled,
            sequence: interface.sequence,
            ..Self::new(&interface.name, interface.max_batch_size, inputs, outputs)
        }));
        known.insert(interface, signature);
        signature
    }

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

    /// Marks a model that answers a request with any number of responses.
    #[must_use]
    pub const fn decoupled(mut self) -> Self {
        self.decoupled = true;
        self
    }

    /// Marks a model that takes sequences, whose correlation ids have this type.
    #[must_use]
    pub const fn sequence(mut self, id: Datatype) -> Self {
        self.sequence = Some(id);
        self
    }

    /// Whether the model answers each request once, and remembers nothing.
    #[must_use]
    pub fn is_plain(&self) -> bool {
        !self.decoupled && self.sequence.is_none()
    }

    /// Whether calls may share a request. An output is omitted from a whole reply, so with an
    /// optional one a call would decide for others.
    #[must_use]
    pub fn can_merge(&self) -> bool {
        self.is_plain() && !self.outputs.iter().any(|output| output.optional)
    }

    pub(crate) fn batches(&self) -> bool {
        self.max_batch_size > 0
    }
}

/// One input or output of a [`Signature`].
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "`TensorInterface` describes the other fields")]
pub struct TensorSpec {
    pub name: &'static str,
    pub datatype: Datatype,
    pub dims: &'static [i64],
    pub optional: bool,
    pub(crate) dim_names: &'static [&'static str],
    pub(crate) converter: Option<ConverterChoice>,
    pub(crate) config_converter: Option<&'static str>,
    /// The format of the elements, if they are of a type of the `fixed` crate.
    pub fixed_point: Option<FixedFormat>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ConverterChoice {
    Named(&'static str),
    Custom(fn() -> Arc<dyn Converter>),
}

/// How a fixed-point element uses its bits.
#[derive(Clone, Copy, Debug)]
pub struct FixedFormat {
    /// Whether the first bit is a sign.
    pub signed: bool,
    /// The number of bits.
    pub width: usize,
    /// How many of the bits are before the point.
    pub integer_bits: u32,
}

impl TensorSpec {
    fn of(tensor: &'static TensorInterface) -> Self {
        let dim_names = tensor.dim_names.iter().map(String::as_str);
        Self {
            dim_names: dim_names.collect::<Vec<_>>().leak(),
            optional: tensor.optional,
            config_converter: tensor.config_converter.as_deref(),
            ..Self::new(&tensor.name, tensor.datatype, &tensor.dims)
        }
    }

    /// `name` has no converter suffix, and `datatype` is that of the elements that the producer
    /// sees. `dims` has no batch dimension, and -1 for a variable one.
    #[must_use]
    pub const fn new(name: &'static str, datatype: Datatype, dims: &'static [i64]) -> Self {
        Self {
            name,
            datatype,
            dims,
            optional: false,
            dim_names: &[],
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

    /// A name for each dimension, or an empty string. Those of one name have one length in an entry.
    #[must_use]
    pub const fn dim_names(mut self, names: &'static [&'static str]) -> Self {
        self.dim_names = names;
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
    #[must_use]
    pub fn stride(&self) -> Option<usize> {
        if self.optional {
            return None;
        }
        self.fixed_elements()?.checked_mul(self.datatype.size()?)
    }
}
