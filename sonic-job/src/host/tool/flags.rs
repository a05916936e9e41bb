//! The flags of a job that choose its servers and its client's settings.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use sonic_client::settings::{Layer, without_tokens};
use sonic_client::{Result, Settings};
use sonic_text::shell_word;

use crate::flags::require_paths;
use crate::settings::JobSettings;
use crate::url;

/// `--server`, `--model-version`, `--config` and `--set`.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct ServerFlags {
    /// A server, as HOST:PORT; repeat it for a pool
    #[arg(long, value_name = "ADDR")]
    server: Vec<String>,

    /// The version of the model
    #[arg(long, value_name = "V")]
    model_version: Option<String>,

    /// The settings file, which flags override
    #[arg(long, value_name = "FILE.toml")]
    pub(super) config: Option<PathBuf>,

    /// Any key of the settings file, such as timeout=30s; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl ServerFlags {
    /// The `defaults`, under the settings file, under the flags.
    pub(super) fn settings(&self, defaults: Settings) -> Result<JobSettings> {
        require_paths([&self.config])?;
        let file = self.config.as_deref().map(Layer::read).transpose()?;
        let settings = JobSettings::over(defaults).with(&file.unwrap_or_default())?;
        let version = self.model_version.as_ref();
        settings.with_flags(Path::new(""), &self.set, &self.server, version)
    }

    /// The flags as words for a shell, each after a space.
    #[must_use]
    pub fn as_typed(&self) -> String {
        let config = self.config.as_deref().map(|path| url::shown(path).into());
        let mut words = String::new();
        for (flag, values) in [
            ("server", self.server.as_slice()),
            ("model-version", self.model_version.as_slice()),
            ("config", config.as_slice()),
            ("set", self.set.as_slice()),
        ] {
            for value in values {
                _ = write!(words, " --{flag} {}", shell_word(&without_tokens(value)));
            }
        }
        words
    }

    /// Takes out of `message` any token in the settings file's name, or in `paths`.
    pub fn scrub<'a>(&'a self, message: String, paths: impl Iterator<Item = &'a Path>) -> String {
        let paths = paths.chain(self.config.as_deref());
        paths.fold(message, |message, path| url::scrub(&message, path))
    }
}
