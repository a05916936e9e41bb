//! Which backend Triton gives a model to, and which file that backend opens.

use std::path::{Path, PathBuf};

use sonic_schema::Config;

// The backends whose own rules are known, by the names that a config's `backend` holds.
const TENSORFLOW: &str = "tensorflow";
pub(crate) const TENSORRT: &str = "tensorrt";
pub(crate) const ONNX_RUNTIME: &str = "onnxruntime";
pub(crate) const OPENVINO: &str = "openvino";
pub(crate) const PYTORCH: &str = "pytorch";
pub(crate) const PYTHON: &str = "python";

pub(crate) const TENSORRT_PLATFORM: &str = "tensorrt_plan";
pub(crate) const ONNX_PLATFORM: &str = "onnxruntime_onnx";

/// The name of a network's file, unless its config gives another.
pub const ONNX_FILE: &str = "model.onnx";

/// A way to store a model, which Triton recognises by any one of its three names.
pub(crate) struct Format {
    pub(crate) backend: &'static str,
    pub(crate) platform: Option<&'static str>,
    file: &'static str,
    is_stored: fn(&Path) -> bool,
}

/// The formats, in the order in which Triton tries them.
#[rustfmt::skip]
pub(crate) const FORMATS: [Format; 7] = [
    Format { backend: TENSORFLOW, platform: Some("tensorflow_graphdef"), file: "model.graphdef", is_stored: Path::is_file },
    Format { backend: TENSORFLOW, platform: Some("tensorflow_savedmodel"), file: "model.savedmodel", is_stored: Path::is_dir },
    Format { backend: TENSORRT, platform: Some(TENSORRT_PLATFORM), file: "model.plan", is_stored: Path::is_file },
    Format { backend: ONNX_RUNTIME, platform: Some(ONNX_PLATFORM), file: ONNX_FILE, is_stored: Path::exists },
    Format { backend: OPENVINO, platform: None, file: "model.xml", is_stored: Path::exists },
    Format { backend: PYTORCH, platform: Some("pytorch_libtorch"), file: "model.pt", is_stored: Path::is_file },
    Format { backend: PYTHON, platform: None, file: "model.py", is_stored: Path::exists },
];

impl Format {
    fn fits(&self, written: Names<'_>, first_folder: Option<&Path>) -> bool {
        let by_platform = self.platform == Some(written.platform);
        let by_backend = self.backend == written.backend;
        let is_found = |folder: &Path| (self.is_stored)(&folder.join(self.file));
        let by_file = match written.file {
            "" => written.platform.is_empty() && first_folder.is_some_and(is_found),
            file => file == self.file,
        };
        if self.backend == TENSORFLOW {
            // TensorFlow has two formats, so its name alone does not decide.
            let may_be_own = written.backend.is_empty() || by_backend;
            by_platform || (written.platform.is_empty() && may_be_own && by_file)
        } else {
            by_backend || (written.backend.is_empty() && (by_platform || by_file))
        }
    }
}

/// A config's `platform`, `backend` and `default_model_filename`. Each is empty if it is not known.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Names<'a> {
    pub(crate) platform: &'a str,
    pub(crate) backend: &'a str,
    pub(crate) file: &'a str,
}

impl<'a> Names<'a> {
    /// Fills in each name from the others, or from the files in `first_folder`, as Triton does.
    pub(crate) fn of(config: &'a Config, first_folder: Option<&Path>) -> Self {
        let written = Self {
            platform: config.platform(),
            backend: config.backend(),
            file: config.default_model_filename(),
        };
        let or = |written: &'a str, default| if written.is_empty() { default } else { written };
        let format = FORMATS.iter().find(|f| f.fits(written, first_folder));
        format.map_or(written, |format| Self {
            platform: or(written.platform, format.platform.unwrap_or_default()),
            backend: or(written.backend, format.backend),
            file: or(written.file, format.file),
        })
    }
}

/// The file that ONNX Runtime opens for `path`. A network of several files is a folder.
pub(crate) fn onnx_file_at(mut path: PathBuf) -> PathBuf {
    if path.is_dir() {
        path.push(ONNX_FILE);
    }
    path
}
