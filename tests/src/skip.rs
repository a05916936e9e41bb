//! Tests that cannot run on this machine.

use std::io::{self, Write};
use std::{env, thread};

/// Prints that the calling test cannot run, and why. CI has everything, so there it fails.
///
/// libtest goes on to count the test as passed, since it can ignore one only at compile time. A
/// build script could decide that, but one that watches an absent file reruns at every build.
pub fn skip(reason: &str) {
    assert!(env::var_os("CI").is_none(), "CI may not skip: {reason}");
    // libtest names a test's thread after it, and would hide what `eprintln!` prints.
    let thread = thread::current();
    let line = format!("SKIPPED {}: {reason}\n", thread.name().unwrap_or("a test"));
    io::stderr().write_all(line.as_bytes()).unwrap();
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_skip_shows_in_a_plain_run_and_fails_in_ci() {
        const NAME: &str = "skip::tests::a_skip_shows_in_a_plain_run_and_fails_in_ci";
        const IS_CHILD: &str = "SONIC_TESTS_SKIP";
        if env::var_os(IS_CHILD).is_some() {
            return skip("it has no moon");
        }
        let mut child = Command::new(env::current_exe().unwrap());
        child.arg(NAME).env(IS_CHILD, "");
        child.env_remove("RUST_TEST_NOCAPTURE");

        let plain = child.env_remove("CI").output().unwrap();
        assert!(plain.status.success());
        assert_eq!(
            String::from_utf8_lossy(&plain.stderr),
            format!("SKIPPED {NAME}: it has no moon\n")
        );

        let in_ci = child.env("CI", "true").output().unwrap();
        assert!(!in_ci.status.success());
        assert!(String::from_utf8_lossy(&in_ci.stdout).contains("CI may not skip: it has no moon"));
    }
}
