//! The server as a program sees it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use sonic_client::untyped::Shortcut;
use sonic_client::{BoxError, Cores, Fallback};
use sonic_repository::Loaded;

use crate::catalogue::Catalogue;
use crate::emulation::Emulation;
use crate::error::Error;
use crate::listener::Listener;
use crate::service::Service;
use crate::{folders, model, runner};

/// A server for one model repository, on threads of its own. It stops when dropped.
///
/// Making one costs nothing: no file is read before [`load`](Self::load), and no port is opened
/// before [`start`](Self::start). As a [`Fallback`] it does both when a client first needs it.
#[derive(Debug)]
pub struct LocalServer {
    folder: PathBuf,
    /// The only model, if it lies in no repository.
    given: Option<Loaded>,
    address: SocketAddr,
    threads: NonZeroUsize,
    /// The cores of the job whose fallback this server is.
    cores: Cores,
    emulation: Option<Emulation>,
    catalogue: Arc<Catalogue>,
    /// Held while loading, so that two callers do not both load a model.
    loading: Mutex<()>,
    listener: Mutex<Option<Listener>>,
}

impl LocalServer {
    /// Serves from `repository`, a folder that has a folder for each model.
    #[must_use]
    pub fn new(repository: impl Into<PathBuf>) -> Self {
        runner::forbid_telemetry();
        Self {
            folder: repository.into(),
            given: None,
            address: (Ipv4Addr::LOCALHOST, 0).into(),
            threads: thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            cores: Cores::all(),
            emulation: None,
            catalogue: Arc::default(),
            loading: Mutex::default(),
            listener: Mutex::default(),
        }
    }

    /// Serves one model from where it lies, with the config that its caller has read or completed.
    #[doc(hidden)]
    #[must_use]
    pub fn of_model(model: Loaded) -> Self {
        let mut server = Self::new(model.config.folder());
        server.given = Some(model);
        server
    }

    /// Listens on this port instead of a free one.
    #[must_use]
    pub fn port(mut self, port: u16) -> Self {
        self.address.set_port(port);
        self
    }

    /// Listens on this address instead of loopback. The server has no TLS and asks for no token.
    #[must_use]
    pub fn host(mut self, host: IpAddr) -> Self {
        self.address.set_ip(host);
        self
    }

    /// Computes on this many threads instead of one for each core.
    #[must_use]
    pub fn threads(mut self, threads: NonZeroUsize) -> Self {
        self.threads = threads;
        self
    }

    /// Emulates an FPGA server for the models that are loaded from now on.
    #[must_use]
    pub fn emulate(mut self, emulation: Emulation) -> Self {
        self.emulation = Some(emulation);
        self
    }

    /// The names of the repository's models, loaded or not, in order.
    ///
    /// # Errors
    ///
    /// If the repository cannot be read or holds no model.
    pub fn models(&self) -> Result<Vec<String>, Error> {
        folders::model_names(&self.folder)
    }

    /// Loads the versions of `model` that its config selects, unless they are loaded. It blocks.
    ///
    /// # Errors
    ///
    /// If the model or any of those versions cannot be served. Other models are not affected.
    pub fn load(&self, model: &str) -> Result<(), Error> {
        let _loading = self.loading.lock();
        if self.catalogue.is_ready(model) {
            return Ok(());
        }
        if let Some(given) = &self.given {
            let loaded = model::load(model, given, self.emulation.as_ref());
            return self.catalogue.insert(model, loaded);
        }
        let folder = folders::model_folder(&self.folder, model)?;
        // A misspelt name would leave the real model to its float network.
        for simulated in self.emulation.iter().flat_map(|e| e.projects.keys()) {
            folders::model_folder(&self.folder, simulated)?;
        }
        let loaded = model::load_folder(model, &folder, self.emulation.as_ref());
        self.catalogue.insert(model, loaded)
    }

    /// Starts listening, unless it has already, and returns the address.
    ///
    /// # Errors
    ///
    /// If the port is taken, or the [`Emulation`] names a tensor that no loaded model has, or
    /// converts nothing.
    pub fn start(&self) -> Result<SocketAddr, Error> {
        let mut listener = self.listener.lock();
        if let Some(listener) = &*listener {
            return Ok(listener.address);
        }
        if let Some(emulation) = &self.emulation {
            emulation.check_use(&self.catalogue.converted_tensors())?;
        }
        let catalogue = Arc::clone(&self.catalogue);
        let service = Service::new(catalogue, self.threads, self.cores.clone());
        let started = Listener::start(self.address, service, self.threads, &self.cores);
        let started = started.map_err(|error| {
            let (port, host) = (self.address.port(), self.address.ip());
            Error::new(format!("cannot listen on port {port} of {host}: {error}"))
        })?;
        Ok(listener.insert(started).address)
    }
}

impl Fallback for LocalServer {
    fn serve(&self, model: &str) -> Result<SocketAddr, BoxError> {
        self.load(model)?;
        Ok(self.start()?)
    }

    fn share_cores(&mut self, cores: &Cores) {
        self.threads = self.threads.min(cores.count());
        self.cores = cores.clone();
    }

    fn shortcut(&self) -> Option<Shortcut> {
        Some(Arc::clone(&self.listener.lock().as_ref()?.shortcut))
    }
}
