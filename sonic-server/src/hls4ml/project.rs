//! Reads a project's folder, and runs none of its code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::source;
use crate::Error;

const SETTINGS_FILE: &str = "hls4ml_config.yml";

/// The most values that one entry of a tensor may have.
const MAX_ENTRY_LEN: usize = 1 << 28;

/// What `compile()` left in a folder.
pub(super) struct Project {
    pub folder: PathBuf,
    pub name: String,
    pub library: PathBuf,
    /// The name of the library's entry point for `double`s.
    pub function: String,
    /// Its arguments are these, then the outputs, then `unused` references.
    pub inputs: Vec<Argument>,
    pub outputs: Vec<Argument>,
    pub unused: usize,
}

/// An input or an output of the network.
pub(super) struct Argument {
    pub name: String,
    /// That of one entry, with no dimension of 0.
    pub shape: Vec<usize>,
    /// Its type in C++, such as `ap_fixed<16,6>`.
    pub precision: String,
}

impl Argument {
    pub(super) fn entry_len(&self) -> usize {
        self.shape.iter().product()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Settings {
    project_name: String,
    stamp: String,
    /// The file sorts these by name, so it does not tell the order of the arguments.
    input_shapes: BTreeMap<String, Vec<usize>>,
    output_shapes: BTreeMap<String, Vec<usize>>,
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
            inputs: Vec::new(),
            outputs: Vec::new(),
            unused: 0,
        };
        project
            .read_arguments(&read_text(&bridge)?, &defines, &settings)
            .map_err(|reason| Error::at(&bridge, reason))?;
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
                shape
                    .iter()
                    .try_fold(1, |all: usize, &dim| all.checked_mul(dim))
                    == Some(size)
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

impl Settings {
    fn read(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(SETTINGS_FILE);
        if !path.is_file() {
            let reason = format!("there is no {SETTINGS_FILE} here, so this is no hls4ml project");
            return Err(Error::at(folder, reason));
        }
        let settings: Self = serde_saphyr::from_str(&Self::wanted_lines(&read_text(&path)?))
            .map_err(|error| Error::at(&path, error.without_snippet()))?;
        // Both become part of file names, which must not lead out of the folder.
        for (key, word) in [
            ("ProjectName", &settings.project_name),
            ("Stamp", &settings.stamp),
        ] {
            if !word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                return Err(Error::at(
                    &path,
                    format_args!("its {key} {word:?} is not one word"),
                ));
            }
        }
        Ok(settings)
    }

    /// Blanks the other top-level keys. One of them is a dump of the source network's Python
    /// objects, which can be of any size and has tags that only Python knows.
    fn wanted_lines(text: &str) -> String {
        const KEYS: [&str; 4] = ["ProjectName:", "Stamp:", "InputShapes:", "OutputShapes:"];
        let mut is_wanted = false;
        let lines = text.lines().map(|line| {
            if line.starts_with(char::is_alphabetic) {
                is_wanted = KEYS.iter().any(|key| line.starts_with(key));
            }
            if is_wanted { line } else { "" }
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}

pub(super) fn read_text(path: &Path) -> Result<String, Error> {
    // Room for the weights of a layer that is far larger than any FPGA.
    sonic_text::read_file(path, 1024).map_err(|error| Error::at(path, error))
}
