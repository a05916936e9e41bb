//! Which backend Triton gives a model to, and which file that backend opens.

use std::path::{Path, PathBuf};

use sonic_schema::Config;

pub(crate) const TENSORRT: &str = "tensorrt_plan";
pub(crate) const ONNX_PLATFORM: &str = "onnxruntime_onnx";

/// The name of a network's file, unless its config gives another.
pub const ONNX_FILE: &str = "model.onnx";

/// The backends whose own rules are known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Backend {
    TensorFlow,
    TensorRt,
    OnnxRuntime,
    OpenVino,
    PyTorch,
    Python,
}

impl Backend {
    /// The name that a config's `backend` holds.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::TensorFlow => "tensorflow",
            Self::TensorRt => "tensorrt",
            Self::OnnxRuntime => "onnxruntime",
            Self::OpenVino => "openvino",
            Self::PyTorch => "pytorch",
            Self::Python => "python",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        let mut backends = FORMATS.iter().map(|format| format.backend);
        backends.find(|backend| backend.name() == name)
    }
}

/// A way to store a model, which Triton recognises by any one of its three names.
pub(crate) struct Format {
    pub(crate) backend: Backend,
    pub(crate) platform: Option<&'static str>,
    file: &'static str,
    is_stored: fn(&Path) -> bool,
}

/// The formats, in the order in which Triton tries them.
#[rustfmt::skip]
pub(crate) const FORMATS: [Format; 7] = [
    Format { backend: Backend::TensorFlow, platform: Some("tensorflow_graphdef"), file: "model.graphdef", is_stored: Path::is_file },
    Format { backend: Backend::TensorFlow, platform: Some("tensorflow_savedmodel"), file: "model.savedmodel", is_stored: Path::is_dir },
    Format { backend: Backend::TensorRt, platform: Some(TENSORRT), file: "model.plan", is_stored: Path::is_file },
    Format { backend: Backend::OnnxRuntime, platform: Some(ONNX_PLATFORM), file: ONNX_FILE, is_stored: Path::exists },
    Format { backend: Backend::OpenVino, platform: None, file: "model.xml", is_stored: Path::exists },
    Format { backend: Backend::PyTorch, platform: Some("pytorch_libtorch"), file: "model.pt", is_stored: Path::is_file },
    Format { backend: Backend::Python, platform: None, file: "model.py", is_stored: Path::exists },
];

impl Format {
    fn fits(&self, written: Names<'_>, first_folder: Option<&Path>) -> bool {
        let by_platform = self.platform == Some(written.platform);
        let by_backend = self.backend.name() == written.backend;
        let is_found = |folder: &Path| (self.is_stored)(&folder.join(self.file));
        let by_file = match written.file {
            "" => written.platform.is_empty() && first_folder.is_some_and(is_found),
            file => file == self.file,
        };
        if self.backend == Backend::TensorFlow {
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
            backend: or(written.backend, format.backend.name()),
            file: or(written.file, format.file),
        })
    }

    pub(crate) fn are_onnx(self) -> bool {
        self.backend == Backend::OnnxRuntime.name()
    }
}

/// The file that ONNX Runtime opens for `path`. A network of several files is a folder.
pub(crate) fn onnx_file_at(mut path: PathBuf) -> PathBuf {
    if path.is_dir() {
        path.push(ONNX_FILE);
    }
    path
}
