//! Compares our `.proto` files with the descriptors in NVIDIA's `tritonclient`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use prost::Message;
use sonic_proto::Datatype;
use sonic_proto::schema::DATA_TYPE;

fn facts(python: &Path, descriptors: Option<&Path>) -> BTreeSet<String> {
    let script = sonic_tests::root().join("tests/python/protocol_facts.py");
    let output = Command::new(python)
        .arg(script)
        .args(descriptors)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .map(str::to_owned)
        .collect()
}

#[test]
fn every_name_number_and_type_is_tritonclients() {
    let Some(python) = sonic_tests::python() else {
        return;
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, crate::our_descriptors().encode_to_vec()).unwrap();

    let (ours, theirs) = (facts(&python, Some(file.path())), facts(&python, None));
    assert!(theirs.len() > 400, "only {} facts", theirs.len());
    let differences: Vec<_> = ours.symmetric_difference(&theirs).collect();
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
fn datatypes_are_listed_in_the_order_of_the_configs_enum() {
    let ours = Datatype::ALL
        .iter()
        .map(|datatype| format!("TYPE_{datatype}").replace("BYTES", "STRING"));
    let theirs = DATA_TYPE.values[1..]
        .iter()
        .map(|&(name, number)| (name.to_owned(), number));
    assert_eq!(
        ours.zip(1..).collect::<Vec<_>>(),
        theirs.collect::<Vec<_>>()
    );
}
