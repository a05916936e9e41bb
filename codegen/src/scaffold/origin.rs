//! Where a scaffold gets the runtime and the local server from.

use std::path::{Path, PathBuf};
use std::{env, fs};

use sonic_schema::Diagnostic;

use super::quote;
use crate::args::RuntimeArgs;
use crate::error::Result;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Checkout(PathBuf),
    Git {
        url: String,
        rev: Option<String>,
    },
    Registry {
        version: String,
        name: Option<String>,
    },
}

impl Origin {
    /// The one that the flags name, or else this program's own.
    pub(super) fn choose(flags: &RuntimeArgs) -> Result<Self> {
        let registry = || Self::Registry {
            version: (flags
                .release
                .as_deref()
                .unwrap_or(env!("CARGO_PKG_VERSION")))
            .to_owned(),
            name: flags.registry.clone(),
        };
        if let Some(path) = &flags.path {
            Self::checkout(path)
        } else if let Some(url) = flags.git.clone() {
            let rev = flags.rev.clone();
            Ok(Self::Git { url, rev })
        } else if flags.release.is_some()
            || flags.registry.is_some()
            || option_env!("SONIC_BUILT_FROM_PACKAGE").is_some()
        {
            Ok(registry())
        } else if let Some((url, rev)) =
            option_env!("SONIC_BUILT_FROM_GIT").and_then(|source| source.rsplit_once('#'))
        {
            Ok(Self::Git {
                url: without_credentials(&installed_url(rev).unwrap_or_else(|| url.to_owned())),
                rev: Some(rev.to_owned()),
            })
        } else {
            let package = Path::new(env!("CARGO_MANIFEST_DIR"));
            Self::checkout(package.parent().unwrap_or(package))
        }
    }

    fn checkout(path: &Path) -> Result<Self> {
        let is_checkout = |root: &PathBuf| root.join("sonic-runtime/Cargo.toml").is_file();
        // The runtime's own folder is the other thing that `--runtime-path` can be taken to mean.
        let candidates = [path.to_owned(), path.join("..")].into_iter();
        let root = candidates
            .filter_map(|path| path.canonicalize().ok())
            .find(is_checkout);
        root.map(Self::Checkout).ok_or_else(|| {
            let problem = format!(
                "there is no checkout of sonic-runtime in {}",
                path.display()
            );
            let help = "name one with `--runtime-path DIR`, or use `--runtime-git URL`";
            Diagnostic::error(problem).help(help).into()
        })
    }

    /// The keys that tell cargo where `package` is, for an inline table.
    pub(super) fn keys(&self, package: &str) -> Result<String> {
        let key = |key: &str, value: &str| format!("{key} = {}", quote::toml(value));
        let (first, second) = match self {
            Self::Checkout(root) => (key("path", quote::utf8(&root.join(package))?), None),
            Self::Git { url, rev } => (key("git", url), rev.as_ref().map(|rev| key("rev", rev))),
            Self::Registry { version, name } => (
                key("version", version),
                name.as_ref().map(|name| key("registry", name)),
            ),
        };
        Ok([Some(first), second]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", "))
    }
}

/// The URL as it was given to `cargo install`. The build saw only what git recorded, and the git
/// program drops a `.git` at the end and the user of an `ssh://git@…`.
fn installed_url(rev: &str) -> Option<String> {
    let root = env::current_exe().ok()?.parent()?.parent()?.to_owned();
    url_in_record(&fs::read_to_string(root.join(".crates.toml")).ok()?, rev)
}

fn url_in_record(record: &str, rev: &str) -> Option<String> {
    let ours = concat!(
        '"',
        env!("CARGO_PKG_NAME"),
        " ",
        env!("CARGO_PKG_VERSION"),
        " (git+"
    );
    let source = record.lines().find_map(|line| line.strip_prefix(ours))?;
    let (url, _) = source.split_once(&format!("#{rev})"))?;
    url.split('?').next().map(str::to_owned)
}

/// A manifest gets committed, so a token must stay out of it. An SSH user is no secret.
fn without_credentials(url: &str) -> String {
    if let Some((scheme @ ("http" | "https"), rest)) = url.split_once("://")
        && let Some((credentials, place)) = rest.split_once('@')
        && !credentials.contains('/')
    {
        return format!("{scheme}://{place}");
    }
    url.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_install_record_gives_the_url_only_for_the_revision_that_was_built() {
        let record = format!(
            "[v1]\n\"other 1.0.0 (git+file:///other#abc)\" = [\"other\"]\n\
             \"sonic-codegen {} (git+ssh://git@example.org/sonic.git?tag=v1#abc)\" = [\"sonic-codegen\"]\n",
            env!("CARGO_PKG_VERSION")
        );
        let url = url_in_record(&record, "abc");
        assert_eq!(url.as_deref(), Some("ssh://git@example.org/sonic.git"));
        assert_eq!(url_in_record(&record, "def"), None);
    }

    #[test]
    fn a_token_is_left_out_of_the_url() {
        let plain = without_credentials("https://me:token@example.org/sonic.git");
        assert_eq!(plain, "https://example.org/sonic.git");
        for url in ["ssh://git@example.org/a.git", "https://example.org/a@b"] {
            assert_eq!(without_credentials(url), url);
        }
    }
}
