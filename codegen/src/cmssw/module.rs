//! The kinds of CMSSW module, and how their code differs.

use clap::ValueEnum;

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
