//! What differs between the targets that a model is typed for.

use sonic_proto::Datatype;

/// What a model's bindings are for: `--target`. Their names depend on it, and so which ones clash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    /// Rust, on `sonic-runtime`.
    #[default]
    Rust,
    /// Rust, as a Python module.
    Python,
    /// C++, with any client.
    Cpp,
    /// C++, with the client of CMSSW.
    Cmssw,
}

impl Target {
    /// Whether the bindings are in Rust, and not in C++.
    #[must_use]
    pub fn is_rust(self) -> bool {
        matches!(self, Self::Rust | Self::Python)
    }

    /// Why this target's client cannot carry the datatype, if it cannot.
    pub(crate) fn refusal_of(self, datatype: Datatype) -> Option<&'static str> {
        match (self, datatype) {
            (Self::Cmssw, Datatype::Bf16) => Some("CMSSW's client has no type for it"),
            (Self::Cmssw, Datatype::Bytes) => Some("CMSSW's client carries no bytes of a string"),
            _ => None,
        }
    }

    /// Why this target's client cannot call sequence and decoupled models, if it cannot.
    pub(crate) fn refusal_of_kinds(self) -> Option<&'static str> {
        match self {
            Self::Rust | Self::Cpp => None,
            Self::Python => Some("a Python module gives one result for one request"),
            Self::Cmssw => Some("CMSSW's client has neither sequences nor streams"),
        }
    }
}
