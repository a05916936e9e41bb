//! A tensor of the checked model.

use std::fmt;

use sonic_proto::CONVERTER_MARKER;

use super::Scores;
use crate::{ConverterChoice, Datatype, OptionKey};

/// The size of one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dim {
    /// A size that is the same in every entry, and at least 1.
    Fixed(usize),
    /// A size that is given with each entry: -1 in the config.
    Variable,
}

impl Dim {
    /// The size, if it is fixed.
    #[must_use]
    pub fn size(self) -> Option<usize> {
        match self {
            Self::Fixed(size) => Some(size),
            Self::Variable => None,
        }
    }
}

/// Prints the size as a config does.
impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(size) => size.fmt(f),
            Self::Variable => f.pad("-1"),
        }
    }
}

/// An input or output, and how the bindings present it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tensor {
    /// The name in the config, less any converter suffix.
    pub name: String,
    /// The name of the field or method: legal as it is in the target's language.
    pub identifier: String,
    /// The config's datatype.
    pub datatype: Datatype,
    /// The type that the user reads or writes: `Fp32` if the tensor is converted. A
    /// [`ConverterChoice::FixedPoint`] overrides it.
    pub element: Datatype,
    /// One entry's shape, with no batch axis. There is at least one dimension.
    pub dims: Vec<Dim>,
    /// The name of each dimension, or an empty string. The list is empty if none has one.
    pub dim_names: Vec<String>,
    /// Whether the network has one value for each entry, which `dims` can only give as `[1]`.
    pub is_scalar: bool,
    /// Whether an entry may leave this input out, or a reply omit this output.
    pub optional: bool,
    /// The converter in the suffix of the config's name.
    pub config_converter: Option<String>,
    /// The converter that an option chose, and that option.
    pub converter: Option<(ConverterChoice, OptionKey)>,
    /// The named scores of an output that has a label file.
    pub scores: Option<Scores>,
}

impl Tensor {
    /// The name as the config has it, with any converter suffix.
    #[must_use]
    pub fn config_name(&self) -> String {
        match &self.config_converter {
            Some(converter) => format!("{}{CONVERTER_MARKER}{converter}", self.name),
            None => self.name.clone(),
        }
    }

    /// How many dimensions are variable.
    #[must_use]
    pub fn variable_dims(&self) -> usize {
        self.dims.iter().filter(|dim| dim.size().is_none()).count()
    }

    /// The number of elements in an entry, if no dimension is variable.
    #[must_use]
    pub fn fixed_elements(&self) -> Option<usize> {
        self.dims.iter().map(|dim| dim.size()).product()
    }

    /// The number of elements in an entry whose variable dimensions all have this size, saturated.
    #[must_use]
    pub fn elements_with(&self, variable_size: usize) -> usize {
        let size = |dim: &Dim| dim.size().unwrap_or(variable_size);
        self.dims.iter().map(size).fold(1, usize::saturating_mul)
    }

    /// Whether every entry is a plain Rust array: required, fixed in shape, and not `BYTES`.
    #[must_use]
    pub fn is_array(&self) -> bool {
        !self.optional && self.element != Datatype::Bytes && self.variable_dims() == 0
    }

    /// The same tensor, were it never left out.
    #[must_use]
    pub fn required(&self) -> Self {
        Self {
            optional: false,
            ..self.clone()
        }
    }

    /// The shape with the names of its linked dimensions, such as `[2, length]`, if it has any. The
    /// names are free text.
    #[must_use]
    pub fn named_dims(&self) -> Option<String> {
        let word = |(name, dim): (&String, &Dim)| match name.as_str() {
            "" => dim.to_string(),
            _ => name.clone(),
        };
        let words: Vec<_> = self.dim_names.iter().zip(&self.dims).map(word).collect();
        (!words.is_empty()).then(|| format!("[{}]", words.join(", ")))
    }

    /// The shape as a config writes it, such as `[2, -1]`.
    #[must_use]
    pub fn dims_text(&self) -> String {
        let dims: Vec<_> = self.dims.iter().map(Dim::to_string).collect();
        format!("[{}]", dims.join(", "))
    }
}
