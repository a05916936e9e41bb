//! Which tensors an emulated FPGA server converts, and on whose side.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use sonic_client::convert::{Converter, Registry};
use sonic_proto::{Datatype, split_converter};
use sonic_schema::Config;

use crate::error::Error;

/// Begins the key of a config parameter whose value is the converter of the tensor that it names.
const PARAMETER_PREFIX: &str = "sonic.converter.";

/// Begins the key of a config parameter whose value is an hls4ml project's name for a tensor.
pub(crate) const ARGUMENT_PREFIX: &str = "sonic.hls4ml.";

/// How a [`LocalServer`](crate::LocalServer) acts as an FPGA server.
///
/// The server quantises a model's inputs and outputs. The layers between still compute in `f32`, unless
/// the model is given an hls4ml project.
///
/// A tensor's converter is the first of: its [`tensor_converter`](Self::tensor_converter), the
/// [`converter`](Self::converter) for all, and the config's parameter `sonic.converter.<tensor>`.
#[derive(Clone, Debug)]
pub struct Emulation {
    pub(crate) client_converts: bool,
    pub(crate) registry: Registry,
    /// The hls4ml project of each model that has one.
    pub(crate) projects: BTreeMap<String, PathBuf>,
    for_all: Option<String>,
    by_tensor: BTreeMap<String, String>,
}

impl Emulation {
    /// Announces each converter as a `_DataConverter:` suffix, and takes its wire type.
    #[must_use]
    pub fn client_converts() -> Self {
        Self {
            client_converts: true,
            registry: Registry::default(),
            projects: BTreeMap::new(),
            for_all: None,
            by_tensor: BTreeMap::new(),
        }
    }

    /// Announces `FP32`, and quantises on the server's side.
    #[must_use]
    pub fn server_converts() -> Self {
        Self {
            client_converts: false,
            ..Self::client_converts()
        }
    }

    /// Names the converter of every `FP32` tensor.
    #[must_use]
    pub fn converter(mut self, name: impl Into<String>) -> Self {
        self.for_all = Some(name.into());
        self
    }

    /// Names the converter of one tensor, in every model that has it.
    #[must_use]
    pub fn tensor_converter(mut self, tensor: impl Into<String>, name: impl Into<String>) -> Self {
        self.by_tensor.insert(tensor.into(), name.into());
        self
    }

    /// Makes a converter of your own known by its name.
    #[must_use]
    pub fn add_converter(mut self, converter: impl Converter) -> Self {
        self.registry.add(converter);
        self
    }

    /// Serves `model` from the hls4ml project that was compiled in `folder`, in place of its ONNX
    /// file. Every layer is then quantised as on the chip, and the project's types are the converters.
    ///
    /// Loading that model **runs the project's native code in this process**, so name only a
    /// project that you trust.
    #[cfg(feature = "hls4ml")]
    #[must_use]
    pub fn hls4ml(mut self, model: impl Into<String>, folder: impl Into<PathBuf>) -> Self {
        self.projects.insert(model.into(), folder.into());
        self
    }

    /// The converter that a tensor was given here, as opposed to in its config.
    pub(crate) fn named_converter(&self, tensor: &str, datatype: Datatype) -> Option<&str> {
        let for_all = self.for_all.as_ref().filter(|_| datatype == Datatype::Fp32);
        self.by_tensor.get(tensor).or(for_all).map(String::as_str)
    }

    /// The name of the converter for a tensor of `config`.
    pub(crate) fn choose<'a>(
        &'a self,
        config: &'a Config,
        tensor: &str,
        datatype: Datatype,
    ) -> Option<&'a str> {
        let key = format!("{PARAMETER_PREFIX}{tensor}");
        let in_config = config.parameters().get(&*key).copied();
        self.named_converter(tensor, datatype).or(in_config)
    }

    /// Refuses a misspelt tensor in a parameter, which would leave the real one unconverted.
    pub(crate) fn check_parameters(config: &Config) -> Result<(), String> {
        let tensors = [config.inputs(), config.outputs()].concat();
        let names = tensors.iter().map(|tensor| tensor.name);
        for key in config.parameters().keys() {
            let tensor = (key.strip_prefix(PARAMETER_PREFIX)).or(key.strip_prefix(ARGUMENT_PREFIX));
            if let Some(tensor) = tensor
                && !(names.clone()).any(|name| name == tensor || split_converter(name).0 == tensor)
            {
                return Err(format!("the parameter `{key}` names no input or output"));
            }
        }
        Ok(())
    }

    /// Refuses to pass for an FPGA server while doing less than was asked.
    pub(crate) fn check_use(&self, converted: &BTreeSet<String>) -> Result<(), Error> {
        if let Some(tensor) = self.by_tensor.keys().find(|t| !converted.contains(*t)) {
            Err(Error::new(format!(
                "a converter is given for `{tensor}`, but no loaded model has such a tensor"
            )))
        } else if converted.is_empty() {
            Err(Error::new(format!(
                "no tensor has a converter: name one, or add `{PARAMETER_PREFIX}<tensor>` to a \
                 config's parameters"
            )))
        } else {
            Ok(())
        }
    }
}
