//! Settings from a TOML file, and from flags on top of it.

mod job;
mod parameters;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::Path;

use serde::de::DeserializeOwned;

pub use self::job::JobSettings;
pub use self::job::KEYS as JOB_KEYS;
pub use self::job::OnError;
use crate::settings::Draft;
use crate::settings::document::{self, Item, Place, Value};
use crate::{Error, Result, Settings};

/// A larger file is a model or events, named by mistake.
const MAX_FILE_MIB: u32 = 4;

/// A settings file: a client's [`Settings`], and a producer's own parameters.
///
/// ```
/// use sonic_runtime::SettingsFile;
///
/// #[derive(serde::Deserialize)]
/// struct Cuts {
///     min_pt: f32,
/// }
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("job.toml");
/// std::fs::write(&path, "servers = ['gpu1:8001']\n[producer]\nmin_pt = 20")?;
/// let file = SettingsFile::read(&path)?.set("timeout=250ms")?;
/// let settings = file.settings();
/// assert_eq!(file.parameters::<Cuts>()?.min_pt, 20.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct SettingsFile {
    #[doc(hidden)]
    pub draft: Draft,
    /// Read even without the `job` feature, so that any program can use a job's file.
    #[doc(hidden)]
    pub job: JobSettings,
}

impl Settings {
    /// Reads a TOML file. A [`SettingsFile`] also gives the producer's parameters.
    ///
    /// # Errors
    ///
    /// As for [`SettingsFile::read`].
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Ok(SettingsFile::read(path)?.draft.client)
    }
}

impl Default for SettingsFile {
    /// An empty file.
    fn default() -> Self {
        Self::over(Settings::new())
    }
}

impl SettingsFile {
    /// Reads a TOML file. Relative paths in it start at its folder.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or has a wrong key or value. The text starts with `PATH:LINE:COLUMN`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::default().with_file(path.as_ref())
    }

    /// Overrides one setting with `KEY=VALUE`, as a job's `--set` does. A key in a table has dots,
    /// as in `producer.min_pt=30`, and text needs no quotes.
    ///
    /// # Errors
    ///
    /// If the key or the value is wrong.
    pub fn set(self, assignment: &str) -> Result<Self> {
        self.set_by("--set", Path::new(""), assignment)
    }

    /// `flag` is what messages call the assignment, and a relative path in it starts at `folder`.
    #[doc(hidden)]
    pub fn set_by(mut self, flag: &str, folder: &Path, assignment: &str) -> Result<Self> {
        self.apply(vec![Item::from_assignment(flag, folder, assignment)?])?;
        Ok(self)
    }

    /// The client's settings.
    pub fn settings(&self) -> Settings {
        self.draft.client.clone()
    }

    /// The `[producer]` table, which is empty if the file has none.
    ///
    /// # Errors
    ///
    /// If it does not fit `T`. A key that `T` does not have is an error too.
    pub fn parameters<T: DeserializeOwned>(&self) -> Result<T> {
        let empty = || {
            let place = Place::flag("the settings");
            Item::new("producer", Value::Table(Vec::new()), place)
        };
        parameters::read(&self.job.producer.clone().unwrap_or_else(empty))
    }

    /// Sets `key` from a flag of its own, if that was given.
    #[doc(hidden)]
    pub fn set_flag(&mut self, flag: &str, key: &str, values: &[String]) -> Result<()> {
        let item = |value| Item::new(key, value, Place::flag(flag));
        let text = |text: &String| item(Value::Text(text.clone()));
        match values {
            [] => Ok(()),
            [only] => self.apply(vec![text(only)]),
            _ => self.apply(vec![item(Value::List(values.iter().map(text).collect()))]),
        }
    }

    #[doc(hidden)]
    pub fn over(client: Settings) -> Self {
        Self {
            draft: Draft::over(client, job::KEYS),
            job: JobSettings::default(),
        }
    }

    #[doc(hidden)]
    pub fn with_file(self, path: &Path) -> Result<Self> {
        let text = sonic_text::read_file(path, MAX_FILE_MIB).map_err(|error| {
            let path = path.display();
            Error::Settings(format!("cannot read the settings file {path}: {error}"))
        })?;
        self.with_text(path, &text)
    }

    #[doc(hidden)]
    pub fn with_text(mut self, path: &Path, text: &str) -> Result<Self> {
        // CMSSW keeps these keys in a group named `Client`.
        let mut items = Vec::new();
        for item in document::parse(path, text)? {
            match item.key.as_str() {
                "Client" | "client" => items.extend_from_slice(item.table()?),
                _ => items.push(item),
            }
        }
        self.apply(items)?;
        Ok(self)
    }

    fn apply(&mut self, items: Vec<Item>) -> Result<()> {
        let mut for_client = Vec::new();
        for item in items {
            if !self.job.take(&item)? {
                for_client.push(item);
            }
        }
        self.draft.apply(&for_client)
    }
}

impl fmt::Debug for SettingsFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SettingsFile")
            .field("settings", &self.draft.client)
            .field("models", &self.job.models)
            .field("on_error", &self.job.on_error)
            .field("rejects", &self.job.rejects)
            .finish_non_exhaustive()
    }
}
