//! What a server tells of the function that it computes, which other servers have to agree with.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::failure::printable;

/// What a model's first server has settled. Another process can be given it, whose servers then
/// have to agree with it too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settled {
    pub(crate) server: String,
    pub(crate) version: Option<String>,
    pub(crate) stand_in: bool,
    /// The checksums that the server's config lists.
    pub checksums: BTreeMap<String, String>,
    /// The arithmetic that the tensors pass through.
    pub converters: Converters,
    /// What runs the network, if the server says so. Servers need not agree on it.
    #[serde(default)]
    pub engine: Option<String>,
}

/// The arithmetic that one server's results pass through. Which side converts makes no difference.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Converters {
    /// The tensors of each converter, by its name.
    tensors: BTreeMap<String, Vec<String>>,
    /// What the server computes in, if it says so.
    pub design: Option<String>,
}

impl Converters {
    pub(crate) fn new(design: Option<&str>) -> Self {
        Self {
            tensors: BTreeMap::new(),
            design: design.map(printable),
        }
    }

    pub(crate) fn add(&mut self, tensor: &str, converter: &str) {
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
