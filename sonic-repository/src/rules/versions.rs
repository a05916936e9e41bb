//! Which versions Triton loads, and whether each has the model's file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sonic_schema::{CONFIG_FILE, Entry, VersionPolicy};
use sonic_text::shown;

use super::data::inside;
use super::review::Review;
use crate::backend::{ONNX_RUNTIME, PYTHON, onnx_file_at};
use crate::folder::{subfolders, version_of};

/// The versions that are loaded, each of which needs `file`. `None` if only the config is judged.
pub(super) fn check(review: &mut Review<'_>, file: &str) -> Option<Vec<i64>> {
    let policy = review.config.version_policy();
    let written = review.root.get("version_policy");
    let is_empty = [VersionPolicy::Latest(0), VersionPolicy::Specific(vec![])].contains(&policy);
    if is_empty {
        let help = "give `latest` a `num_versions`, or `specific` its `versions`";
        review.refuse(written, "this `version_policy` can select no version", help);
    }

    let model = review.folder?;
    let present = present(review, model);
    let selected = policy.select(present.keys().copied());
    if present.is_empty() {
        refuse_empty(review, model);
    } else if selected.is_empty() && !is_empty {
        let help = format!("the model has the versions {:?}", present.keys());
        let message = "this `version_policy` selects none of the version folders";
        review.refuse(written, message, help);
    }
    let specific = review.root.message("version_policy").message("specific");
    for version in specific.all("versions") {
        if !present.contains_key(&version.integer()) {
            let message = format!("there is no folder for version {}", version.integer());
            let help = "Triton loads the other versions without it";
            review.warn(version, message, help);
        }
    }
    if let Some(backend) = review.backend {
        for version in &selected {
            check_file(review, backend, file, *version, &present[version]);
        }
    }
    Some(selected)
}

fn refuse_empty(review: &mut Review<'_>, model: &Path) {
    let layout = if review.config.is_ensemble() {
        "an ensemble needs an empty folder `1`, which git does not keep without a file in it"
    } else {
        "the model's file goes in a folder `1`, with no zero in front"
    };
    let config = shown(&model.join(CONFIG_FILE));
    let help = format!("{layout}. To check the config alone, name the file: {config}");
    let message = format!("{} has no version folder", shown(model));
    review.refuse(None, message, help);
}

/// Each version, with the folder that makes Triton believe in it.
fn present(review: &mut Review<'_>, model: &Path) -> BTreeMap<i64, PathBuf> {
    let folders = subfolders(model).unwrap_or_else(|cause| {
        let message = format!("cannot read {}: {cause}", shown(model));
        review.refuse(None, message, "Triton has to list the versions in it");
        Vec::new()
    });
    let mut versions = BTreeMap::new();
    for folder in folders {
        match version_of(&folder) {
            Some(Ok(version)) => _ = versions.entry(version).or_insert(folder),
            Some(Err(_)) => {
                let message = format!("{} is too large a number for a version", shown(&folder));
                review.refuse(None, message, "a version has to fit in 63 bits");
            }
            None => {}
        }
    }
    versions
}

fn check_file(review: &mut Review<'_>, backend: &str, file: &str, version: i64, seen: &Path) {
    let root = review.root;
    let mut fields = ["default_model_filename", "platform", "backend"].into_iter();
    let place = fields.find_map(|field| root.set(field));
    let folder = seen.with_file_name(version.to_string());
    if !folder.is_dir() {
        let message = format!(
            "Triton takes {} for version {version}, and then finds no such folder",
            shown(seen)
        );
        let help = "give it a name that does not start with a number";
        return review.refuse(None, message, help);
    }

    let path_of = |name: &str| match inside(&folder, name) {
        path if backend == ONNX_RUNTIME => onnx_file_at(path),
        path => path,
    };
    // Which of these files is opened depends on the server's GPU.
    let mut by_gpu = root.all("cc_model_filenames");
    let is_stored = |pair: &Entry| path_of(pair.message().text("value")).exists();
    let path = path_of(file);
    if !path.exists() && (backend == PYTHON || !by_gpu.any(is_stored)) {
        let path = shown(&path);
        let message = format!("version {version} has no model file: {path} does not exist");
        let help = format!(
            "the backend `{backend}` needs it; `default_model_filename` gives it another name"
        );
        review.refuse(place, message, help);
    }
}
