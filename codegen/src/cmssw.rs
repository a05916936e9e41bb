//! What CMSSW calls things, for the flags, the header and the scaffold.

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;

/// The kinds of CMSSW module, whose code differs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum ModuleKind {
    #[default]
    Producer,
    Filter,
    Analyzer,
}

impl ModuleKind {
    pub(crate) fn base(self) -> &'static str {
        match self {
            Self::Producer => "TritonEDProducer",
            Self::Filter => "TritonEDFilter",
            Self::Analyzer => "TritonOneEDAnalyzer",
        }
    }

    /// The method that gets the outputs.
    pub(crate) fn method(self) -> &'static str {
        match self {
            Self::Producer => "produce",
            Self::Filter => "filter",
            Self::Analyzer => "analyze",
        }
    }

    pub(crate) fn returns(self) -> &'static str {
        match self {
            Self::Filter => "bool",
            Self::Producer | Self::Analyzer => "void",
        }
    }

    /// The type of the event that [`method`](Self::method) takes.
    pub(crate) fn event(self) -> &'static str {
        match self {
            Self::Analyzer => "edm::Event const&",
            Self::Producer | Self::Filter => "edm::Event&",
        }
    }

    /// The client's mode. An analyzer has no other.
    pub(crate) fn mode(self) -> &'static str {
        match self {
            Self::Analyzer => "Sync",
            Self::Producer | Self::Filter => "Async",
        }
    }
}

/// `Subsystem/Package`. Both parts are safe as they are in C++, Python, XML and paths.
#[derive(Clone)]
pub(crate) struct PackageName(String);

impl PackageName {
    /// The name with another separator, as that of a library, a Python module or a guard has it.
    pub(crate) fn joined_by(&self, separator: &str) -> String {
        self.0.replace('/', separator)
    }
}

impl FromStr for PackageName {
    type Err = &'static str;

    /// Forgives the slash that a shell's completion leaves at the end.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_fit = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_uppercase())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && !matches!(part, "False" | "None" | "True")
        };
        let name = text.strip_suffix('/').unwrap_or(text);
        match name.split_once('/') {
            Some((subsystem, package)) if is_fit(subsystem) && is_fit(package) => {
                Ok(Self(name.to_owned()))
            }
            _ => Err(
                "expected Subsystem/Package: two names that start with a capital letter \
                and that Python can import, such as RecoMET/DeepMet",
            ),
        }
    }
}

impl fmt::Display for PackageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
