//! Cargo, as tests run it.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use crate::root;

/// The cargo that runs this test.
pub fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    forget_this_package(&mut command);
    command
}

/// Lets generated crates reuse what the workspace has compiled into `target`, the inference engine
/// above all, while their programs go to a folder of their own.
pub fn share_builds<'a>(command: &'a mut Command, target: &Path) -> &'a mut Command {
    forget_this_package(command);
    command
        .env("CARGO_BUILD_BUILD_DIR", target)
        .env("CARGO_TARGET_DIR", target.join("generated"))
        .env("CARGO_TERM_COLOR", "never")
}

/// Lines for a generated crate's manifest, which give other people's crates the features that they
/// have in the workspace. Without them, [`share_builds`] reuses only some.
pub fn workspace_features() -> &'static str {
    static LINES: LazyLock<String> = LazyLock::new(|| {
        let output = Command::new(root().join("scripts/share-builds")).output();
        let output = output.unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{complaint}");
        String::from_utf8(output.stdout).unwrap()
    });
    &LINES
}

/// Cargo sets these for a test. Passed on, they make it build `ring` and all above it again.
fn forget_this_package(command: &mut Command) {
    for (name, _) in std::env::vars_os() {
        let starts_name = |start: &str| name.to_string_lossy().starts_with(start);
        if ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"]
            .into_iter()
            .any(starts_name)
        {
            command.env_remove(&name);
        }
    }
}
