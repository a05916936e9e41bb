//! A scaffold's copies of what its types are made from, and the flags that make them again.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use sonic_schema::{CONFIG_FILE, Config, Options};

use super::PREPROCESS_FILE;
use crate::args::ModelArgs;
use crate::error::{Error, Result};

/// The config, then any `preprocess.json` and label files, each with its path below `folder`.
pub(super) fn files(
    source: &ModelArgs,
    config: &Config,
    options: &Options,
    folder: &str,
) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let folder = Path::new(folder);
    let preprocess = options
        .preprocess
        .clone()
        .map(|from| (PREPROCESS_FILE, from));
    let outputs = config.outputs();
    let labels: BTreeSet<_> = outputs.iter().filter_map(|o| o.label_filename).collect();
    let labels = labels
        .into_iter()
        .filter_map(|name| Some((name, config.file(name)?)))
        .filter(|(_, from)| source.from_server.is_none() && from.is_file());

    let mut files = vec![(folder.join(CONFIG_FILE), config.source().text().into())];
    for (name, from) in preprocess.into_iter().chain(labels) {
        let to = folder.join(name);
        if files.iter().all(|(taken, _)| *taken != to) {
            files.push((to, fs::read(&from).map_err(Error::cannot("read", &from))?));
        }
    }
    Ok(files)
}

/// The flags, other than `--name` and `--target`, that type the copy in `folder` as `options` did.
pub(super) fn flags(source: &ModelArgs, options: &Options, folder: &str) -> Vec<String> {
    let preprocess = options.preprocess.iter();
    let preprocess = preprocess.map(|_| format!("--preprocess={folder}/{PREPROCESS_FILE}"));
    let version = options
        .version
        .iter()
        .map(|v| format!("--model-version={v}"));
    let outputs = options.outputs.iter().flatten();
    let outputs = outputs.map(|name| format!("--outputs={name}"));
    let renames = options.tensors.iter().filter_map(|tensor| {
        Some(format!(
            "--rename={}={}",
            tensor.name,
            tensor.rename.as_ref()?
        ))
    });
    let optional = options.tensors.iter().filter(|tensor| tensor.optional);
    let optional = optional.map(|tensor| format!("--optional-output={}", tensor.name));
    let switches = [
        options.testing.then_some("--testing"),
        options.no_labels.then_some("--no-labels"),
        source
            .allow_unknown_fields
            .then_some("--allow-unknown-fields"),
    ];
    let switches = switches.into_iter().flatten().map(str::to_owned);
    let flags = preprocess.chain(version).chain(outputs).chain(renames);
    flags.chain(optional).chain(switches).collect()
}
