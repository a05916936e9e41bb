//! The arithmetic that one server's results pass through.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::failure::printable;

/// Servers that differ in this give different results. Which side converts makes no difference.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Converters {
    /// The tensors of each converter, by its name.
    tensors: BTreeMap<String, Vec<String>>,
    /// What the server computes in, if it says so.
    pub design: Option<String>,
}

impl Converters {
    pub(super) fn new(design: Option<&str>) -> Self {
        Self {
            tensors: BTreeMap::new(),
            design: design.map(printable),
        }
    }

    pub(super) fn add(&mut self, tensor: &str, converter: &str) {
        let tensors = self.tensors.entry(printable(converter)).or_default();
        tensors.push(tensor.to_owned());
    }

    /// The converter that `tensor` passes through, on either side.
    #[must_use]
    pub fn of(&self, tensor: &str) -> Option<&str> {
        let mut all = self.tensors.iter();
        let (name, _) = all.find(|(_, tensors)| tensors.iter().any(|own| own == tensor))?;
        Some(name)
    }
}

impl fmt::Display for Converters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.tensors.is_empty() {
            f.write_str("no converter")?;
        }
        for (index, (converter, tensors)) in self.tensors.iter().enumerate() {
            let separator = if index > 0 { " and " } else { "" };
            write!(f, "{separator}`{converter}` for `{}`", tensors.join("`, `"))?;
        }
        match &self.design {
            Some(design) => write!(f, " in the design `{design}`"),
            None => Ok(()),
        }
    }
}
