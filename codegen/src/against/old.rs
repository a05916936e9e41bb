//! Where the old models are: in a folder, or on a server.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pollster::block_on;
use sonic_client::{Cause, Client, ModelState};
use sonic_repository::is_repository;
use sonic_text::shown;

use super::edition::Edition;
use crate::args::CheckArgs;
use crate::error::{Error, Result};
use crate::{repository, server};

pub(super) enum Old {
    Model(PathBuf),
    /// The models' folders, by their names.
    Repository(BTreeMap<String, PathBuf>),
    Server(String, Client),
}

impl Old {
    pub(super) fn at(path: &Path, arguments: &CheckArgs) -> Result<Self> {
        if is_repository(path) {
            let folders = sonic_repository::models(path)?.into_iter();
            let named = folders.map(|folder| (repository::name_of(&folder), folder));
            return Ok(Self::Repository(named.collect()));
        }
        match path.to_str() {
            _ if path.exists() => Ok(Self::Model(path.to_owned())),
            Some(address) if address.contains(':') => {
                let client = server::connect(address, arguments.config.as_deref())?;
                Ok(Self::Server(address.to_owned(), client))
            }
            _ => Err(Error::new(format!(
                "{} does not exist, and is no server's HOST:PORT",
                shown(path)
            ))),
        }
    }

    /// The model of this name. One model is compared with another that `is_alone`, whatever their names.
    pub(super) fn find(
        &self,
        name: &str,
        is_alone: bool,
        arguments: &CheckArgs,
    ) -> Result<Option<Edition>> {
        let found = match self {
            Self::Model(path) => {
                let old = Edition::at(path, arguments)?;
                (is_alone || old.config().name() == name).then_some(old)
            }
            Self::Repository(folders) => {
                let read = |folder: &PathBuf| Edition::at(folder, arguments);
                folders.get(name).map(read).transpose()?
            }
            Self::Server(address, client) => match block_on(client.describe(name)) {
                Err(sonic_client::Error::Call(call)) if call.cause() == Cause::ModelNotFound => {
                    None
                }
                served => {
                    let served = served?;
                    let versions = served.metadata.versions.iter();
                    let versions: Vec<_> = versions.filter_map(|own| own.parse().ok()).collect();
                    let versions = Some(versions).filter(|own| !own.is_empty());
                    let found = server::found(address, name, served)?;
                    Some(Edition::new(&found, versions, (&arguments.reading).into())?)
                }
            },
        };
        Ok(found)
    }

    /// The models that may have clients.
    pub(super) fn names(&self, arguments: &CheckArgs) -> Result<Vec<String>> {
        match self {
            Self::Model(path) => Ok(vec![
                Edition::at(path, arguments)?.config().name().to_owned(),
            ]),
            Self::Repository(folders) => Ok(folders.keys().cloned().collect()),
            Self::Server(address, client) => {
                let Some(server) = block_on(client.servers())?.into_iter().next() else {
                    return Err(Error::new(format!("no server is found at {address}")));
                };
                let index = block_on(server.index())?.into_iter();
                let ready = index.filter(|entry| entry.state == ModelState::Ready);
                let mut names: Vec<_> = ready.map(|entry| entry.name).collect();
                names.sort();
                names.dedup();
                Ok(names)
            }
        }
    }
}
