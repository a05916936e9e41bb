//! Which backend Triton gives a model to, and which file that backend opens.

use std::fs;
use std::path::Path;

use sonic_schema::BackendTraits;
use sonic_text::{closest, quoted, suggest};

use super::review::Review;
use crate::console::shown;
use crate::repository::subfolders;

const ENSEMBLE: &str = "ensemble";
const TENSORRT: &str = "tensorrt_plan";

/// A platform that came after Triton 2.51, whose rules are not known here.
const NEWER_PLATFORM: &str = "torch_aoti";

/// The backends whose own rules are known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Engine {
    TensorFlow,
    TensorRt,
    OnnxRuntime,
    OpenVino,
    PyTorch,
    Python,
}

impl Engine {
    /// Its name as a `backend`.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::TensorFlow => "tensorflow",
            Self::TensorRt => "tensorrt",
            Self::OnnxRuntime => "onnxruntime",
            Self::OpenVino => "openvino",
            Self::PyTorch => "pytorch",
            Self::Python => "python",
        }
    }

    fn named(backend: &str) -> Option<Self> {
        let mut engines = FORMATS.iter().map(|format| format.engine);
        engines.find(|engine| engine.name() == backend)
    }

    /// The platforms that it insists on, if any.
    fn platforms(self) -> Vec<&'static str> {
        let own = FORMATS.iter().filter(|format| format.engine == self);
        own.filter_map(|format| format.platform).collect()
    }
}

/// A way to store a model, which Triton recognises by any one of its three names.
struct Format {
    engine: Engine,
    platform: Option<&'static str>,
    file: &'static str,
    is_stored: fn(&Path) -> bool,
}

/// In the order in which Triton tries them.
#[rustfmt::skip]
const FORMATS: [Format; 7] = [
    Format { engine: Engine::TensorFlow, platform: Some("tensorflow_graphdef"), file: "model.graphdef", is_stored: Path::is_file },
    Format { engine: Engine::TensorFlow, platform: Some("tensorflow_savedmodel"), file: "model.savedmodel", is_stored: Path::is_dir },
    Format { engine: Engine::TensorRt, platform: Some(TENSORRT), file: "model.plan", is_stored: Path::is_file },
    Format { engine: Engine::OnnxRuntime, platform: Some("onnxruntime_onnx"), file: "model.onnx", is_stored: Path::exists },
    Format { engine: Engine::OpenVino, platform: None, file: "model.xml", is_stored: Path::exists },
    Format { engine: Engine::PyTorch, platform: Some("pytorch_libtorch"), file: "model.pt", is_stored: Path::is_file },
    Format { engine: Engine::Python, platform: None, file: "model.py", is_stored: Path::exists },
];

/// The three fields from which Triton fills in each other. Each is empty if it is not written.
#[derive(Clone, Copy)]
struct Names<'a> {
    platform: &'a str,
    backend: &'a str,
    file: &'a str,
}

impl Format {
    fn fits(&self, written: Names<'_>, first_folder: Option<&Path>) -> bool {
        let by_platform = self.platform == Some(written.platform);
        let by_backend = self.engine.name() == written.backend;
        let is_found = |folder: &Path| (self.is_stored)(&folder.join(self.file));
        let by_file = match written.file {
            "" => written.platform.is_empty() && first_folder.is_some_and(is_found),
            file => file == self.file,
        };
        if self.engine == Engine::TensorFlow {
            // It has two formats, so its name alone does not decide.
            let may_be_own = written.backend.is_empty() || by_backend;
            by_platform || (written.platform.is_empty() && may_be_own && by_file)
        } else {
            by_backend || (written.backend.is_empty() && (by_platform || by_file))
        }
    }
}

/// A model's backend, as far as it can be known.
pub(super) struct Backend<'a> {
    /// `None` for an ensemble, and for a backend whose rules are not known.
    pub(super) engine: Option<Engine>,
    /// The name of the model's file in a version folder.
    pub(super) file: &'a str,
    /// Whether the backend may add tensors to the config, or fill in what they lack.
    pub(super) completes: bool,
    may_be_tensorrt: bool,
}

impl<'a> Backend<'a> {
    /// Fills in `platform`, `backend` and `default_model_filename` as Triton does, and checks them.
    pub(super) fn choose(review: &mut Review<'a>) -> Self {
        let config = review.config;
        let mut names = Names {
            platform: config.platform(),
            backend: config.backend(),
            file: config.default_model_filename(),
        };
        // Triton looks into the first folder by name, whether or not that is a version.
        let folders = review.folder.and_then(|folder| subfolders(folder).ok());
        let first_folder = folders
            .as_deref()
            .and_then(|folders| Some(&**folders.first()?));
        if let Some(format) = FORMATS.iter().find(|f| f.fits(names, first_folder)) {
            let or = |written: &'a str, default| if written.is_empty() { default } else { written };
            names = Names {
                platform: or(names.platform, format.platform.unwrap_or_default()),
                backend: or(names.backend, format.engine.name()),
                file: or(names.file, format.file),
            };
        }

        let is_sound = check_names(review, names, first_folder);
        let own_library = format!("libtriton_{}.so", names.backend);
        let has_own_runtime = ["", &own_library].contains(&review.root.text("runtime"));
        let engine = Engine::named(names.backend);
        if is_sound && engine.is_none() && !names.backend.is_empty() {
            let note = format!("needs the backend {}", quoted(names.backend));
            review.notes.push(note);
            if let Some(written) = review.root.set("backend")
                && let Some(meant) = closest(names.backend, FORMATS.iter().map(|f| f.engine.name()))
                    // Backends such as `tensorrtllm` only start like one of these.
                    .filter(|meant| meant.len() >= names.backend.len())
            {
                let message = format!("Triton comes with no backend {}", quoted(names.backend));
                review.warn(written, message, format!("did you mean `{meant}`?"));
            }
        }
        let is_undecided = review.folder.is_none() && names.backend.is_empty();
        Self {
            engine: engine
                .filter(|_| is_sound && has_own_runtime && names.platform != NEWER_PLATFORM),
            file: names.file,
            completes: names.platform != ENSEMBLE,
            may_be_tensorrt: names.platform == TENSORRT
                || (is_undecided && names.platform.is_empty()),
        }
    }

