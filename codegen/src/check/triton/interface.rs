//! A loaded model, as an ensemble sees it.

use std::collections::BTreeMap;

use sonic_schema::{Config, Diagnostic, Entry, Message, Severity};

use super::backend::Backend;
use super::review::type_name;
use crate::network::{self, NetworkFile};

/// What an ensemble needs to know of a model.
#[derive(Default)]
pub(super) struct Interface {
    pub(super) is_decoupled: bool,
    /// `None` if only the config was judged.
    pub(super) versions: Option<Vec<i64>>,
    pub(super) max_batch_size: i64,
    /// Whether the backend may add tensors, or a batch axis, that the config does not have.
    pub(super) is_open: bool,
    pub(super) inputs: BTreeMap<String, Port>,
    pub(super) outputs: BTreeMap<String, Port>,
    pub(super) required: Vec<String>,
}

/// The type and shape that one model gives a tensor. Each is `None` if the backend fills it in.
pub(super) struct Port {
    pub(super) data_type: Option<String>,
    pub(super) dims: Option<Vec<i64>>,
}

impl Port {
    pub(super) fn new(tensor: &Message) -> Self {
        Self {
            data_type: tensor.set("data_type").map(|_| type_name(tensor)),
            dims: tensor.get("dims").map(|_| tensor.integers("dims")),
        }
    }
}

impl Interface {
    /// Completes a sparse config from its ONNX network, and fails if a whole one does not fit that.
    pub(super) fn of(
        config: &Config,
        backend: &Backend<'_>,
        versions: Option<Vec<i64>>,
    ) -> Result<Self, Diagnostic> {
        let files = versions
            .as_ref()
            .map_or_else(Vec::new, |_| network::served(config));
        let mut networks = files.iter().map(NetworkFile::read);
        if network::is_sparse(config) {
            let highest = networks.next().and_then(Result::ok);
            let completed =
                highest.and_then(|network| network::complete(config, &network, None).ok());
            if let Some((whole, _)) = completed {
                return Ok(Self::new(&whole, false, versions));
            }
        } else {
            for network in networks {
                let mut differences = network::differences(config, &network?).into_iter();
                if let Some(error) = differences.find(|found| found.severity == Severity::Error) {
                    return Err(error);
                }
            }
        }
        Ok(Self::new(config, backend.completes, versions))
    }

    fn new(config: &Config, is_open: bool, versions: Option<Vec<i64>>) -> Self {
        let tensors = |side| config.root().all(side).map(Entry::message);
        let name = |tensor: &Message| tensor.text("name").to_owned();
        let ports = |side| {
            tensors(side)
                .map(|tensor| (name(tensor), Port::new(tensor)))
                .collect()
        };
        let required = tensors("input").filter(|input| input.set("optional").is_none());
        Self {
            is_decoupled: config.decoupled().is_some(),
            versions,
            max_batch_size: config.max_batch_size(),
            is_open,
            inputs: ports("input"),
            outputs: ports("output"),
            required: required.map(name).collect(),
        }
    }

    /// Whether its tensors have a batch axis, or both answers if the backend decides.
    pub(super) fn batching(&self) -> &'static [bool] {
        match self.max_batch_size {
            1.. => &[true],
            _ if self.is_open => &[false, true],
            _ => &[false],
        }
    }
}
