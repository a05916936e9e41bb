//! Everything that the docs show is a promise, so every change to it shows up as a change to a snapshot.
//! Hidden items serve our own crates and generated code, and may change.
//!
//! The other promises have snapshots of their own: generated names in those of the bindings,
//! flags in those of `--help`, and settings in the manual's table. `scripts/check-promises`
//! compares them with those of each release.

mod facade;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;
use sonic_tests::{cargo, root, skip};

/// The crates that users depend on, each followed by those that it re-exports. The others serve
/// these, which pin their exact versions.
const CRATES: [&[&str]; 3] = [
    &["sonic_bindings"],
    &["sonic_runtime", "sonic_client", "sonic_job"],
    &["sonic_server"],
];

/// The version of rustdoc's JSON that the `public-api` crate reads. Rust 1.95 writes it.
const FORMAT: u64 = 57;

/// Types that an upgrade of ours would change under users' feet.
const PRIVATE_DEPENDENCIES: [&str; 10] = [
    "arrow_",
    "parquet::",
    "tonic::",
    "prost::",
    "h2::",
    "http::",
    "tokio::",
    "toml::",
    "clap",
    "rten",
];

/// Has rustdoc write the JSON of [`CRATES`] into `target/doc`. Cargo is asked for every crate, since
/// fewer would have other features, and the script in rustdoc's place passes over the rest.
fn document() {
    // The JSON output is unstable. Only rustdoc is told to allow it, so nothing is rebuilt.
    let rustdoc = format!("{}/rustdoc-json", env!("CARGO_TARGET_TMPDIR"));
    let wanted = CRATES.concat().join("|");
    let script = format!(
        r#"#!/bin/bash
        [[ $* = *--crate-name* && ! $* =~ --crate-name\ ({wanted})\  ]] && exit
        RUSTC_BOOTSTRAP=1 exec rustdoc "$@""#
    );
    fs::write(&rustdoc, script).unwrap();
    fs::set_permissions(&rustdoc, fs::Permissions::from_mode(0o755)).unwrap();
    // With the examples, the dependencies have the features with which clippy checks them.
    let output = cargo()
        .args("doc --locked --workspace --all-features --no-deps --lib --examples".split(' '))
        .env("RUSTDOC", &rustdoc)
        .env("RUSTDOCFLAGS", "-Zunstable-options --output-format=json")
        .current_dir(root())
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

fn read_json(name: &str) -> Value {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(format!("doc/{name}.json"));
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

/// One line for each public item.
fn items(json: &Value) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, json.to_string()).unwrap();
    let api = public_api::Builder::from_rustdoc_json(file.path()).omit_blanket_impls(true);
    // Users rely on `Send` and `Sync`; the other auto traits would only be noise.
    let is_noise = |line: &String| {
        ["Freeze", "Unpin", "UnwindSafe"]
            .iter()
            .any(|name| line.contains(&format!("{name} for")))
    };
    let api = api.build().unwrap();
    let lines = api.items().map(ToString::to_string);
    let lines: Vec<_> = lines.filter(|line| !is_noise(line)).collect();
    // An item that has no public path here, such as a sealed trait, shows where it is defined.
    (lines.join("\n"))
        .replace("sonic_client::", "sonic_runtime::")
        .replace("sonic_job::", "sonic_runtime::job::")
}

#[test]
fn the_public_api_is_that_of_the_snapshots() {
    document();
    for names in CRATES {
        let crates: Vec<_> = names.iter().copied().map(read_json).collect();
        if crates[0]["format_version"] != FORMAT {
            return skip("this rustdoc writes another JSON format than `public-api` reads");
        }
        let (name, api) = (names[0], items(&facade::join(&crates)));
        for dependency in PRIVATE_DEPENDENCIES {
            assert!(!api.contains(dependency), "{name} exposes {dependency}");
        }
        insta::assert_snapshot!(name, api);
    }
}
