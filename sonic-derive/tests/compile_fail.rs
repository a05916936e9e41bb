//! Each mistake in `ui/` and the message that it gets. `TRYBUILD=overwrite` rewrites the messages.

use std::fs;
use std::path::Path;

#[test]
fn mistakes_do_not_compile() {
    // trybuild compiles the cases in a crate of its own, and the derive's paths start there.
    let project =
        Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("tests/trybuild/sonic-derive");
    fs::create_dir_all(project.join("models")).unwrap();
    for entry in fs::read_dir("tests/models").unwrap() {
        let entry = entry.unwrap();
        fs::copy(entry.path(), project.join("models").join(entry.file_name())).unwrap();
    }
    // Sharing the workspace's build folder saves compiling the macro's dependencies again.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let config = format!("build.build-dir = '{}'", target.display());
    fs::create_dir_all(project.join(".cargo")).unwrap();
    fs::write(project.join(".cargo/config.toml"), config).unwrap();
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
