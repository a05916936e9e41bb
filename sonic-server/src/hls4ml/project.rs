//! Reads a project's folder, and runs none of its code.

use std::fs;
use std::path::{Path, PathBuf};

use md5::{Digest, Md5};
use sonic_schema::Side;

use super::settings::{SETTINGS_FILE, Settings};
use super::source::{self, read_text};
use crate::error::Error;

/// The most values that one entry of a tensor may have.
const MAX_ENTRY_LEN: usize = 1 << 28;

/// What `compile()` left in a folder.
#[derive(Default)]
pub(super) struct Project {
    pub folder: PathBuf,
    pub name: String,
    pub library: PathBuf,
    /// The C++ source of the network's layers.
    pub layers: String,
    /// The name of the library's entry point for `double`s.
    pub function: String,
    /// The entry point's arguments are the inputs, then the outputs, then `unused` references.
    pub inputs: Vec<Argument>,
    pub outputs: Vec<Argument>,
    pub unused: usize,
}

/// An input or an output of the network.
pub(super) struct Argument {
    pub name: String,
    /// The shape of one entry, with no dimension of 0.
    pub shape: Vec<usize>,
    /// The type in C++, such as `ap_fixed<16,6>`.
    pub precision: String,
    /// For an output, the layer that makes it, by its name in the source network.
    pub layer: Option<String>,
    /// Whether the source network's first dimension has become the last.
    pub is_channels_last: bool,
}

impl Argument {
    pub(super) fn entry_len(&self) -> usize {
        self.shape.iter().product()
    }
}

impl Project {
    pub(super) fn read(folder: &Path) -> Result<Self, Error> {
        let settings = Settings::read(folder)?;
        let name = &settings.project_name;
        let library = folder.join(format!("firmware/{name}-{}.so", settings.stamp));
        if !library.is_file() {
            let reason = "this library is missing, so the project is not compiled. Call `compile()` on its hls4ml model";
            return Err(Error::at(&library, reason));
        }

        let bridge = folder.join(format!("{name}_bridge.cpp"));
        let defines = read_text(&folder.join("firmware/defines.h"))?;
        let mut project = Self {
            folder: folder.to_owned(),
            name: name.clone(),
            library,
            function: format!("{name}_double"),
            ..Self::default()
        };
        project
            .read_arguments(&read_text(&bridge)?, &defines, &settings)
            .map_err(|reason| Error::at(&bridge, reason))?;

        project.layers = read_text(&folder.join(format!("firmware/{name}.cpp")))?;
        for output in &mut project.outputs {
            output.layer = source::layer(&project.layers, &output.name).map(str::to_owned);
        }
        Ok(project)
    }

    /// The entry point converts each of its arrays in turn, and names its type and size in doing so.
    fn read_arguments(
        &mut self,
        bridge: &str,
        defines: &str,
        settings: &Settings,
    ) -> Result<(), String> {
        let function = &self.function;
        let (parameters, body) = source::function(bridge, function)
            .ok_or_else(|| format!("it has no function `{function}`"))?;
        for call in source::calls(body).filter(|call| call.function.starts_with("convert_data")) {
            let (side, name, alias, len) = match (&*call.template, &*call.arguments) {
                (&["double", alias, len], &[name, _]) if self.outputs.is_empty() => {
                    (Side::Input, name, alias, len)
                }
                (&[alias, "double", len], &[_, name]) => (Side::Output, name, alias, len),
                _ => return Err(format!("`{function}` is not as hls4ml writes it")),
            };
            let Some(len @ 1..=MAX_ENTRY_LEN) = source::size(len) else {
                return Err(format!(
                    "the size of `{name}` is not from 1 to {MAX_ENTRY_LEN}"
                ));
            };
            let shape = settings.shape(side, name, len).ok_or_else(|| {
                format!("`{name}` has {len} values, which is not its shape in {SETTINGS_FILE}")
            })?;
            let precision = source::precision(defines, alias).ok_or_else(|| {
                format!("firmware/defines.h lacks the type `{alias}` of `{name}`")
            })?;
            let argument = Argument {
                name: name.to_owned(),
                shape: shape.to_vec(),
                precision: precision.to_owned(),
                layer: None,
                is_channels_last: settings.has_channels_last(side),
            };
            match side {
                Side::Input => self.inputs.push(argument),
                Side::Output => self.outputs.push(argument),
            }
        }

        // The Quartus backend adds a reference for each array, which the function never touches.
        let arrays = self.inputs.len() + self.outputs.len();
        let (converted, others) = parameters.split_at(arrays.min(parameters.len()));
        let declares = |(parameter, argument): (&&str, &Argument)| {
            let declarator = parameter.strip_prefix("double ");
            let name = declarator.and_then(|own| own.split('[').next());
            name.is_some_and(|name| name.trim_start_matches('*') == argument.name)
        };
        let is_unused = |parameter: &&str| parameter.starts_with("unsigned short &");
        let arguments = self.inputs.iter().chain(&self.outputs);
        if converted.len() != arrays
            || !converted.iter().zip(arguments).all(declares)
            || !others.iter().all(is_unused)
        {
            return Err(format!(
                "the parameters of `{function}` are not those that it converts"
            ));
        }
        self.unused = others.len();
        Ok(())
    }

    /// Names the project by what it computes, so that a client never mixes the results of two.
    ///
    /// The library differs from one compiler to the next, so this goes by the sources of the layers,
    /// their types and their weights.
    pub(super) fn design(&self) -> Result<String, Error> {
        let firmware = self.folder.join("firmware");
        let weights = fs::read_dir(firmware.join("weights")).into_iter().flatten();
        let mut files: Vec<_> = weights.flatten().map(|entry| entry.path()).collect();
        files.sort();
        let network = format!("{}.cpp", self.name);
        files.extend(["defines.h", "parameters.h", &network].map(|name| firmware.join(name)));

        let mut digest = Md5::new();
        for file in files.iter().filter(|file| file.is_file()) {
            digest.update(fs::read(file).map_err(|error| Error::at(file, error))?);
        }
        let digest = u128::from_be_bytes(digest.finalize().into());
        Ok(format!("hls4ml {digest:032x}"))
    }
}
