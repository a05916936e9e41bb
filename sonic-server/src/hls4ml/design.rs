//! Names a project by what it computes, so that a client never mixes the results of two.

use std::fs;

use md5::{Digest, Md5};

use super::project::Project;
use crate::error::Error;

/// The library differs from one compiler to the next, so this goes by the sources of the layers,
/// their types and their weights.
pub(super) fn name(project: &Project) -> Result<String, Error> {
    let firmware = project.folder.join("firmware");
    let weights = fs::read_dir(firmware.join("weights")).into_iter().flatten();
    let mut files: Vec<_> = weights.flatten().map(|entry| entry.path()).collect();
    files.sort();
    let network = format!("{}.cpp", project.name);
    files.extend(["defines.h", "parameters.h", &network].map(|name| firmware.join(name)));

    let mut digest = Md5::new();
    for file in files.iter().filter(|file| file.is_file()) {
        digest.update(fs::read(file).map_err(|error| Error::at(file, error))?);
    }
    let digest = u128::from_be_bytes(digest.finalize().into());
    Ok(format!("hls4ml {digest:032x}"))
}
