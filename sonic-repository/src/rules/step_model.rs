//! A loaded model, as an ensemble sees it.

use std::collections::BTreeMap;

use sonic_schema::{Config, Diagnostics, Entry, Message};

use crate::fields::type_name;
use crate::network::{self, Fit, Reading};

/// What an ensemble needs to know of a model.
pub(super) struct StepModel {
    pub(super) is_decoupled: bool,
    /// `None` if only the config was judged.
    pub(super) versions: Option<Vec<i64>>,
    pub(super) max_batch_size: i64,
    /// Whether the backend may add tensors, or a batch axis, that the config does not have.
    pub(super) is_open: bool,
    pub(super) inputs: BTreeMap<String, Form>,
    pub(super) outputs: BTreeMap<String, Form>,
    pub(super) required: Vec<String>,
}

/// The type and shape that one model gives a tensor. Each is `None` if the backend fills it in.
pub(super) struct Form {
    pub(super) data_type: Option<String>,
    pub(super) dims: Option<Vec<i64>>,
}

impl Form {
    pub(super) fn new(tensor: &Message) -> Self {
        Self {
            data_type: tensor.set("data_type").map(|_| type_name(tensor)),
            dims: tensor.get("dims").map(|_| tensor.integers("dims")),
        }
    }
}

impl StepModel {
    /// Completes a sparse config from its ONNX network, and fails if the two do not fit.
    pub(super) fn new(
        config: &Config,
        may_be_completed: bool,
        versions: Option<Vec<i64>>,
        reading: Reading,
    ) -> Result<Self, Diagnostics> {
        let files = versions.iter().flat_map(|_| network::served(config, None));
        let present = files.filter(|file| file.path.exists());
        let fits = present.map(|file| Fit::new(config, &file, reading));
        let fits = fits.collect::<Result<Vec<_>, _>>()?;
        let config = fits.first().map_or(config, |highest| &highest.config);

        let tensors = |side| config.root().all(side).map(Entry::message);
        let name = |tensor: &Message| tensor.text("name").to_owned();
        let form = |tensor| (name(tensor), Form::new(tensor));
        let required = tensors("input").filter(|input| input.set("optional").is_none());
        Ok(Self {
            is_decoupled: config.decoupled().is_some(),
            versions,
            max_batch_size: config.max_batch_size(),
            is_open: may_be_completed && fits.is_empty(),
            inputs: tensors("input").map(form).collect(),
            outputs: tensors("output").map(form).collect(),
            required: required.map(name).collect(),
        })
    }

    /// Whether the tensors have a batch axis, or both answers if the backend decides.
    pub(super) fn batching(&self) -> &'static [bool] {
        match self.max_batch_size {
            1.. => &[true],
            _ if self.is_open => &[false, true],
            _ => &[false],
        }
    }
}
