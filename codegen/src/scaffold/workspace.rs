//! Whether a workspace around the new crate counts it as a member.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// The manifest of the workspace whose `members` cover `folder`.
///
/// Anywhere else the crate declares a workspace of its own. Here that would break the outer one.
pub(super) fn claiming(folder: &Path) -> Option<PathBuf> {
    let folder = resolve(folder)?;
    let (root, workspace) = folder.ancestors().skip(1).find_map(|root| {
        let text = fs::read_to_string(root.join("Cargo.toml")).ok()?;
        let mut manifest: toml::Table = text.parse().ok()?;
        Some((root, manifest.remove("workspace")?))
    })?;
    let inside = folder.strip_prefix(root).ok()?;
    let list = |key| {
        let items = workspace.get(key).and_then(toml::Value::as_array);
        let paths = items.into_iter().flatten().filter_map(toml::Value::as_str);
        paths.map(|path| path.trim_start_matches("./").trim_end_matches('/'))
    };
    let options = glob::MatchOptions {
        require_literal_separator: true,
        ..glob::MatchOptions::new()
    };
    let covers =
        |member| glob::Pattern::new(member).is_ok_and(|p| p.matches_path_with(inside, options));
    let is_member =
        list("members").any(covers) && !list("exclude").any(|path| inside.starts_with(path));
    is_member.then(|| root.join("Cargo.toml"))
}

/// The real path of a folder that need not exist yet.
fn resolve(folder: &Path) -> Option<PathBuf> {
    let mut resolved = PathBuf::new();
    for part in std::path::absolute(folder).ok()?.components() {
        match part {
            Component::ParentDir => _ = resolved.pop(),
            _ => resolved.push(part),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    Some(resolved)
}