    /// Rules out completion where the backend is known not to attempt it.
    pub(super) fn look_for_completion(&mut self, review: &Review<'_>, versions: Option<&[i64]>) {
        let lists = |side| review.root.get(side).is_some();
        match (self.engine, review.folder.zip(versions)) {
            (Some(Engine::PyTorch), _) => self.completes = false,
            (Some(Engine::OnnxRuntime), _) => self.completes = !(lists("input") && lists("output")),
            (Some(Engine::Python), Some((folder, versions))) => {
                let script = |version: &i64| folder.join(version.to_string()).join(self.file);
                self.completes = versions
                    .iter()
                    .any(|version| may_complete(&script(version)));
            }
            _ => {}
        }
    }

    pub(super) fn traits(&self) -> BackendTraits {
        BackendTraits {
            is_tensorrt: Some(self.may_be_tensorrt),
            completes_tensors: self.completes,
        }
    }
}

/// Whether a Python model may have the method that completes a config. It may inherit it, too.
fn may_complete(script: &Path) -> bool {
    const MAX_BYTES: u64 = 16 << 20;
    let is_small = |file: fs::Metadata| file.is_file() && file.len() <= MAX_BYTES;
    let text = (script.metadata().is_ok_and(is_small)).then(|| fs::read_to_string(script).ok());
    text.flatten().is_none_or(|text| {
        let has_bases = |bases| text.contains(&format!("class TritonPythonModel{bases}:"));
        text.contains("auto_complete_config") || !["", "()", "(object)"].into_iter().any(has_bases)
    })
}

/// Whether the names, once filled in, lead to one backend or to an ensemble.
fn check_names(review: &mut Review<'_>, names: Names<'_>, first_folder: Option<&Path>) -> bool {
    let root = review.root;
    let (platform, backend) = (quoted(names.platform), quoted(names.backend));
    let (place, message, help) = match (names.platform, names.backend) {
        (ENSEMBLE, "") | (NEWER_PLATFORM, "" | "pytorch") => return true,
        (ENSEMBLE, _) => (
            root.set("backend").or(root.set("default_model_filename")),
            format!("an ensemble has no backend, but this gives it {backend}"),
            "set it in the configs of its steps".to_owned(),
        ),
        // The rules on ensembles ask for the platform.
        (_, "") if review.config.is_ensemble() => return false,
        ("", "") => return check_unnamed(review, first_folder),
        (written, "") => {
            let platforms = FORMATS.iter().filter_map(|format| format.platform);
            let help = match Engine::named(written) {
                Some(_) => format!("that is a backend: write `backend: \"{written}\"`"),
                None => suggest(written, platforms.chain([ENSEMBLE])),
            };
            (
                root.get("platform"),
                format!("Triton has no platform {platform}"),
                help,
            )
        }
        (written, _) => {
            let own = Engine::named(names.backend).map_or_else(Vec::new, Engine::platforms);
            let files_may_tell =
                written.is_empty() && names.file.is_empty() && review.folder.is_none();
            if own.is_empty() || own.contains(&written) || files_may_tell {
                return true;
            }
            let message = match written {
                "" => format!("the backend {backend} needs a `platform`, as no file tells which"),
                _ => format!("the platform {platform} does not go with the backend {backend}"),
            };
            let help = format!("its platform is `{}`", own.join("` or `"));
            (root.set("platform").or(root.get("backend")), message, help)
        }
    };
    review.refuse(place, message, help);
    false
}

/// For a model with no platform and no backend, and no file that Triton knows.
fn check_unnamed(review: &mut Review<'_>, first_folder: Option<&Path>) -> bool {
    let help = "name one, as in `backend: \"onnxruntime\"`";
    if let Some(file) = review.root.set("default_model_filename") {
        let message = format!(
            "Triton cannot tell the backend from {}",
            quoted(file.text())
        );
        review.refuse(file, message, help);
        return false;
    }
    if let Some((_, backend)) = review.config.name().split_once('.') {
        // Failing all else, Triton takes a model `NAME.BACKEND` to name its backend.
        let note = format!("needs the backend {}", quoted(backend));
        review.notes.extend(review.folder.map(|_| note));
        return true;
    }
    // With no folder at all, the rules on versions have the better message.
    let Some((model, folder)) = review.folder.zip(first_folder) else {
        return true;
    };
    let (model, folder) = (shown(model), shown(folder));
    let message = format!("{model} names no backend, and no file in {folder} tells Triton which");
    review.refuse(None, message, help);
    false
}
