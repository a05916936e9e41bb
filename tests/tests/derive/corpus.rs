//! The corpus of real and contrived configs, against the reference parser's verdicts.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use prost::Message;
use serde_json::{Value, json};
use sonic_proto::inference::ModelConfig;
use sonic_schema::{
    Config, Datatype, DeclaredTensor, Diagnostics, Model, Options, ParseOptions, Side,
};

/// Each case's folder by its name, such as `cms-met/deepmet`.
pub(crate) fn cases() -> Option<BTreeMap<String, PathBuf>> {
    let root = sonic_tests::shared("configs")?;
    let folders = |path: PathBuf| {
        fs::read_dir(path)
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.is_dir())
    };
    let named = |path: PathBuf| {
        (
            path.strip_prefix(&root).unwrap().display().to_string(),
            path,
        )
    };
    let cases: BTreeMap<_, _> = folders(root.clone()).flat_map(folders).map(named).collect();
    assert!(cases.len() >= 192, "only {} cases", cases.len());
    Some(cases)
}

fn load(folder: &Path) -> Result<Config, Diagnostics> {
    Config::load(folder, ParseOptions::default())
}

fn tensor_json(tensor: &DeclaredTensor<'_>) -> Value {
    let datatype = tensor.datatype.map_or("INVALID", Datatype::wire_name);
    let mut json = json!({ "name": tensor.name, "datatype": datatype, "dims": tensor.dims });
    if tensor.side == Side::Input {
        json["optional"] = tensor.optional.into();
    }
    json
}

#[test]
fn the_parser_agrees_with_the_reference() {
    // The reference notices these one token late, which is on the next line.
    const CULPRIT_ON_THE_LINE_BEFORE: [&str; 2] = [
        "syntax/enum_lower_case",
        "syntax/trailing_comma_in_message_list",
    ];
    for (name, folder) in cases().into_iter().flatten() {
        let expected: Value =
            serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
        let found = match load(&folder) {
            Ok(config) if name == "syntax/utf8_bom" => {
                assert!(config.warnings()[0].message.contains("byte-order mark"));
                continue;
            }
            Ok(config) => json!({
                "parses": true,
                "name": config.name(),
                "max_batch_size": config.max_batch_size(),
                "inputs": config.inputs().iter().map(tensor_json).collect::<Value>(),
                "outputs": config.outputs().iter().map(tensor_json).collect::<Value>(),
            }),
            Err(errors) => {
                let late = usize::from(CULPRIT_ON_THE_LINE_BEFORE.contains(&name.as_str()));
                json!({ "parses": false, "line": errors[0].line_and_column().unwrap().0 + late })
            }
        };
        assert_eq!(found, expected, "{name}");
    }
}

#[test]
fn only_the_listed_configs_are_refused_and_for_the_listed_reasons() {
    let Some(cases) = cases() else { return };
    let refusals = cases.iter().filter_map(|(name, folder)| {
        let errors = load(folder)
            .and_then(|config| Model::new(&config, &Options::default()))
            .err()?;
        assert!(
            !name.starts_with("cms-") && !name.starts_with("sonic-models"),
            "{errors}"
        );
        Some(format!("{name}: {}", errors[0].message))
    });
    let listed = include_str!("refused.txt")
        .lines()
        .filter(|line| !line.starts_with('#'));
    let refusals: Vec<_> = refusals.collect();
    assert!(
        listed.eq(&refusals),
        "refused.txt should list:\n{}",
        refusals.join("\n")
    );
}

#[test]
fn the_wire_format_agrees_with_protobufs_in_both_directions() {
    let (Some(cases), Some(python)) = (cases(), sonic_tests::python()) else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let mut files = Vec::new();
    for (name, config) in cases
        .iter()
        .filter_map(|(name, folder)| Some((name, load(folder).ok()?)))
    {
        let file = folder.path().join(name.replace(['/', '.'], "_"));
        fs::write(file.with_extension("pbtxt"), config.source().text()).unwrap();
        fs::write(file.with_extension("wire"), config.to_wire()).unwrap();
        files.push(file.with_extension("reference"));
    }
    let script = sonic_tests::root().join("tests/python/compare_configs.py");
    assert!(
        Command::new(python)
            .arg(script)
            .arg(folder.path())
            .status()
            .unwrap()
            .success()
    );

    files.retain(|file| file.exists());
    assert!(files.len() > 160, "only {} were compared", files.len());
    for file in files {
        let reference = fs::read(&file).unwrap();
        let printed_and_parsed = Config::from_wire("config.pbtxt", &reference)
            .unwrap()
            .to_wire();
        let decode = |bytes: &[u8]| ModelConfig::decode(bytes).unwrap();
        assert_eq!(
            decode(&printed_and_parsed),
            decode(&reference),
            "{}",
            file.display()
        );
    }
}
