//! Finds the files that a command names: as themselves, in a list, in a folder or by a wildcard.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use glob::Pattern;
use walkdir::WalkDir;

use super::{ReadError, Source, keys};
use crate::{beside, url};

const MAX_LIST_MIB: u32 = 256;

/// As for rsync, the folders after this in a path are part of the file's name.
const SUBFOLDERS_FOLLOW: &str = "/./";

/// The files of `names`, and then those of `list`.
pub(crate) fn sources(names: &[PathBuf], list: Option<&Path>) -> Result<Vec<Source>, ReadError> {
    let listed = list.map(read_list).transpose()?.unwrap_or_default();
    let mut all = Vec::new();
    for name in names.iter().chain(&listed) {
        let (path, tree) = split_tree(name);
        let (searched, files) = find(path)?;
        all.extend(files.into_iter().map(|path| {
            let below = searched.and_then(|folder| below(path.parent()?, folder));
            Source {
                subfolders: below
                    .filter(|own| leads_down(own))
                    .unwrap_or(Path::new(""))
                    .into(),
                tree: tree.map(str::to_owned),
                ..Source::at(&path)
            }
        }));
    }
    keys::add_to(&mut all);
    Ok(all)
}

/// One path a line, without blank lines and `#` comments.
fn read_list(list: &Path) -> Result<Vec<PathBuf>, ReadError> {
    let text = if list == Path::new("-") {
        sonic_text::read(io::stdin(), MAX_LIST_MIB)
    } else {
        sonic_text::read_file(list, MAX_LIST_MIB)
    };
    let text = text.map_err(|error| ReadError::List(list.into(), error))?;
    let lines = text.lines().map(str::trim);
    let paths = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let paths: Vec<_> = paths.map(PathBuf::from).collect();
    if paths.is_empty() {
        return Err(ReadError::EmptyList(list.into()));
    }
    Ok(paths)
}

/// Divides `file.root:Tree`, unless a file has that whole name.
pub(super) fn split_tree(name: &Path) -> (&Path, Option<&str>) {
    let parts = name.to_str().and_then(|name| name.rsplit_once(':'));
    let is_file = |file: &str| {
        let ending = Path::new(file).extension().unwrap_or_default();
        let is_in_query = url::of(name).is_some() && file.contains('?');
        (ending.eq_ignore_ascii_case("root") && !is_in_query) || Path::new(file).exists()
    };
    match parts {
        Some((file, tree)) if !tree.starts_with("//") && !name.exists() && is_file(file) => {
            (Path::new(file), Some(tree))
        }
        _ => (name, None),
    }
}

/// The folder that is searched, if any, and the files in order. A name that finds nothing stays as
/// it is, and is then a missing file.
fn find(name: &Path) -> Result<(Option<&Path>, Vec<PathBuf>), ReadError> {
    let is_local = url::of(name).is_none();
    let is_wild = |name: &Path| name.to_string_lossy().contains(['*', '?', '[']) && !name.exists();
    let (mut searched, mut found) = (None, Vec::new());
    if is_local && is_wild(name) {
        searched = name.ancestors().find(|folder| !is_wild(folder));
        for path in matches(name, searched.unwrap_or(name))? {
            found.extend(files_in(&path)?);
        }
    } else if name.is_dir() {
        (searched, found) = (Some(name), files_in(name)?);
        if found.is_empty() {
            return Err(ReadError::EmptyFolder(name.into()));
        }
    }
    if found.is_empty() {
        found.push(name.into());
    }
    found.sort_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
    // `**` matches both a folder and what is in it.
    found.dedup();
    let marked = name.to_str().filter(|_| is_local);
    let marked = marked.and_then(|name| name.split_once(SUBFOLDERS_FOLLOW));
    let marked = marked.map(|(folder, _)| Path::new(folder));
    Ok((marked.filter(|own| !is_wild(own)).or(searched), found))
}

/// What a shell would match, without the files that are not data unless the pattern asks for such.
fn matches(name: &Path, folder: &Path) -> Result<Vec<PathBuf>, ReadError> {
    let rest = name.strip_prefix(folder).unwrap_or(name);
    let pattern = Path::new(&Pattern::escape(&folder.to_string_lossy())).join(rest);
    let Ok(found) = glob::glob(&pattern.to_string_lossy()) else {
        return Ok(Vec::new());
    };
    let asks_for_others = !rest.iter().all(is_data);
    let mut paths = Vec::new();
    for path in found {
        let path = path.map_err(|error| ReadError::Unreachable(name.into(), error.into()))?;
        if asks_for_others || below(&path, folder).unwrap_or(&path).iter().all(is_data) {
            paths.push(path);
        }
    }
    Ok(paths)
}

/// The data files within a folder at any depth, or a file itself.
fn files_in(path: &Path) -> Result<Vec<PathBuf>, ReadError> {
    let mut files = Vec::new();
    let walk = WalkDir::new(path).follow_links(true).into_iter();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || is_data(entry.file_name())) {
        match entry {
            Ok(entry) if !entry.file_type().is_dir() => files.push(entry.into_path()),
            Ok(folder) if folder.path().join("_delta_log").is_dir() => {
                return Err(ReadError::DeltaTable(folder.into_path()));
            }
            Ok(_) => {}
            Err(error) => match error
                .path()
                .filter(|link| link.is_symlink() && !link.exists())
            {
                // A link that leads nowhere is a missing file.
                Some(link) => files.extend(
                    link.file_name()
                        .filter(|own| is_data(own))
                        .map(|_| link.into()),
                ),
                None => return Err(ReadError::Unreachable(path.into(), error.into())),
            },
        }
    }
    Ok(files)
}

/// Spark, Hive and pyarrow all take a name that starts with `.` or `_` for bookkeeping.
fn is_data(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let is_hidden = name.starts_with('.') || (name.starts_with('_') && !name.contains('='));
    !is_hidden && !beside::is_ours(&name)
}

/// The part of `path` within `folder`. A `./` at the start of either does not count.
fn below<'a>(path: &'a Path, folder: &Path) -> Option<&'a Path> {
    let path = path.strip_prefix(".").unwrap_or(path);
    let folder = folder.strip_prefix(".").unwrap_or(folder);
    path.strip_prefix(folder).ok()
}

/// Whether outputs under these subfolders stay within their own folder.
fn leads_down(subfolders: &Path) -> bool {
    subfolders.iter().all(|folder| folder != "..")
}
