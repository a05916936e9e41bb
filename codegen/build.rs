//! Records where this package came from, so that scaffolds can take the runtime from there too.
//!
//! Cargo does not tell a build script, but each kind of source leaves its marks.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=Cargo.toml");
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    // Packaging writes out all that a manifest inherits from its workspace.
    if !fs::read_to_string(package.join("Cargo.toml"))?.contains("workspace = true") {
        println!("cargo::rustc-env=SONIC_BUILT_FROM_PACKAGE=1");
    } else if let Some((url, revision)) = package.parent().and_then(git_source) {
        println!("cargo::rustc-env=SONIC_BUILT_FROM_GIT={url}#{revision}");
    }
    Ok(())
}

/// Cargo fetches a repository into `git/db/NAME`, and clones that to `git/checkouts/NAME/REV`.
fn git_source(checkout: &Path) -> Option<(String, String)> {
    let read = |path: PathBuf| fs::read_to_string(path).ok();
    fs::metadata(checkout.join(".cargo-ok")).ok()?;
    let clones = checkout.parent()?;
    let databases = clones.parent()?.with_file_name("db");
    // Each line ends in the URL, which has no spaces.
    let fetched = read(databases.join(clones.file_name()?).join("FETCH_HEAD"))?;
    let url = fetched.split_whitespace().next_back()?;

    let head = read(checkout.join(".git/HEAD"))?;
    let revision = match head.trim().strip_prefix("ref: ") {
        Some(branch) => read(checkout.join(".git").join(branch))?,
        None => head,
    };
    Some((url.to_owned(), revision.trim().to_owned()))
}
