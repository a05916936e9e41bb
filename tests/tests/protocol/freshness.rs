//! Regenerates `proto/src/generated/`, and fails if that changed anything.

use std::fs;

use crate::{our_descriptors, tables};

fn assert_fresh(file: &str, fresh: &str) {
    let path = sonic_tests::root().join("proto/src/generated").join(file);
    if !fs::read_to_string(&path).is_ok_and(|old| old.lines().eq(fresh.lines())) {
        fs::write(&path, fresh).unwrap();
        panic!("{} was stale and has been rewritten", path.display());
    }
}

#[test]
fn messages_and_stubs_are_fresh() {
    const GRPC_ONLY: &str = r#"#[cfg(feature = "grpc")]"#;
    let out = tempfile::tempdir().unwrap();
    tonic_prost_build::configure()
        .out_dir(out.path())
        .bytes(".")
        .btree_map(".")
        .build_transport(false)
        .generate_default_stubs(true)
        .client_mod_attribute(".", GRPC_ONLY)
        .server_mod_attribute(".", GRPC_ONLY)
        .compile_fds(our_descriptors())
        .unwrap();
    let fresh = fs::read_to_string(out.path().join("inference.rs")).unwrap();
    assert_fresh("inference.rs", &fresh);
}

#[test]
fn schema_tables_are_fresh() {
    let files = our_descriptors().file;
    let config = files.iter().find(|f| f.name() == "model_config.proto");
    assert_fresh("tables.rs", &tables::generate(config.unwrap()));
}
