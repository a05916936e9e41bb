//! ONNX networks, as a model and beside a config.

mod batching;
mod comparison;
mod completion;
mod links;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use sonic_tests::{python, root};

use crate::support::{Sandbox, run};

/// The folder of the networks that `networks.py` writes with the `onnx` package.
fn exported() -> Option<&'static Path> {
    static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("networks");
        // `onnx` appends to a file of weights that exists.
        _ = fs::remove_dir_all(&folder);
        let script = root().join("codegen/tests/python/networks.py");
        run(Command::new(python()?).arg(script).arg(&folder)).success();
        Some(folder)
    });
    FOLDER.as_deref()
}

/// A sandbox with one of those networks at `path`.
fn with_network(name: &str, path: &str) -> Option<Sandbox> {
    let network = fs::read(exported()?.join(format!("{name}.onnx"))).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write(path, network);
    Some(sandbox)
}
