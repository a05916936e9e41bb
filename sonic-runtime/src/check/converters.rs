//! The converters that one server's results pass through.

use std::collections::BTreeMap;
use std::fmt;

use crate::convert::Conversion;

/// The tensors of each converter, by its name. Servers that differ in this give different results.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Converters(BTreeMap<String, Vec<&'static str>>);

impl Converters {
    pub(super) fn add(&mut self, tensor: &'static str, conversion: &Conversion) {
        if let Conversion::Converted(converter) = conversion {
            let tensors = self.0.entry(converter.name().to_owned()).or_default();
            tensors.push(tensor);
        }
    }
}

impl fmt::Display for Converters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("no converter");
        }
        for (index, (converter, tensors)) in self.0.iter().enumerate() {
            let separator = if index > 0 { " and " } else { "" };
            write!(f, "{separator}`{converter}` for `{}`", tensors.join("`, `"))?;
        }
        Ok(())
    }
}
