//! A client's settings while a file and flags are laid over them, key by key.

use std::collections::BTreeMap;

use super::document::{Item, Value};
use super::keys::{self, Scope, Setter};
use super::{ModelSettings, Server, Settings};
use crate::Result;

#[derive(Clone)]
pub struct Draft {
    pub client: Settings,
    /// The top-level keys that are someone else's, which messages may still suggest.
    other_keys: &'static [&'static str],
    /// The client's and those of models, by name. They are kept as written, since their unit may
    /// come later.
    timeouts: BTreeMap<Option<String>, Item>,
    timeout_unit: f64,
}

impl Draft {
    pub(crate) fn over(client: Settings, other_keys: &'static [&'static str]) -> Self {
        Self {
            client,
            other_keys,
            timeouts: BTreeMap::new(),
            timeout_unit: 1.0,
        }
    }

    /// A top-level key overrides the models and servers that came before these items, but not
    /// those among them.
    pub(crate) fn apply(&mut self, items: &[Item]) -> Result<()> {
        let mut found = keys::look_up(items, Scope::Top, self.other_keys)?;
        found.sort_by_key(|(key, _)| matches!(key.set, Setter::Group(_)));
        for (key, item) in found {
            self.client.places.note(key.name, &item.place);
            let client = &mut self.client;
            match key.set {
                Setter::Top(set) | Setter::Group(set) => set(self, item)?,
                Setter::Either(set) => set((self, None), item)?,
                Setter::Model(set) => (client.models.values_mut())
                    .chain([&mut client.every_model])
                    .try_for_each(|model| set(model, item))?,
                Setter::Server(set) | Setter::OneServer(set) => (client.servers.iter_mut())
                    .chain([&mut client.every_server])
                    .try_for_each(|server| set(server, item))?,
            }
        }
        Ok(())
    }

    /// Replaces the servers. An address or a name that was listed before keeps its settings.
    pub(super) fn set_servers(&mut self, list: &Item) -> Result<()> {
        let earlier = std::mem::take(&mut self.client.servers);
        for item in list.list() {
            let mut server = self.client.every_server.clone();
            if let Value::Table(items) = &item.value {
                for (key, item) in keys::look_up(items, Scope::Server, self.other_keys)? {
                    if let Setter::Server(set) | Setter::OneServer(set) = key.set {
                        set(&mut server, item)?;
                    }
                }
                if server.address.is_empty() {
                    return Err(item.place.error("this server has no `address`"));
                }
            } else {
                let name = item.text()?;
                match earlier.iter().find(|server| server.is_called(&name)) {
                    Some(known) => server.clone_from(known),
                    None => server = Server::new(keys::address(item)?).or(&server),
                }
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
            let items = table.table().map_err(|_| misplaced(table))?;
            self.model(&table.key);
            (self.client.places).note(&format!("model.{}", table.key), &table.key_place);
            for (key, item) in keys::look_up(items, Scope::Model, self.other_keys)? {
                self.client.places.note(key.name, &item.place);
                match key.set {
                    Setter::Model(set) => set(self.model(&table.key), item)?,
                    Setter::Either(set) => set((self, Some(&table.key)), item)?,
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
        if model.is_none() {
            self.timeouts.clear();
            let models = self.client.models.values_mut();
            for earlier in models.chain([&mut self.client.every_model]) {
                earlier.timeout = None;
            }
        }
        self.timeouts.insert(model.map(str::to_owned), item.clone());
        self.set_timeout_unit(self.timeout_unit)
    }

    pub(super) fn set_timeout_unit(&mut self, seconds: f64) -> Result<()> {
        self.timeout_unit = seconds;
        for (model, item) in self.timeouts.clone() {
            let timeout = item.duration_in(seconds)?;
            match model {
                Some(name) => self.model(&name).timeout = Some(timeout),
                None => self.client.timeout = timeout,
            }
        }
        Ok(())
    }
}
