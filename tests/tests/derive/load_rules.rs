//! Our verdict on whether a config would load, against real Triton's.

use std::fs;

use sonic_proto::inference::RepositoryModelLoadRequest;
use sonic_schema::{Config, ParseOptions};
use sonic_tests::Triton;

use crate::triton::stubs;

fn spell_out(line: &str) -> String {
    let step = "step { model_name: 'case_0' model_version: -1 input_map { key: 'x' value: '";
    [
        ("ENSEMBLE", "platform: 'ensemble' BATCHED IO"),
        ("PYTHON", "backend: 'python'"),
        ("BATCHED", "max_batch_size: 4"),
        (" IO", " input { X } output { Y }"),
        (" X ", " name: 'x' data_type: TYPE_FP32 dims: 1 "),
        (" Y ", " name: 'y' data_type: TYPE_FP32 dims: 1 "),
        ("STEP(x, ", "STEP(x THEN"),
        ("STEP(t, ", "STEP(t THEN"),
        ("STEP(", step),
        (" THEN", "' } output_map { key: 'y' value: '"),
        (")", "' } }"),
    ]
    .iter()
    .fold(line.to_owned(), |text, (short, long)| {
        text.replace(short, long)
    })
}

#[tokio::test]
async fn we_refuse_the_configs_that_triton_refuses() {
    let Some(triton) = Triton::builder()
        .flag("--model-control-mode=explicit")
        .start()
    else {
        return;
    };
    let mut server = stubs(&triton).await;
    let lines = include_str!("load_rules.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut loaded = 0;
    for (index, line) in lines.enumerate() {
        let model_name = format!("case_{index}");
        let folder = triton.repository().join(&model_name);
        fs::create_dir_all(folder.join("1")).unwrap();
        fs::write(folder.join("config.pbtxt"), spell_out(line)).unwrap();
        if line.contains("PYTHON") {
            fs::write(
                folder.join("1/model.py"),
                include_str!("../../python/echo_model.py"),
            )
            .unwrap();
        }

        let ours = Config::load(&folder, ParseOptions::default())
            .unwrap()
            .check_load_rules();
        let request = RepositoryModelLoadRequest {
            model_name,
            ..Default::default()
        };
        let theirs = server.repository_model_load(request).await;
        assert_eq!(
            ours.is_ok(),
            theirs.is_ok(),
            "{line}\nours: {ours:?}\ntheirs: {theirs:?}"
        );
        loaded += usize::from(theirs.is_ok());
    }
    assert_eq!(loaded, 10);
}
