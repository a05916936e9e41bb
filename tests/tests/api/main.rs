//! Everything that the docs show is a promise, so every change to it shows up as a change to a snapshot.
//! Hidden items serve our own crates and generated code, and may change.
//!
//! The other promises have snapshots of their own: generated names in those of the bindings,
//! flags in those of `--help`, and settings in the manual's table. `scripts/check-promises`
//! compares them with those of each release.

mod bounds;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use sonic_tests::{cargo, root, skip};

/// The crates that users depend on. The others serve these, which pin their exact versions.
const CRATES: [&str; 3] = ["sonic_bindings", "sonic_runtime", "sonic_server"];

/// The version of rustdoc's JSON that the `public-api` crate reads. Rust 1.95 writes it.
const FORMAT: &str = r#""format_version":57"#;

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

#[test]
fn the_public_api_is_that_of_the_snapshots() {
    // The JSON output is unstable. Only rustdoc is told to allow it, so nothing is rebuilt.
    let rustdoc = format!("{}/rustdoc-json", env!("CARGO_TARGET_TMPDIR"));
    let script = "#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc \"$@\"\n";
    fs::write(&rustdoc, script).unwrap();
    fs::set_permissions(&rustdoc, fs::Permissions::from_mode(0o755)).unwrap();
    let output = cargo()
        .args("doc --locked --workspace --all-features --no-deps --lib".split(' '))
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

    for name in CRATES {
        let json = format!("{}/../doc/{name}.json", env!("CARGO_TARGET_TMPDIR"));
        if !fs::read_to_string(&json).unwrap().contains(FORMAT) {
            return skip("this rustdoc writes another JSON format than `public-api` reads");
        }
        let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true);
        // Users rely on `Send` and `Sync`; the other auto traits would only be noise.
        let is_noise = |line: &String| {
            ["Freeze", "Unpin", "UnwindSafe"]
                .iter()
                .any(|name| line.contains(&format!("{name} for")))
        };
        let items: Vec<_> = api
            .build()
            .unwrap()
            .items()
            .map(ToString::to_string)
            .filter(|line| !is_noise(line))
            .collect();
        let api = items.join("\n");
        for dependency in PRIVATE_DEPENDENCIES {
            assert!(!api.contains(dependency), "{name} exposes {dependency}");
        }
        insta::assert_snapshot!(name, api);
    }
}
