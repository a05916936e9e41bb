//! A scaffold's copies of what its types are made from, and the flags that make them again.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use sonic_repository::{Loaded, data_files};
use sonic_schema::{CONFIG_FILE, Config, Options};

use super::PREPROCESS_FILE;
use crate::args::ModelArgs;
use crate::console::{self, shown};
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

/// What a server needs beside a config that was completed: the networks, their weights, and the
/// other files that it reads on loading. Each path below `folder` leads to the file to copy there.
pub(super) fn networks(loaded: &Loaded, folder: &str) -> BTreeMap<PathBuf, PathBuf> {
    let (config, folder) = (&loaded.config, Path::new(folder));
    let mut files = BTreeMap::new();
    for network in &loaded.networks {
        let (to, from) = (folder.join(&network.file.place), &network.file.path);
        let weights = network.weight_files.iter();
        files.extend(weights.map(|name| (to.with_file_name(name), from.with_file_name(name))));
        files.insert(to, from.clone());
    }
    if !files.is_empty() {
        let checked = config.checksums().into_iter().map(|checksum| checksum.file);
        for name in checked.chain(data_files(config)) {
            let from = config.file(&name).filter(|from| from.is_file());
            files.extend(from.map(|from| (folder.join(name), from)));
        }
    }
    files
}

/// Says where a completed config went, which is `folder`.
pub(super) fn announce(loaded: &Loaded, folder: &Path) {
    if !loaded.networks.is_empty() {
        let folder = shown(folder);
        console::say(&format!(
            "The completed config and a copy of the network are in {folder}"
        ));
    }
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
            .reading
            .allow_unknown_fields
            .then_some("--allow-unknown-fields"),
    ];
    let switches = switches.into_iter().flatten().map(str::to_owned);
    let flags = preprocess.chain(version).chain(outputs).chain(renames);
    flags.chain(optional).chain(switches).collect()
}
