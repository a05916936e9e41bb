//! The files of raw tensor data that a config names, for warm-up and for initial states.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use sonic_schema::{Config, Datatype, Entry, Message, datatype_of};
use sonic_text::shown;

use super::review::Review;

/// The files from which Triton fills a model's warm-up requests and a sequence's first state, by
/// their paths in the model's folder.
#[must_use]
pub fn data_files(config: &Config) -> Vec<String> {
    let samples = config.root().all("model_warmup");
    let inputs = samples.flat_map(|sample| sample.message().map("inputs").into_values());
    let inputs = inputs.filter_map(|pair| pair.message().message("value").get("input_data_file"));
    let states = config.root().message("sequence_batching").all("state");
    let states = states.flat_map(|state| state.message().all("initial_state"));
    let states = states.filter_map(|initial| initial.message().get("data_file"));
    let inputs = inputs.map(|name| format!("warmup/{}", name.text()));
    let states = states.map(|name| format!("initial_state/{}", name.text()));
    inputs.chain(states).collect()
}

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
    let size = datatype_of(tensor).and_then(Datatype::size).unwrap_or(0);
    let needed = element_count(tensor).saturating_mul(size as u64);
    let file = path.metadata().ok().filter(std::fs::Metadata::is_file);
    let (message, help) = match (shown(&path), file.map(|file| file.len())) {
        (path, None) => (
            format!("there is no data file {path}"),
            format!("Triton looks for it in the model's folder `{subfolder}`"),
        ),
        (path, Some(length)) if length < needed => (
            format!("{path} has {length} bytes, but the tensor takes {needed}"),
            "the file holds the raw values, little-endian, with no header".to_owned(),
        ),
        _ => return Some(path),
    };
    review.refuse(name, message, help);
    None
}

/// Triton counts no elements in a tensor that has no `dims`.
pub(super) fn element_count(tensor: &Message) -> u64 {
    let dims = tensor.all("dims").map(Entry::integer);
    let sizes = dims.map(|size| size.try_into().unwrap_or(0));
    sizes.reduce(u64::saturating_mul).unwrap_or(0)
}

/// Whether a file is exactly `count` strings, each behind its length in four bytes.
pub(super) fn holds_strings(path: &Path, count: u64) -> io::Result<bool> {
    let mut file = BufReader::new(File::open(path)?);
    let mut end = 0;
    for _ in 0..count {
        let mut length = [0; 4];
        file.read_exact(&mut length)?;
        let length = u32::from_le_bytes(length);
        file.seek_relative(length.into())?;
        end += 4 + u64::from(length);
    }
    Ok(end == file.get_ref().metadata()?.len())
}
