//! A loaded model, as an ensemble sees it.

use std::collections::BTreeMap;

use sonic_schema::{Config, Diagnostic, Entry, Message};

use super::backend::Backend;
use super::review::type_name;
use crate::error::Error;
use crate::network::{self, Fit};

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
    /// Completes a sparse config from its ONNX network, and fails if the two do not fit.
    pub(super) fn of(
        config: &Config,
        backend: &Backend<'_>,
        versions: Option<Vec<i64>>,
    ) -> Result<Self, Diagnostic> {
        let files = versions
            .as_ref()
            .map_or_else(Vec::new, |_| network::served(config, None));
        let present = files.iter().filter(|file| file.path.exists());
        let fits = present.map(|file| Fit::new(config, file, None).map_err(Error::into_first));
        Ok(match fits.collect::<Result<Vec<_>, _>>()?.first() {
            Some(highest) => Self::new(&highest.config, false, versions),
            None => Self::new(config, backend.completes, versions),
        })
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
