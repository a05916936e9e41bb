//! The names of the files that a job keeps beside an output.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::endings;

const STATE: &str = ".resume";
const REJECTS: &str = ".rejects.jsonl";
pub(crate) const BAD_FILES: &str = ".bad-files.txt";

/// What follows the name of the state in those of its draft, the spool and the output's draft.
pub(crate) const STATE_DRAFT: &str = ".tmp";
pub(crate) const SPOOL: &str = ".rows";
pub(crate) const DRAFT: &str = ".draft";

pub(crate) fn state(out: &Path) -> PathBuf {
    named(out, STATE)
}

pub(crate) fn of_state(out: &Path, suffix: &str) -> PathBuf {
    with_suffix(&state(out), suffix)
}

pub(crate) fn rejects(out: &Path) -> PathBuf {
    named(out, REJECTS)
}

pub(crate) fn bad_files(out: &Path) -> PathBuf {
    named(out, BAD_FILES)
}

/// Whether a file of this name is one of these, and so has no events.
pub(crate) fn is_ours(name: &str) -> bool {
    let mut companions = [STATE_DRAFT, SPOOL, DRAFT].into_iter();
    let name = (companions.find_map(|own| name.strip_suffix(own))).unwrap_or(name);
    let is_list = name.starts_with("bad-files.") && name.strip_suffix(".txt").is_some();
    is_list
        || [STATE, REJECTS, BAD_FILES]
            .iter()
            .any(|own| name.ends_with(own))
}

/// Those who read a folder of tables pass over a name that starts with `_`. Up to 0.1.1 no name did,
/// and an output that has such files keeps to them.
fn named(out: &Path, suffix: &str) -> PathBuf {
    let plain = with_suffix(out, suffix);
    let ending = out.extension().unwrap_or_default();
    let is_table = ending == "parquet" || endings::delimiter(ending).is_some();
    if !is_table || plain.exists() || with_suffix(out, STATE).exists() {
        return plain;
    }
    let mut name = OsString::from("_");
    name.push(plain.file_name().unwrap_or_default());
    plain.with_file_name(name)
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
