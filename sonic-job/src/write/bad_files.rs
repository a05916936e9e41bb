//! The list of the files that were skipped, which `--files-from` takes back.

use std::collections::HashSet;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use sonic_text::{count, printable};

use crate::beside;
use crate::error::{FileError, cannot_write};
use crate::read::{BadFile, Shard, fixed_folder, is_for_each_input};

#[derive(Clone)]
pub(crate) struct BadFileList {
    pub(crate) path: PathBuf,
    /// Whether the list belongs to one output. Otherwise it also has the entries of other jobs.
    is_own: bool,
}

impl BadFileList {
    /// `out` is the output if that is a file, or the name with `{}` of them all.
    pub(crate) fn of(out: Option<&Path>, shard: Option<Shard>) -> Self {
        let part = shard.map(|Shard { index, count }| format!(".{index}-of-{count}"));
        let name = format!("bad-files{}.txt", part.unwrap_or_default());
        let (path, is_own) = match out {
            Some(out) if is_for_each_input(out) => {
                (fixed_folder(out).0.join(format!("_{name}")), false)
            }
            Some(out) => (beside::bad_files(out), true),
            None => (name.into(), false),
        };
        Self { path, is_own }
    }

    /// Lists the `bad` files, and takes those off the list that are `done`.
    pub(crate) fn update(
        &self,
        bad: &[BadFile],
        done: impl Iterator<Item = String>,
    ) -> Result<(), FileError> {
        if bad.is_empty() && !self.path.exists() {
            return Ok(());
        }
        let mut replaced: HashSet<_> = done.collect();
        replaced.extend(bad.iter().map(|file| file.listed.clone()));
        let rewrite = || -> io::Result<()> {
            let mut options = File::options();
            let mut file = options
                .read(true)
                .write(true)
                .create(true)
                .open(&self.path)?;
            // Some network file systems have no locks, which is no reason to refuse.
            _ = file.lock();
            let mut earlier = String::new();
            if !self.is_own {
                file.read_to_string(&mut earlier)?;
            }
            let text = without(&earlier, &replaced) + &bad.iter().map(entry).collect::<String>();
            if text.is_empty() && self.is_own {
                return fs::remove_file(&self.path);
            }
            file.rewind()?;
            file.write_all(text.as_bytes())?;
            file.set_len(text.len() as u64)
        };
        rewrite().map_err(cannot_write(&self.path))
    }
}

/// The cause as a comment, and then the file's name.
fn entry(file: &BadFile) -> String {
    let mut entry = format!("# {}\n", printable(&file.message));
    if let Ok(events @ 1..) = usize::try_from(file.events) {
        let which = match (file.first, count(events, "event")) {
            (0, events) => format!("its first {events}"),
            (first, events) => format!("{events} that follow its first {first}"),
        };
        _ = writeln!(entry, "# The output has the results of {which}.");
    }
    if file.listed.contains(['\n', '\r']) {
        entry + "# No list can name it: " + &printable(&file.listed) + "\n"
    } else {
        entry + &file.listed + "\n"
    }
}

/// The text of a list without these names, and without the comments above them.
fn without(list: &str, names: &HashSet<String>) -> String {
    let (mut kept, mut entry_start) = (String::new(), 0);
    for line in list.lines() {
        kept.extend([line, "\n"]);
        if names.contains(line) {
            kept.truncate(entry_start);
        }
        if !line.starts_with('#') {
            entry_start = kept.len();
        }
    }
    kept
}
