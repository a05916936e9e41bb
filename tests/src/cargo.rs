//! Cargo, as tests run it.

use std::path::Path;
use std::process::Command;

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
