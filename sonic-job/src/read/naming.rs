//! Finds the files that a command names: as themselves, in a list, in a folder or by a wildcard.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::search::{Search, below, is_wild};
use super::{ReadError, Source, keys};
use crate::url;

const MAX_LIST_MIB: u32 = 256;

/// As for rsync, the folders after this in a path are part of the file's name.
const SUBFOLDERS_FOLLOW: &str = "/./";

/// The files of `names`, and then those of `list`.
pub(crate) fn sources(names: &[PathBuf], list: Option<&Path>) -> Result<Vec<Source>, ReadError> {
    let listed = list.map(read_list).transpose()?.unwrap_or_default();
    let mut all = Vec::new();
    for name in names.iter().chain(&listed) {
        let (path, tree) = split_tree(name);
        let search = Search::of(path).map(Arc::new);
        let mut files = search.as_ref().map_or(Ok(Vec::new()), |own| own.files())?;
        if files.is_empty() {
            // A wildcard that finds nothing is then a missing file.
            files.push(path.into());
        }
        let top = marked_folder(path).or(search.as_ref().map(|own| &*own.folder));
        all.extend(files.into_iter().map(|path| {
            let below = top.and_then(|folder| below(path.parent()?, folder));
            Source {
                subfolders: below
                    .filter(|own| leads_down(own))
                    .unwrap_or(Path::new(""))
                    .into(),
                tree: tree.map(str::to_owned),
                search: search.clone(),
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
    let lines = text.lines().map(|line| match line.trim() {
        _ if line.ends_with(' ') && Path::new(line).exists() => line,
        trimmed => trimmed,
    });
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
    let is_file = |file: &str, tree: &str| {
        let ending = Path::new(file).extension().unwrap_or_default();
        let is_in_query = url::of(name).is_some() && file.contains('?');
        let is_search = file.ends_with('*') && !tree.contains(['*', '?', '[', '.']);
        ((ending.eq_ignore_ascii_case("root") || is_search) && !is_in_query)
            || Path::new(file).exists()
    };
    match parts {
        Some((file, tree)) if !tree.starts_with("//") && !name.exists() && is_file(file, tree) => {
            (Path::new(file), Some(tree))
        }
        _ => (name, None),
    }
}

fn marked_folder(name: &Path) -> Option<&Path> {
    let local = name.to_str().filter(|_| url::of(name).is_none())?;
    Some(Path::new(local.split_once(SUBFOLDERS_FOLLOW)?.0)).filter(|own| !is_wild(own))
}

/// Whether outputs under these subfolders stay within their own folder.
fn leads_down(subfolders: &Path) -> bool {
    subfolders.iter().all(|folder| folder != "..")
}
