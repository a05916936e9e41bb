//! The Python files that every module has beside its library. The build script uses this file too.

use std::path::Path;
use std::{fs, io};

macro_rules! with_text {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../python/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = with_text!(
    "__main__.py",
    "_sonic/__init__.py",
    "_sonic/arrays.py",
    "_sonic/base.pyi",
    "_sonic/clients.py",
    "_sonic/cluster.py",
    "_sonic/command.py",
    "_sonic/errors.py",
    "_sonic/friend_tree.py",
    "_sonic/lazy.py",
    "_sonic/producer.py",
    "_sonic/stubs.py",
    "_sonic/trees.py",
    "_sonic/tuning.py"
);

pub(crate) fn write_to(package: &Path) -> io::Result<()> {
    fs::create_dir_all(package.join("_sonic"))?;
    for (name, text) in FILES {
        fs::write(package.join(name), text)?;
    }
    Ok(())
}
