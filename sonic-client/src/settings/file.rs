//! Settings from a TOML file, and from flags on top of it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::de::DeserializeOwned;

use super::keys::{self, PROGRAM_KEYS, Scope, Setter};
use super::layer::{Item, Layer, Value, WrittenAt};
use super::{ModelSettings, Server, Settings, parameters};
use crate::Result;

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
#[derive(Clone, Default)]
pub struct SettingsFile {
    pub(super) client: Settings,
    /// The `[producer]` tables of all layers, merged.
    producer: Option<Item>,
    /// Each `timeout` in force as written, since its unit may come later. The client's is first.
    timeouts: BTreeMap<Option<String>, Item>,
    /// The seconds that a bare 1 stands for in a `timeout`.
    timeout_unit: Option<f64>,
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

impl SettingsFile {
    /// Reads a TOML file. Relative paths in it start at its folder.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or has a wrong key or value. The text starts with `PATH:LINE:COLUMN`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::default().with(&Layer::read(path.as_ref())?)
    }

    /// Overrides one setting with `KEY=VALUE`, as a job's `--set` does. A key in a table has dots,
    /// as in `producer.min_pt=30`, and text needs no quotes.
    ///
    /// # Errors
    ///
    /// If the key or the value is wrong.
    pub fn set(self, assignment: &str) -> Result<Self> {
        self.with(&Layer::assignment("--set", Path::new(""), assignment)?)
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
        let nowhere = WrittenAt::flag("the settings");
        let empty = Item::new("producer", Value::Table(Vec::new()), &nowhere);
        parameters::read(self.producer.as_ref().unwrap_or(&empty))
    }

    /// An empty file, whose layers start from these settings.
    #[doc(hidden)]
    #[must_use]
    pub fn over(client: Settings) -> Self {
        Self {
            client,
            ..Self::default()
        }
    }

    /// The `[producer]` table as it is written.
    #[doc(hidden)]
    #[must_use]
    pub fn producer(&self) -> Option<&Item> {
        self.producer.as_ref()
    }

    /// Lays a file or a flag on top. A top-level key overrides the models and servers of earlier
    /// layers, but not those of its own.
    #[doc(hidden)]
    pub fn with(mut self, layer: &Layer) -> Result<Self> {
        let mut own = Vec::new();
        for item in &layer.0 {
            match item.key.as_str() {
                "models" if item.table().is_ok() => {
                    return Err(item.key_place.error(
                        "`models` is the local fallback's folder; did you mean [model.NAME]?",
                    ));
                }
                "producer" => {
                    item.table()?;
                    match &mut self.producer {
                        Some(earlier) => earlier.merge(item),
                        None => self.producer = Some(item.clone()),
                    }
                }
                key if PROGRAM_KEYS.contains(&key) => {}
                _ => own.push(item),
            }
        }
        let mut found = keys::look_up(own, Scope::Top)?;
        found.sort_by_key(|(key, _)| matches!(key.set, Setter::Group(_)));
        for (key, item) in found {
            let client = &mut self.client;
            client.note(key.name, &item.place);
            match key.set {
                Setter::Top(set) | Setter::Group(set) => set(&mut self, item)?,
                Setter::Either(set) => set((&mut self, None), item)?,
                Setter::Model(set) => (client.models.values_mut())
                    .chain([&mut client.every_model])
                    .try_for_each(|model| set(model, item))?,
                Setter::Server(set) | Setter::OneServer(set) => (client.servers.iter_mut())
                    .chain([&mut client.every_server])
                    .try_for_each(|server| set(server, item))?,
            }
        }
        Ok(self)
    }

    /// Replaces the servers. An address or a name that was listed before keeps its settings.
    pub(super) fn set_servers(&mut self, list: &Item) -> Result<()> {
        let earlier = std::mem::take(&mut self.client.servers);
        for item in list.list() {
            let mut server = self.client.every_server.clone();
            if let Value::Table(items) = &item.value {
                for (key, item) in keys::look_up(items, Scope::Server)? {
                    if let Setter::Server(set) | Setter::OneServer(set) = key.set {
                        set(&mut server, item)?;
                    }
                }
                if server.address.0.is_empty() {
                    return Err(item.place.error("this server has no `address`"));
                }
            } else {
                let name = item.text()?;
                server = match earlier.iter().find(|server| server.is_called(&name)) {
                    Some(known) => known.clone(),
                    None => item.server()?.or(&server),
                };
            }
            self.client.servers.push(server);
        }
        // A preference goes with the server that it named.
        let now = &self.client.servers;
        self.client.preferred_server.take_if(|name| {
            let listed = |servers: &[Server]| servers.iter().any(|server| server.is_called(name));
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
            let (name, items) = (&table.key, table.table().map_err(|_| misplaced(table))?);
            self.model(name);
            self.client.note(&format!("model.{name}"), &table.key_place);
            for (key, item) in keys::look_up(items, Scope::Model)? {
                self.client.note(key.name, &item.place);
                match key.set {
                    Setter::Model(set) => set(self.model(name), item)?,
                    Setter::Either(set) => set((self, Some(name)), item)?,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn model(&mut self, name: &str) -> &mut ModelSettings {
        self.client.models.entry(name.to_owned()).or_default()
    }

    pub(super) fn set_max_in_flight(&mut self, model: Option<&str>, requests: usize) {
        match model {
            Some(name) => self.model(name).max_in_flight = Some(requests),
            None => self.client.max_in_flight = requests,
        }
    }

    pub(super) fn set_timeout(&mut self, model: Option<&str>, item: &Item) -> Result<()> {
        let timeout = item.duration_in(self.timeout_unit.unwrap_or(1.0))?;
        if let Some(name) = model {
            self.model(name).timeout = Some(timeout);
        } else {
            self.client.timeout = timeout;
            self.timeouts.clear();
            let models = self.client.models.values_mut();
            for earlier in models.chain([&mut self.client.every_model]) {
                earlier.timeout = None;
            }
        }
        self.timeouts.insert(model.map(str::to_owned), item.clone());
        Ok(())
    }

    pub(super) fn set_timeout_unit(&mut self, seconds: f64) -> Result<()> {
        self.timeout_unit = Some(seconds);
        let mut written = std::mem::take(&mut self.timeouts).into_iter();
        written.try_for_each(|(model, item)| self.set_timeout(model.as_deref(), &item))
    }
}

impl fmt::Debug for SettingsFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SettingsFile")
            .field("settings", &self.client)
            .finish_non_exhaustive()
    }
}
