//! Settings from a TOML file, and from flags on top of it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::document::{self, Item, Place, Value};
use super::keys::{self, Scope, Setter};
use super::{Server, Settings, parameters};
use crate::{Error, Result};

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
    pub(super) client: Settings,
    /// The local fallback's repository.
    pub(crate) models: Option<PathBuf>,
    pub(crate) on_error: OnError,
    pub(crate) rejects: Option<PathBuf>,
    /// What a server has unless its own table says otherwise.
    every_server: Server,
    /// Kept as written, since its unit may come later.
    timeout: Option<Item>,
    timeout_unit: f64,
    producer: Option<Item>,
    /// Where each key was last set.
    places: BTreeMap<&'static str, Place>,
}

/// What a job does with an event that cannot be read or processed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OnError {
    Stop,
    Skip,
}

impl Settings {
    /// Reads a TOML file. A [`SettingsFile`] also gives the producer's parameters.
    ///
    /// # Errors
    ///
    /// As for [`SettingsFile::read`].
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Ok(SettingsFile::read(path)?.client)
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
    pub fn set(mut self, assignment: &str) -> Result<Self> {
        self.apply(&[Item::from_assignment(assignment)?])?;
        Ok(self)
    }

    /// The client's settings.
    pub fn settings(&self) -> Settings {
        self.client.clone()
    }

    /// The `[producer]` table, which is empty if the file has none.
    ///
    /// # Errors
    ///
    /// If it does not fit `T`. A key that `T` does not have is an error too.
    pub fn parameters<T: DeserializeOwned>(&self) -> Result<T> {
        let empty = || {
            let place = Place::Flag("the settings".into());
            Item::new("producer", Value::Table(Vec::new()), place)
        };
        parameters::read(&self.producer.clone().unwrap_or_else(empty))
    }

    /// Sets `key` from a flag of its own, if that was given.
    #[doc(hidden)]
    pub fn set_flag(&mut self, flag: &str, key: &str, values: &[String]) -> Result<()> {
        let item = |value| Item::new(key, value, Place::Flag(flag.into()));
        let text = |text: &String| item(Value::Text(text.clone()));
        match values {
            [] => Ok(()),
            [only] => self.apply(&[text(only)]),
            _ => self.apply(&[item(Value::List(values.iter().map(text).collect()))]),
        }
    }

    pub(crate) fn over(client: Settings) -> Self {
        Self {
            client,
            models: None,
            on_error: OnError::Stop,
            rejects: None,
            every_server: Server::new(""),
            timeout: None,
            timeout_unit: 1.0,
            producer: None,
            places: BTreeMap::new(),
        }
    }

