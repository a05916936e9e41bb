//! The files beside a network that hold its weights.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use rten::ModelOptions;
use rten_onnx::onnx::{DataLocation, TensorProto};
use sonic_text::quoted;

pub(super) struct Weights {
    network: PathBuf,
    names: BTreeSet<String>,
}

impl Weights {
    pub(super) fn beside(network: &Path) -> Self {
        Self {
            network: network.to_owned(),
            names: BTreeSet::new(),
        }
    }

    /// Remembers and gives the file of a tensor that is kept in one.
    pub(super) fn note(&mut self, tensor: &TensorProto) -> Result<Option<PathBuf>, String> {
        if tensor.data_location != Some(DataLocation::EXTERNAL) {
            return Ok(None);
        }
        let name = entry(tensor, "location");
        if !is_readable(Path::new(name)) {
            return Err(format!(
                "it keeps weights in {}, but rten reads them only from files beside it whose \
                 names end in .data or .onnx_data",
                quoted(name)
            ));
        }
        self.names.insert(name.to_owned());
        Ok(Some(self.network.with_file_name(name)))
    }

    /// Hands over the weights of a network that is loaded from memory, where rten cannot look beside it.
    pub(super) fn read_into(&self, options: &mut ModelOptions) -> Result<(), String> {
        for name in &self.names {
            let path = self.network.with_file_name(name);
            options.external_data(name, fs::read(&path).map_err(cannot_read(&path))?);
        }
        Ok(())
    }
}

/// Whether rten reads weights from a file that a network names in this way.
fn is_readable(name: &Path) -> bool {
    let extension = name.extension().unwrap_or_default().to_string_lossy();
    name.components().count() == 1
        && (extension.starts_with("data") || extension.starts_with("onnx_data"))
}

/// Reads one tensor's bytes from the file that holds them.
pub(super) fn read_part(path: &Path, tensor: &TensorProto) -> Result<Vec<u8>, String> {
    // rten refuses a tensor that lacks either number.
    let number = |key| entry(tensor, key).parse().unwrap_or(0);
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(number("offset")))?;
        file.take(number("length")).read_to_end(&mut bytes)
    });
    read.map(|_| bytes).map_err(cannot_read(path))
}

/// What a tensor says under `key` about where its bytes are, or an empty string.
fn entry<'a>(tensor: &'a TensorProto, key: &str) -> &'a str {
    let mut entries = tensor.external_data.iter();
    let entry = entries.rfind(|entry| entry.key.as_deref() == Some(key));
    entry.and_then(|own| own.value.as_deref()).unwrap_or("")
}

fn cannot_read(path: &Path) -> impl FnOnce(io::Error) -> String {
    move |error| format!("cannot read its weights in {}: {error}", path.display())
}
