//! A real server's processes, which end with the test however that ends.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// A server starts in seconds; this is for a machine that is busy with other tests.
const PATIENCE: Duration = Duration::from_mins(5);

/// A server and its children, in a process group that a watchdog leads. Dropping it ends them, and
/// prints their log if the test is failing.
pub(crate) struct Daemon {
    server: Child,
    /// Cleans up when its input closes, which covers a test process that is killed.
    watchdog: Child,
    /// Begins the name of each file that the server makes in `/dev/shm`.
    prefix: String,
    log: PathBuf,
}

impl Daemon {
    /// The `command` is given the prefix of its files in `/dev/shm`. Its output goes to `folder/log`.
    pub(crate) fn spawn<'a>(folder: &Path, command: impl FnOnce(&str) -> &'a mut Command) -> Self {
        let prefix = format!("sonic_tests_{:016x}_", fastrand::u64(..));
        let watchdog = Command::new("sh")
            .args([
                "-c",
                r#"read -r _; rm -f "/dev/shm/$0"*; kill -KILL 0"#,
                &prefix,
            ])
            .stdin(Stdio::piped())
            .process_group(0)
            .spawn()
            .unwrap();
        let log = folder.join("log");
        let output = File::create(&log).unwrap();
        let server = command(&prefix)
            // A server that is killed leaves its temporary files behind.
            .env("TMPDIR", folder)
            .stdin(Stdio::null())
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .process_group(watchdog.id().cast_signed())
            .spawn()
            .unwrap();
        Self {
            server,
            watchdog,
            prefix,
            log,
        }
    }

    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub(crate) fn wait_until(&mut self, has_started: impl Fn(&str) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !has_started(&self.log()) {
            let exit = self.server.try_wait().unwrap();
            assert_eq!(exit, None, "the server ended as it started");
            assert!(Instant::now() < deadline, "the server did not start");
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// Signals the server alone, and not its children.
    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.server), signal).unwrap();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("The server's log:\n{}", self.log());
        }
        let _ = kill_process_group(Pid::from_child(&self.watchdog), Signal::KILL);
        let _ = self.server.wait();
        let _ = self.watchdog.wait();
        for file in fs::read_dir("/dev/shm").into_iter().flatten().flatten() {
            if file.file_name().to_string_lossy().starts_with(&self.prefix) {
                let _ = fs::remove_file(file.path());
            }
        }
    }
}
