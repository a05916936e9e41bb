//! The files beside a network that hold its weights.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use rten::ModelOptions;
use rten_onnx::onnx::{DataLocation, TensorProto};
use sonic_schema::is_readable_weight_file;
use sonic_text::quoted;

pub(super) struct Weights {
    network: PathBuf,
    names: BTreeSet<String>,
}

/// Where one tensor's bytes are.
pub(super) struct Part {
    path: PathBuf,
    offset: u64,
    length: u64,
}

impl Weights {
    pub(super) fn beside(network: &Path) -> Self {
        Self {
            network: network.to_owned(),
            names: BTreeSet::new(),
        }
    }

    /// Remembers the file of a tensor that is kept in one.
    pub(super) fn note(&mut self, tensor: &TensorProto) -> Result<Option<Part>, String> {
        if tensor.data_location != Some(DataLocation::EXTERNAL) {
            return Ok(None);
        }
        let entry = |key| {
            let mut entries = tensor.external_data.iter();
            let entry = entries.rfind(|entry| entry.key.as_deref() == Some(key))?;
            entry.value.as_deref()
        };
        let name = entry("location").unwrap_or_default();
        if !is_readable_weight_file(Path::new(name)) {
            return Err(format!(
                "it keeps weights in {}, but rten reads them only from files beside it whose \
                 names end in .data or .onnx_data",
                quoted(name)
            ));
        }
        self.names.insert(name.to_owned());
        // rten refuses a tensor that lacks either number.
        let number = |key| entry(key).and_then(|text| text.parse().ok()).unwrap_or(0);
        Ok(Some(Part {
            path: self.network.with_file_name(name),
            offset: number("offset"),
            length: number("length"),
        }))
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

impl Part {
    pub(super) fn read(&self) -> Result<Vec<u8>, String> {
        let read = || {
            let (mut file, mut bytes) = (File::open(&self.path)?, Vec::new());
            file.seek(SeekFrom::Start(self.offset))?;
            file.take(self.length).read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        read().map_err(cannot_read(&self.path))
    }
}

fn cannot_read(path: &Path) -> impl FnOnce(io::Error) -> String {
    move |error| format!("cannot read its weights in {}: {error}", path.display())
}
