//! A crate that only derives a model and calls a server.

use std::process::Command;

use sonic_server::LocalServer;
use sonic_tests::root;

use crate::support::{Sandbox, build, code_blocks, plain_cargo, run};

#[test]
fn the_manuals_smallest_client_works_with_one_dependency_and_none_of_the_heavy_ones() {
    let runtime = root().join("sonic-runtime");
    let manifest = format!(
        "[workspace]\n[package]\nname = 'smallest'\nedition = '2024'\n\
         [dependencies]\nsonic-runtime = {{ path = '{}' }}\n[profile.dev.package]\n'*' = {{ debug = false }}",
        runtime.display()
    );
    let blocks = code_blocks("docs/install.md");
    let (_, main) = blocks
        .iter()
        .find(|(language, _)| language.starts_with("rust"))
        .unwrap();
    let sandbox = Sandbox::new();
    sandbox
        .write("client/Cargo.toml", manifest)
        .write("client/src/main.rs", main);
    sonic_tests::copy_folder(&root().join("models"), &sandbox.path("models"));
    let folder = sandbox.path("client");

    let tree = run(&mut plain_cargo(
        &folder,
        &["tree", "--prefix=none", "--format={p}"],
    ))
    .success()
    .stdout;
    let has = |name: &str| tree.lines().any(|line| line.starts_with(name));
    assert!(has("sonic-derive") && has("h2"), "{tree}");
    for heavy in [
        "clap",
        "rten",
        "askama",
        "httparse",
        "hyper",
        "md-5",
        "metrics",
        "parquet",
        "prettyplease",
        "sonic-server",
    ] {
        assert!(!has(heavy), "{heavy} is in:\n{tree}");
    }

    let server = LocalServer::new(root().join("models"));
    server.load("facile_all_v2").unwrap();
    let ran = run(Command::new(build(&folder)).arg(server.start().unwrap().to_string()));
    // The stand-in is a weighted mean.
    let energy: f32 = ran.success().stdout.trim().parse().unwrap();
    assert!((energy - 2.0).abs() < 1e-5, "{energy}");
}
