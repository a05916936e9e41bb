//! A real MLServer or KServe on loopback, with the models of `tests/python/serve_*.py`.

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use sonic_runtime::{Protocol, Server};
use tempfile::TempDir;

use crate::daemon::Daemon;
use crate::port::Ports;
use crate::root;
use crate::triton::installed;

/// A running server. Dropping it ends its processes.
pub struct PythonServer {
    _daemon: Daemon,
    ports: Ports,
    folder: TempDir,
}

impl PythonServer {
    /// Starts `mlserver` or `kserve`, or returns `None` if the test has to [`skip`](crate::skip).
    /// Its models may still be loading.
    pub fn start(name: &str) -> Option<Self> {
        let mut command = Command::new(installed(&format!("{name}/bin/python"))?);
        let (folder, ports) = (TempDir::new().unwrap(), Ports::reserve());
        let addresses = [Protocol::Grpc, Protocol::Http].map(|own| ports.address(own));
        command
            .current_dir(&folder)
            .arg(root().join(format!("tests/python/serve_{name}.py")))
            .args(addresses.map(|address| address.port().to_string()));
        let mut daemon = Daemon::spawn(folder.path(), |_| &mut command);
        daemon.wait_until(|_| addresses.iter().all(|own| TcpStream::connect(own).is_ok()));
        Some(Self {
            _daemon: daemon,
            ports,
            folder,
        })
    }

    /// The port of one protocol, as a client's settings name it.
    pub fn server(&self, protocol: Protocol) -> Server {
        self.ports.server(protocol)
    }

    /// The folder in which it runs.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }
}