    pub(crate) fn with_file(self, path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).map_err(|error| {
            let path = path.display();
            Error::Settings(format!("cannot read the settings file {path}: {error}"))
        })?;
        self.with_text(path, &text)
    }

    pub(super) fn with_text(mut self, path: &Path, text: &str) -> Result<Self> {
        // CMSSW keeps these keys in a group named `Client`.
        let mut items = Vec::new();
        for item in document::parse(path, text)? {
            match item.key.as_str() {
                "Client" | "client" => items.extend_from_slice(item.table()?),
                _ => items.push(item),
            }
        }
        self.apply(&items)?;
        Ok(self)
    }

    /// A top-level key overrides the models and servers that came before these items, but not
    /// those among them.
    fn apply(&mut self, items: &[Item]) -> Result<()> {
        let mut found = keys::look_up(items, Scope::Top)?;
        found.sort_by_key(|(key, _)| matches!(key.set, Setter::Group(_)));
        for (key, item) in found {
            self.places.insert(key.name, item.place.clone());
            let client = &mut self.client;
            match key.set {
                Setter::Top(set) | Setter::Group(set) => set(self, item)?,
                Setter::Model(set) => (client.models.values_mut())
                    .chain([&mut client.every_model])
                    .try_for_each(|model| set(model, item))?,
                Setter::Server(set) | Setter::OneServer(set) => (client.servers.iter_mut())
                    .chain([&mut self.every_server])
                    .try_for_each(|server| set(server, item))?,
            }
        }
        Ok(())
    }

    /// Replaces the servers. An address or a name that was listed before keeps its settings.
    pub(super) fn set_servers(&mut self, list: &Item) -> Result<()> {
        let earlier = std::mem::take(&mut self.client.servers);
        let is_called = |server: &Server, name: &str| {
            let with_port = server.port.map(|port| format!("{}:{port}", server.address));
            [
                Some(&server.address),
                server.name.as_ref(),
                with_port.as_ref(),
            ]
            .into_iter()
            .any(|own| own.is_some_and(|own| own == name))
        };
        for item in list.list() {
            let mut server = self.every_server.clone();
            if let Value::Table(items) = &item.value {
                for (key, item) in keys::look_up(items, Scope::Server)? {
                    if let Setter::Server(set) | Setter::OneServer(set) = key.set {
                        set(&mut server, item)?;
                    }
                }
                if server.address.is_empty() {
                    return Err(item.place.error("this server has no `address`"));
                }
            } else {
                let name = item.text()?;
                match earlier.iter().find(|server| is_called(server, &name)) {
                    Some(known) => server.clone_from(known),
                    None => server.address = keys::address(item)?,
                }
            }
            self.client.servers.push(server);
        }
        // A preference goes with the server that it named.
        let now = &self.client.servers;
        self.client.preferred_server.take_if(|name| {
            let listed = |servers: &[Server]| servers.iter().any(|server| is_called(server, name));
            listed(&earlier) && !listed(now)
        });
        Ok(())
    }

    pub(super) fn set_models(&mut self, tables: &Item) -> Result<()> {
        let misplaced = |item: &Item| {
            item.key_place.error(
                "one model's settings go under [model.NAME]; \
                 did you mean `model_name`, or `models` for the fallback's folder?",
            )
        };
        for table in tables.table().map_err(|_| misplaced(tables))? {
            let items = table.table().map_err(|_| misplaced(table))?;
            let model = self.client.models.entry(table.key.clone()).or_default();
            for (key, item) in keys::look_up(items, Scope::Model)? {
                if let Setter::Model(set) = key.set {
                    self.places.insert(key.name, item.place.clone());
                    set(model, item)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn set_repository(&mut self, item: &Item) -> Result<()> {
        if item.table().is_ok() {
            let problem = "`models` is the local fallback's folder; did you mean [model.NAME]?";
            return Err(item.key_place.error(problem));
        }
        self.models = item.path()?;
        Ok(())
    }

    pub(super) fn set_timeout(&mut self, item: Option<&Item>) -> Result<()> {
        self.timeout = item.or(self.timeout.as_ref()).cloned();
        if let Some(timeout) = &self.timeout {
            self.client.timeout = timeout.duration_in(self.timeout_unit)?;
        }
        Ok(())
    }

    pub(super) fn set_timeout_unit(&mut self, seconds: f64) -> Result<()> {
        self.timeout_unit = seconds;
        self.set_timeout(None)
    }

    pub(super) fn set_parameters(&mut self, item: &Item) -> Result<()> {
        item.table()?;
        match &mut self.producer {
            Some(earlier) => earlier.merge(item),
            None => self.producer = Some(item.clone()),
        }
        Ok(())
    }
}

#[cfg(feature = "job")]
impl SettingsFile {
    /// Adds the place to an error about a setting that only a model or a server could check.
    pub(crate) fn locate(&self, error: Error) -> Error {
        let Error::Settings(text) = &error else {
            return error;
        };
        let key = text
            .strip_prefix('`')
            .and_then(|rest| rest.split('`').next());
        match key.and_then(|key| self.places.get(key)) {
            Some(place) => place.error(text),
            None => error,
        }
    }

    /// The producer's parameters, in a form that depends on neither their order nor their source.
    pub(crate) fn parameter_values(&self) -> BTreeMap<String, String> {
        fn collect(path: String, item: &Item, into: &mut BTreeMap<String, String>) {
            match &item.value {
                Value::Table(items) => {
                    for item in items {
                        collect(format!("{path}.{}", item.key), item, into);
                    }
                }
                Value::List(items) => {
                    for (index, item) in items.iter().enumerate() {
                        collect(format!("{path}[{index}]"), item, into);
                    }
                }
                value => _ = into.insert(path, value.to_string()),
            }
        }
        let mut values = BTreeMap::new();
        if let Some(producer) = &self.producer {
            collect("producer".to_owned(), producer, &mut values);
        }
        values
    }
}

impl fmt::Debug for SettingsFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SettingsFile")
            .field("settings", &self.client)
            .field("models", &self.models)
            .field("on_error", &self.on_error)
            .field("rejects", &self.rejects)
            .finish_non_exhaustive()
    }
}
