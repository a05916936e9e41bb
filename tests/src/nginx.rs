//! A real nginx on loopback.

use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::process::Command;

use rustix::process::{Signal, geteuid};
use tempfile::TempDir;

use crate::daemon::Daemon;
use crate::port::Port;
use crate::{root, skip};

/// A running nginx. Dropping it ends its processes.
pub struct Nginx {
    daemon: Daemon,
    port: Port,
    _folder: TempDir,
}

impl Nginx {
    /// Starts with the `http` block that is made for its address, or returns `None` if the test has
    /// to [`skip`].
    pub fn start(http: impl FnOnce(SocketAddr) -> String) -> Option<Self> {
        let program = root().join(".cache/nginx");
        if !program.exists() {
            skip("nginx is absent; `scripts/setup` finds or installs it");
            return None;
        }
        let (folder, port) = (TempDir::new().unwrap(), Port::reserve());
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let temporary = temporary
            .map(|kind| format!("{kind}_temp_path {kind};"))
            .concat();
        // Root's workers would otherwise run as a user who cannot enter the folder.
        let user = if geteuid().is_root() {
            "user root;"
        } else {
            ""
        };
        let config = format!(
            "daemon off; pid pid; error_log stderr; {user} events {{}}
             http {{ access_log off; {temporary} {} }}",
            http(port.address())
        );
        fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let mut command = Command::new(program);
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]);
        let mut daemon = Daemon::spawn(folder.path(), |_| command.arg(folder.path()));
        daemon.wait_until(|_| TcpStream::connect(port.address()).is_ok());
        Some(Self {
            daemon,
            port,
            _folder: folder,
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// Has it replace its workers, which close their idle connections at once.
    pub fn reload(&self) {
        self.daemon.signal(Signal::HUP);
    }
}
