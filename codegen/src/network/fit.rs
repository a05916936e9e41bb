//! Puts a config and one version's network together, as Triton does for each version by itself.

use sonic_schema::{Config, Diagnostic, Report};

use super::batching::Batching;
use super::complete::{complete, is_sparse};
use super::{Network, NetworkFile, differences};
use crate::error::Result;

/// A network, and a whole config with which Triton would serve it.
pub(crate) struct Fit {
    pub(crate) config: Config,
    pub(crate) network: Network,
    /// What was decided about the batch axis, if the config had to be completed.
    pub(crate) decision: Option<Batching>,
    pub(crate) warnings: Vec<Diagnostic>,
}

impl Fit {
    /// `max_batch_size` is the flag's. What a sparse config does list has to fit too.
    pub(crate) fn new(
        config: &Config,
        file: &NetworkFile,
        max_batch_size: Option<i32>,
    ) -> Result<Self> {
        let network = file.read()?;
        let (config, decision) = if is_sparse(config) {
            let (whole, decision) = complete(config, &network, max_batch_size)?;
            (whole, Some(decision))
        } else {
            (config.clone(), None)
        };
        let mut report = Report::default();
        for difference in differences(&config, &network) {
            report.push(difference);
        }
        Ok(Self {
            warnings: report.finish()?,
            config,
            network,
            decision,
        })
    }
}
