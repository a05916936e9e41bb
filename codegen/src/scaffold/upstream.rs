//! Where a scaffold gets the runtime and the local server from.

use std::path::{Path, PathBuf};
use std::{env, fs};

use sonic_schema::Diagnostic;

use super::quote;
use crate::args::RuntimeArgs;
use crate::error::Result;

pub(super) enum Upstream {
    /// The root of a checkout, in which each package has its folder. The path is UTF-8.
    Checkout(PathBuf),
    /// The keys that name a git repository or a registry, which are the same for each package.
    Remote(String),
}

impl Upstream {
    /// The upstream that the flags name, or else this program's own.
    pub(super) fn choose(flags: &RuntimeArgs) -> Result<Self> {
        if let Some(path) = &flags.path {
            Self::checkout(path)
        } else if let Some(url) = &flags.git {
            Ok(Self::remote(("git", url), ("rev", flags.rev.as_deref())))
        } else if flags.release.is_some()
            || flags.registry.is_some()
            || option_env!("SONIC_BUILT_FROM_PACKAGE").is_some()
        {
            let (release, registry) = (flags.release.as_deref(), flags.registry.as_deref());
            let version = release.unwrap_or(env!("CARGO_PKG_VERSION"));
            Ok(Self::remote(("version", version), ("registry", registry)))
        } else if let Some((url, rev)) = (flags.installed_from.clone())
            .or_else(installed_source)
            .or_else(|| split_source(option_env!("SONIC_BUILT_FROM_GIT")?))
        {
            let url = without_credentials(&url);
            Ok(Self::remote(("git", &url), ("rev", Some(&rev))))
        } else {
            let package = Path::new(env!("CARGO_MANIFEST_DIR"));
            Self::checkout(package.parent().unwrap_or(package))
        }
    }

    fn remote(required: (&str, &str), optional: (&str, Option<&str>)) -> Self {
        let mut keys = vec![key(required.0, required.1)];
        keys.extend(optional.1.map(|value| key(optional.0, value)));
        Self::Remote(keys.join(", "))
    }

    fn checkout(path: &Path) -> Result<Self> {
        // The runtime's own folder is the other thing that `--runtime-path` can be taken to mean.
        let roots = [path.canonicalize(), path.join("..").canonicalize()];
        let is_checkout = |root: &PathBuf| root.join("sonic-runtime/Cargo.toml").is_file();
        let Some(root) = roots.into_iter().flatten().find(is_checkout) else {
            let path = path.display();
            let problem = format!("there is no checkout of sonic-runtime in {path}");
            let help = "name one with `--runtime-path DIR`, or use `--runtime-git URL`";
            return Err(Diagnostic::error(problem).help(help).into());
        };
        quote::utf8(&root.join("sonic-runtime"))?;
        Ok(Self::Checkout(root))
    }

    /// The keys that tell cargo where `package` is, for an inline table.
    pub(super) fn keys(&self, package: &str) -> String {
        match self {
            Self::Checkout(root) => key("path", &root.join(package).to_string_lossy()),
            Self::Remote(keys) => keys.clone(),
        }
    }
}

fn key(name: &str, value: &str) -> String {
    format!("{name} = {}", quote::toml(value))
}

/// The URL and revision that `cargo install` recorded, which are better than what the build saw:
/// git drops a `.git` at the end and the user of an `ssh://git@…`, and in a shared target folder
/// cargo may not run the build script again.
fn installed_source() -> Option<(String, String)> {
    let root = env::current_exe().ok()?.parent()?.parent()?.to_owned();
    source_in_record(&fs::read_to_string(root.join(".crates.toml")).ok()?)
}

fn source_in_record(record: &str) -> Option<(String, String)> {
    let (name, version) = (env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
    let ours = format!("\"{name} {version} (git+");
    let source = record.lines().find_map(|line| line.strip_prefix(&ours))?;
    split_source(source.split_once(")\" =")?.0)
}

/// Splits `URL?QUERY#REVISION`, whose query is optional.
fn split_source(source: &str) -> Option<(String, String)> {
    let (url, rev) = source.rsplit_once('#')?;
    Some((url.split('?').next()?.to_owned(), rev.to_owned()))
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
        let (url, rev) = source_in_record(&record).unwrap();
        assert_eq!((&*url, &*rev), ("ssh://git@example.org/sonic.git", "abc"));
        assert_eq!(source_in_record(&record.replace("git+", "path+")), None);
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
