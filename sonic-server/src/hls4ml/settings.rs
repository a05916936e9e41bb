//! Reads the settings with which a project was converted.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use sonic_schema::Side;

use super::source::read_text;
use crate::error::Error;

pub(super) const SETTINGS_FILE: &str = "hls4ml_config.yml";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Settings {
    pub project_name: String,
    pub stamp: String,
    /// The file sorts these by name, so it does not tell the order of the arguments.
    #[serde(default)]
    input_shapes: BTreeMap<String, Vec<usize>>,
    #[serde(default)]
    output_shapes: BTreeMap<String, Vec<usize>>,
    #[serde(rename = "HLSConfig")]
    hls: Option<HlsConfig>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HlsConfig {
    model: Option<Layout>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Layout {
    channels_last_conversion: Option<String>,
    #[serde(default)]
    transpose_outputs: bool,
}

impl Settings {
    pub(super) fn read(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(SETTINGS_FILE);
        if !path.is_file() {
            let reason = format!("there is no {SETTINGS_FILE} here, so this is no hls4ml project");
            return Err(Error::at(folder, reason));
        }
        let settings: Self = serde_saphyr::from_str(&Self::wanted_lines(&read_text(&path)?))
            .map_err(|error| Error::at(&path, error.without_snippet()))?;
        if settings.input_shapes.is_empty() {
            let reason = "it has no InputShapes, as up to hls4ml 1.1. Convert the network again \
                with hls4ml 1.2 or later";
            return Err(Error::at(&path, reason));
        }
        // Both become part of file names, which must not lead out of the folder.
        for (key, word) in [
            ("ProjectName", &settings.project_name),
            ("Stamp", &settings.stamp),
        ] {
            if !word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                let reason = format!("its {key} {word:?} is not one word");
                return Err(Error::at(&path, reason));
            }
        }
        Ok(settings)
    }

    /// The shape of one entry of an input or an output, if it has `len` values.
    pub(super) fn shape(&self, side: Side, name: &str, len: usize) -> Option<&[usize]> {
        let mut shapes = match side {
            Side::Input => self.input_shapes.iter(),
            Side::Output => self.output_shapes.iter(),
        };
        // The Quartus backend lists a tensor as a member of a struct, such as `inputs.x`.
        let (_, shape) = shapes.find(|(key, _)| key.rsplit('.').next() == Some(name))?;
        (shape.iter().copied().try_fold(1, usize::checked_mul) == Some(len)).then_some(shape)
    }

    /// Whether the project has a side's tensors as hls4ml's layers want them, not as the network did.
    pub(super) fn has_channels_last(&self, side: Side) -> bool {
        let Some(layout) = self.hls.as_ref().and_then(|hls| hls.model.as_ref()) else {
            return false;
        };
        let conversion = layout.channels_last_conversion.as_deref().unwrap_or("off");
        match side {
            Side::Input => conversion == "internal",
            Side::Output => conversion != "off" && !layout.transpose_outputs,
        }
    }

    /// Blanks the other keys. Some hold dumps of Python objects, such as the source network, which
    /// can be of any size and have tags that only Python knows.
    fn wanted_lines(text: &str) -> String {
        const WHOLE: [&str; 4] = ["ProjectName:", "Stamp:", "InputShapes:", "OutputShapes:"];
        const OF_HLS_CONFIG: [&str; 4] = [
            "HLSConfig:",
            "  Model:",
            "    ChannelsLastConversion:",
            "    TransposeOutputs:",
        ];
        let starts = |line: &str, keys: &[&str]| keys.iter().any(|key| line.starts_with(key));
        let mut section = "";
        let lines = text.lines().map(|line| {
            if line.starts_with(char::is_alphabetic) {
                section = line;
            }
            let is_wanted = starts(section, &WHOLE)
                || (starts(section, &OF_HLS_CONFIG) && starts(line, &OF_HLS_CONFIG));
            if is_wanted { line } else { "" }
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}
