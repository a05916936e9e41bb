//! Finds converters by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Converter;
use super::builtin::{self, Builtin};
use super::fixed_point::FixedPoint;
use crate::Datatype;

/// The built-in converters, and those that a user adds.
#[derive(Clone, Default, Debug)]
pub struct Registry {
    added: BTreeMap<String, Arc<dyn Converter>>,
}

impl Registry {
    /// Adds a converter under its own name, in place of any other of that name.
    pub fn add(&mut self, converter: impl Converter) {
        let name = converter.name().to_owned();
        self.added.insert(name, Arc::new(converter));
    }

    /// Looks a name up, first among the added converters and then among the built-in ones.
    ///
    /// # Errors
    ///
    /// If no usable converter has this name.
    pub fn find(&self, name: &str) -> Result<Conversion, UnknownConverter> {
        let found = match self.added.get(name) {
            Some(added) if added.wire_type().size().is_none() => {
                Err("its wire type has no fixed size")
            }
            Some(added) => Ok(Conversion::Converted(Arc::clone(added))),
            None => builtin::parse(name).map(Conversion::of),
        };
        found.map_err(|reason| UnknownConverter {
            name: name.to_owned(),
            reason,
            known: self.known(),
        })
    }

    fn known(&self) -> String {
        let added = self.added.keys().map(String::as_str);
        let standard = Datatype::ALL.iter().map(|&d| builtin::standard_name(d));
        let names: Vec<_> = added.chain([builtin::SPELLINGS]).chain(standard).collect();
        names.join(", ")
    }
}

/// What a converter's name stands for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Conversion {
    /// The values travel unchanged, as this datatype.
    Standard(Datatype),
    /// The values are `f32`, and travel as the converter's wire type.
    Converted(Arc<dyn Converter>),
}

impl Conversion {
    fn of(builtin: Builtin) -> Self {
        match builtin {
            Builtin::Standard(datatype) => Self::Standard(datatype),
            Builtin::Fixed(format) => Self::Converted(Arc::new(FixedPoint::new(format))),
            Builtin::Half(half) => Self::Converted(Arc::new(half)),
        }
    }

    /// The canonical name, which all spellings of one built-in converter share.
    #[must_use]
    pub fn name(&self) -> &str {
        match self {
            Self::Standard(datatype) => builtin::standard_name(*datatype),
            Self::Converted(converter) => converter.name(),
        }
    }

    /// The datatype on the wire.
    #[must_use]
    pub fn wire_type(&self) -> Datatype {
        match self {
            Self::Standard(datatype) => *datatype,
            Self::Converted(converter) => converter.wire_type(),
        }
    }
}

/// A name that no usable converter has.
#[derive(Clone, Debug, thiserror::Error)]
#[error("unknown converter `{}`: {reason}. The known ones are {known}", name.escape_debug())]
pub struct UnknownConverter {
    name: String,
    reason: &'static str,
    known: String,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::convert::Losses;

    struct Named(&'static str, Datatype);

    impl Converter for Named {
        fn name(&self) -> &str {
            self.0
        }

        fn wire_type(&self) -> Datatype {
            self.1
        }

        fn encode(&self, _: &[f32], _: &mut [u8]) -> Losses {
            Losses::default()
        }

        fn decode(&self, _: &[u8], _: &mut [f32]) {}
    }

    #[test]
    fn an_added_converter_hides_the_built_in_of_its_name() {
        let mut registry = Registry::default();
        registry.add(Named("fp16", Datatype::Int8));
        assert_eq!(registry.find("fp16").unwrap().wire_type(), Datatype::Int8);
    }

    #[test]
    fn an_unknown_name_lists_added_and_built_in_converters() {
        let mut registry = Registry::default();
        registry.add(Named("mu_law", Datatype::Uint8));
        let message = registry.find("mulaw\n").unwrap_err().to_string();
        for part in [
            "`mulaw\\n`",
            "mu_law",
            "ap_fixed<",
            "FloatStandardConverter",
        ] {
            assert!(message.contains(part), "{message}");
        }
    }

    #[test]
    fn a_converter_to_strings_is_refused() {
        let mut registry = Registry::default();
        registry.add(Named("text", Datatype::Bytes));
        let message = registry.find("text").unwrap_err().to_string();
        assert!(message.contains("no fixed size"), "{message}");
    }
}
