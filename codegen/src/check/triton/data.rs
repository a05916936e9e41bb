//! The files of raw tensor data that a config names, for warm-up and for initial states.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use sonic_schema::{Datatype, Entry, Message};

use super::review::{Review, datatype_of};
use crate::console::shown;

/// Triton appends a name to its folder even if it starts with a slash.
pub(super) fn inside(folder: &Path, name: &str) -> PathBuf {
    folder.join(name.trim_start_matches('/'))
}

/// Checks that the file `name` in the model's `subfolder` can fill `tensor`, and returns its path
/// if so. Strings have no size that is known in advance.
pub(super) fn check_file(
    review: &mut Review<'_>,
    subfolder: &str,
    name: &Entry,
    tensor: &Message,
) -> Option<PathBuf> {
    let path = inside(&review.folder?.join(subfolder), name.text());
    let Some(file) = path.metadata().ok().filter(std::fs::Metadata::is_file) else {
        let help = format!("Triton looks for it in the model's folder `{subfolder}`");
        review.refuse(
            name,
            format!("there is no data file {}", shown(&path)),
            help,
        );
        return None;
    };
    let size = datatype_of(tensor).and_then(Datatype::size).unwrap_or(0);
    let needed = element_count(tensor).saturating_mul(size as u64);
    if file.len() < needed {
        let message = format!(
            "{} has {} bytes, but the tensor takes {needed}",
            shown(&path),
            file.len()
        );
        review.refuse(
            name,
            message,
            "the file holds the raw values, little-endian, with no header",
        );
        return None;
    }
    Some(path)
}

/// Triton counts no elements in a tensor that has no `dims`.
pub(super) fn element_count(tensor: &Message) -> u64 {
    let sizes = tensor
        .all("dims")
        .map(|size| size.integer().try_into().unwrap_or(0));
    sizes.reduce(u64::saturating_mul).unwrap_or(0)
}

/// Whether a file is exactly `count` strings, each behind its length in four bytes.
pub(super) fn holds_strings(path: &Path, count: u64) -> io::Result<bool> {
    let mut file = BufReader::new(File::open(path)?);
    let mut left = file.get_ref().metadata()?.len();
    for _ in 0..count {
        let mut length = [0; 4];
        file.read_exact(&mut length)?;
        let length = u32::from_le_bytes(length);
        file.seek_relative(length.into())?;
        match left.checked_sub(4 + u64::from(length)) {
            Some(rest) => left = rest,
            None => return Ok(false),
        }
    }
    Ok(left == 0)
}
