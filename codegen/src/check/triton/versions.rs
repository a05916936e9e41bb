//! Which versions Triton loads, and whether each has the model's file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sonic_schema::{CONFIG_FILE, VersionPolicy};
use sonic_text::quoted;

use super::backend::{Backend, Engine};
use super::data::inside;
use super::review::Review;
use crate::console::shown;
use crate::repository::subfolders;

/// The versions that are loaded, or `None` if only the config is judged.
pub(super) fn check(review: &mut Review<'_>, backend: &Backend<'_>) -> Option<Vec<i64>> {
    let policy = review.config.version_policy();
    let written = review.root.get("version_policy");
    let is_empty = matches!(&policy, VersionPolicy::Latest(0))
        || policy == VersionPolicy::Specific(Vec::new());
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
        let help = format!(
            "the model has the versions {:?}",
            present.keys().collect::<Vec<_>>()
        );
        review.refuse(
            written,
            "this `version_policy` selects none of the version folders",
            help,
        );
    }
    for version in review
        .root
        .message("version_policy")
        .message("specific")
        .all("versions")
    {
        if !present.contains_key(&version.integer()) {
            let message = format!("there is no folder for version {}", version.integer());
            review.warn(
                version,
                message,
                "Triton loads the other versions without it",
            );
        }
    }
    if let Some(engine) = backend.engine {
        for version in &selected {
            check_file(review, engine, backend.file, *version, &present[version]);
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
    review.refuse(
        None,
        format!("{} has no version folder", shown(model)),
        help,
    );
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
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        match leading_number(&name).map(str::parse) {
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

/// Triton reads a number off the start of a name, so `2_old` is version 2. It skips names like `01`.
fn leading_number(name: &str) -> Option<&str> {
    if name.len() > 1 && name.starts_with('0') {
        return None;
    }
    let name = name.trim_ascii_start();
    let digits = name.strip_prefix(['+', '-']).unwrap_or(name);
    let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    (rest.len() < digits.len()).then(|| &name[..name.len() - rest.len()])
}

fn check_file(review: &mut Review<'_>, engine: Engine, file: &str, version: i64, seen: &Path) {
    let root = review.root;
    let mut fields = ["default_model_filename", "platform", "backend"].into_iter();
    let place = fields.find_map(|field| root.set(field));
    let folder = seen.with_file_name(version.to_string());
    if !folder.is_dir() {
        let message = format!(
            "Triton takes {} for version {version}, and then finds no such folder",
            shown(seen)
        );
        return review.refuse(
            None,
            message,
            "give it a name that does not start with a number",
        );
    }

    let path_of = |name: &str| match inside(&folder, name) {
        // A network of several files is a folder with `model.onnx` in it.
        path if engine == Engine::OnnxRuntime && path.is_dir() => path.join("model.onnx"),
        path => path,
    };
    // Which of these files is opened depends on the server's GPU.
    let mut by_gpu = root
        .all("cc_model_filenames")
        .filter(|_| engine != Engine::Python);
    let path = path_of(file);
    if !path.exists() && !by_gpu.any(|pair| path_of(pair.message().text("value")).exists()) {
        let message = format!(
            "version {version} has no model file: {} does not exist",
            shown(&path)
        );
        let help = format!(
            "the backend {} needs it; `default_model_filename` gives it another name",
            quoted(engine.name())
        );
        review.refuse(place, message, help);
    }
}
