//! Flags are a promise, so a change to them shows up in a snapshot.

use std::process::Command;

#[test]
fn the_flags_are_those_of_the_snapshot() {
    let help = Command::new(env!("CARGO_BIN_EXE_sonic-server"))
        .args(["--help"])
        .output();
    insta::assert_snapshot!(String::from_utf8(help.unwrap().stdout).unwrap());
}
