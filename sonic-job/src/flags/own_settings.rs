//! Where a program's settings are, when no `--config` names a file.
//!
//! A scaffold holds the path of the file in its crate. On a shared file system a copy of the program
//! could read that too, and would follow edits that were made for the next build. So the crate's
//! file is only for a program that is still where cargo put it.

use std::env;
use std::path::{Path, PathBuf};

use sonic_client::settings::Layer;
use sonic_client::{Error, Result};

use crate::Job;

#[derive(Default)]
pub(super) enum OwnSettings {
    #[default]
    None,
    File(PathBuf),
    /// The text, and the file that it is read as, from whose folder relative paths start.
    BuiltIn(&'static str, PathBuf),
    /// The program has a file, but not here: it should have been copied to this path.
    Lost(PathBuf),
}

impl OwnSettings {
    pub(super) fn of(job: &Job) -> Self {
        let Some(path) = &job.config else {
            return Self::None;
        };
        let (program, home) = (job.program(), crate_of(path));
        let beside = program.with_file_name(path.file_name().unwrap_or_default());
        if home.is_none() && path.exists() {
            return Self::File(path.clone());
        }
        // A relative path is a convention, but an absolute one is where the program was built.
        if path.is_relative() && job.built_in_config.is_none() {
            return Self::None;
        }
        if beside.exists() {
            return Self::File(beside);
        }
        if path.exists() && home.is_some_and(|home| is_in_place(&program, home)) {
            return Self::File(path.clone());
        }
        // pip installs a module without the crate's networks, unless its package has them.
        let leaves_files_behind =
            job.program.is_some() && !beside.with_file_name("models").exists();
        match job.built_in_config {
            Some(text) if leaves_files_behind => Self::BuiltIn(text, path.clone()),
            Some(text) => Self::BuiltIn(text, beside),
            None => Self::Lost(beside),
        }
    }

    pub(super) fn layer(&self) -> Result<Layer> {
        match self {
            Self::None => Ok(Layer::default()),
            Self::File(path) => Layer::read(path),
            Self::BuiltIn(text, path) => Layer::parse(path, text),
            Self::Lost(path) => Err(Error::settings(format!(
                "the program is without its settings file: copy that to {}, or name one with --config",
                path.display()
            ))),
        }
    }
}

/// The folder of the crate that holds the file at an absolute `path`.
fn crate_of(path: &Path) -> Option<&Path> {
    let mut folders = path.ancestors().skip(1);
    folders.find(|folder| path.is_absolute() && folder.join("Cargo.toml").exists())
}

/// Whether cargo runs the program for the crate in `home`, or has its dep-info file beside it.
fn is_in_place(program: &Path, home: &Path) -> bool {
    env::var_os("CARGO_MANIFEST_DIR").is_some_and(|folder| folder == home)
        || program.with_extension("d").is_file()
}
