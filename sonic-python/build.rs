//! Puts the Python files in `OUT_DIR`, from where maturin adds them to a dependent crate's wheel.

#[path = "src/files.rs"]
mod files;

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out_dir = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    // An earlier build may have left a file that no longer exists.
    fs::remove_dir_all(&out_dir)?;
    files::write_to(Path::new(&out_dir))
}
