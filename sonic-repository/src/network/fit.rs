//! Puts a config and one version's network together, as Triton does for each version by itself.

use std::path::Path;

use sonic_schema::{Config, Diagnostic, Diagnostics, ParseOptions, Source};

use super::batching::{Batching, Rows};
use super::compare::compare;
use super::complete::{complete, is_sparse};
use super::interface::Network;
use super::locate::NetworkFile;

/// How a program wants configs read, or made from a network.
#[derive(Clone, Copy)]
pub struct Reading {
    /// How strictly a config's text is read.
    pub options: ParseOptions,
    /// The user's limit for a config that is completed, which overrides the config's own.
    pub max_batch_size: Option<i32>,
    /// Runs a network to see whether its first axis is a batch. This crate has no engine.
    pub trial: fn(&Network) -> Rows,
    /// Shows a warning.
    pub warn: fn(&Diagnostic),
}

impl Reading {
    /// Reads a config's file. Triton takes an absent one for an empty one.
    pub(crate) fn config_or_empty(self, file: &Path) -> Result<Config, Diagnostics> {
        if file.exists() {
            Config::load(file, self.options)
        } else {
            Config::parse(Source::new(file, ""), self.options)
        }
    }
}

/// A network, and a whole config with which Triton would serve it.
pub struct Fit {
    pub(crate) config: Config,
    pub(crate) network: Network,
    /// What was decided about the batch axis, if the config had to be completed.
    pub decision: Option<Batching>,
    /// The differences that may keep Triton from serving the network.
    pub warnings: Vec<Diagnostic>,
}

impl Fit {
    /// Reads the network, completes the config if it is sparse, and compares the two.
    ///
    /// # Errors
    ///
    /// If the network cannot be read, or Triton would not serve it with what the config says.
    pub fn new(config: &Config, file: &NetworkFile, reading: Reading) -> Result<Self, Diagnostics> {
        let network = file.read()?;
        let (config, decision) = if is_sparse(config) {
            let (whole, decision) =
                complete(config, &network, reading.max_batch_size, reading.trial)?;
            (whole, Some(decision))
        } else {
            (config.clone(), None)
        };
        Ok(Self {
            warnings: compare(&config, &network)?,
            config,
            network,
            decision,
        })
    }
}
