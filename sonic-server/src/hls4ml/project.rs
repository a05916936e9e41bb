//! Reads a project's folder, and runs none of its code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::settings::{SETTINGS_FILE, Settings};
use super::source::{self, read_text};
use crate::error::Error;

/// The most values that one entry of a tensor may have.
const MAX_ENTRY_LEN: usize = 1 << 28;

/// What `compile()` left in a folder.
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
            layers: String::new(),
            function: format!("{name}_double"),
            inputs: Vec::new(),
            outputs: Vec::new(),
            unused: 0,
        };
        project
            .read_arguments(&read_text(&bridge)?, &defines, &settings)
            .map_err(|reason| Error::at(&bridge, reason))?;

        project.layers = read_text(&folder.join(format!("firmware/{name}.cpp")))?;
        for input in &mut project.inputs {
            input.is_channels_last = settings.has_inputs_channels_last();
        }
        for output in &mut project.outputs {
            output.is_channels_last = settings.has_outputs_channels_last();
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
            let (name, alias, size, shapes, arguments) = match (&*call.template, &*call.arguments) {
                (&["double", alias, size], &[name, _]) if self.outputs.is_empty() => {
                    (name, alias, size, &settings.input_shapes, &mut self.inputs)
                }
                (&[alias, "double", size], &[_, name]) => (
                    name,
                    alias,
                    size,
                    &settings.output_shapes,
                    &mut self.outputs,
                ),
                _ => return Err(format!("`{function}` is not as hls4ml writes it")),
            };
            let size = source::size(size).filter(|size| (1..=MAX_ENTRY_LEN).contains(size));
            let size = size
                .ok_or_else(|| format!("the size of `{name}` is not from 1 to {MAX_ENTRY_LEN}"))?;
            let has_size = |shape: &&Vec<usize>| {
                shape.iter().copied().try_fold(1, usize::checked_mul) == Some(size)
            };
            let shape = find_shape(shapes, name).filter(has_size).ok_or_else(|| {
                format!("`{name}` has {size} values, which is not its shape in {SETTINGS_FILE}")
            })?;
            let precision = source::precision(defines, alias).ok_or_else(|| {
                format!("firmware/defines.h lacks the type `{alias}` of `{name}`")
            })?;
            arguments.push(Argument {
                name: name.to_owned(),
                shape: shape.clone(),
                precision: precision.to_owned(),
                layer: None,
                is_channels_last: false,
            });
        }

        // The Quartus backend adds a reference for each array, which the function never touches.
        let arrays = self.inputs.len() + self.outputs.len();
        let (converted, others) = parameters.split_at(arrays.min(parameters.len()));
        let declares = |(parameter, argument): (&&str, &Argument)| {
            let name = parameter
                .strip_prefix("double ")
                .and_then(|rest| rest.split('[').next());
            name.is_some_and(|name| name.trim_start_matches('*') == argument.name)
        };
        let arguments = self.inputs.iter().chain(&self.outputs);
        if converted.len() != arrays
            || !converted.iter().zip(arguments).all(declares)
            || !others
                .iter()
                .all(|other| other.starts_with("unsigned short &"))
        {
            return Err(format!(
                "the parameters of `{function}` are not those that it converts"
            ));
        }
        self.unused = others.len();
        Ok(())
    }
}

/// The Quartus backend lists a tensor as a member of a struct, such as `inputs.x`.
fn find_shape<'a>(shapes: &'a BTreeMap<String, Vec<usize>>, name: &str) -> Option<&'a Vec<usize>> {
    let mut shapes = shapes.iter();
    shapes.find_map(|(key, shape)| (key.rsplit('.').next() == Some(name)).then_some(shape))
}
