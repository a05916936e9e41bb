//! The rules on a model's `platform`, `backend` and `default_model_filename`.

use std::fs;
use std::path::Path;

use sonic_schema::BackendTraits;
use sonic_text::{closest, quoted, shown, suggest};

use super::review::Review;
use crate::backend::{FORMATS, Names, ONNX_RUNTIME, PYTHON, PYTORCH, TENSORRT_PLATFORM};
use crate::folder::subfolders;

const ENSEMBLE: &str = "ensemble";

/// A platform that came after Triton 2.51, whose rules are not known here.
const NEWER_PLATFORM: &str = "torch_aoti";

/// Fills in the names and checks them. Sets the review's backend, if its rules are known.
pub(super) fn choose<'a>(review: &mut Review<'a>) -> Names<'a> {
    // Triton looks into the first folder by name, whether or not that is a version.
    let folders = review.folder.and_then(|folder| subfolders(folder).ok());
    let first_folder = folders.and_then(|folders| folders.into_iter().next());
    let names = Names::of(review.config, first_folder.as_deref());
    if !check_names(review, names, first_folder.as_deref()) || names.backend.is_empty() {
        return names;
    }
    let backend = names.backend;
    if is_known(backend) {
        let own_library = format!("libtriton_{backend}.so");
        let has_own_runtime = ["", &own_library].contains(&review.root.text("runtime"));
        review.backend = (has_own_runtime && names.platform != NEWER_PLATFORM).then_some(backend);
        return names;
    }
    let name = quoted(names.backend);
    review.notes.push(format!("needs the backend {name}"));
    if let Some(written) = review.root.set("backend")
        && let Some(meant) = closest(names.backend, FORMATS.iter().map(|f| f.backend))
        // Backends such as `tensorrtllm` only start like one of these.
        && meant.len() >= names.backend.len()
    {
        let message = format!("Triton comes with no backend {name}");
        review.warn(written, message, format!("did you mean `{meant}`?"));
    }
    names
}

fn is_known(backend: &str) -> bool {
    FORMATS.iter().any(|format| format.backend == backend)
}

/// What the rules for every model need to know. A backend may complete a config unless it is known
/// not to attempt that.
pub(super) fn traits(
    review: &Review<'_>,
    names: Names<'_>,
    versions: Option<&[i64]>,
) -> BackendTraits {
    let lists = |side| review.root.get(side).is_some();
    let completes_tensors = match (review.backend, review.folder.zip(versions)) {
        (Some(PYTORCH), _) => false,
        (Some(ONNX_RUNTIME), _) => !(lists("input") && lists("output")),
        (Some(PYTHON), Some((folder, versions))) => {
            let script = |version: &i64| folder.join(version.to_string()).join(names.file);
            versions.iter().map(script).any(|path| may_complete(&path))
        }
        _ => names.platform != ENSEMBLE,
    };
    let is_undecided = review.folder.is_none() && (names.platform, names.backend) == ("", "");
    BackendTraits {
        is_tensorrt: Some(names.platform == TENSORRT_PLATFORM || is_undecided),
        completes_tensors,
    }
}

/// Whether a Python model may have, or inherit, the method that completes a config.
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
        (ENSEMBLE, "") | (NEWER_PLATFORM, "" | PYTORCH) => return true,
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
            let help = if is_known(written) {
                format!("that is a backend: write `backend: \"{written}\"`")
            } else {
                suggest(written, platforms.chain([ENSEMBLE]))
            };
            let message = format!("Triton has no platform {platform}");
            (root.get("platform"), message, help)
        }
        (written, _) => {
            let own = FORMATS.iter().filter(|f| f.backend == names.backend);
            let own: Vec<_> = own.filter_map(|format| format.platform).collect();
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

/// Checks a model with no platform and no backend, and no file that Triton knows.
fn check_unnamed(review: &mut Review<'_>, first_folder: Option<&Path>) -> bool {
    let help = "name one, as in `backend: \"onnxruntime\"`";
    if let Some(file) = review.root.set("default_model_filename") {
        let name = quoted(file.text());
        let message = format!("Triton cannot tell the backend from {name}");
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
