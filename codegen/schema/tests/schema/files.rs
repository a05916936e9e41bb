//! Configs and label files as editors and operating systems save them.

use std::fs;

use sonic_schema::{Config, Diagnostics, Model, Options, ParseOptions};
use tempfile::TempDir;

use crate::messages;

const TEXT: &str = "# größe\ninput { name: 'x' data_type: TYPE_FP32 dims: 1 }\n\
    output { name: 'y' data_type: TYPE_FP32 dims: 3 label_filename: 'labels.txt' }\n";

fn load(config: &[u8], labels: &[u8]) -> (TempDir, Result<Config, Diagnostics>) {
    let repository = tempfile::tempdir().unwrap();
    let folder = repository.path().join("tagger");
    fs::create_dir_all(folder.join("1")).unwrap();
    fs::write(folder.join("config.pbtxt"), config).unwrap();
    fs::write(folder.join("labels.txt"), labels).unwrap();
    (
        repository,
        Config::load(folder.join("1/.."), ParseOptions::default()),
    )
}

#[test]
fn a_config_with_no_name_takes_its_folders() {
    let (_folder, config) = load(TEXT.as_bytes(), b"");
    assert_eq!(config.unwrap().name(), "tagger");
}

#[test]
fn a_config_in_utf_16_is_refused_with_the_remedy() {
    for text in [TEXT.to_owned(), format!("\u{feff}{TEXT}")] {
        for encode in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<_> = text.encode_utf16().flat_map(encode).collect();
            let shown = load(&bytes, b"").1.unwrap_err().render(false);
            assert!(shown.contains("save the file as UTF-8"), "{shown}");
        }
    }
}

#[test]
fn labels_in_another_encoding_are_refused_and_not_garbled() {
    for (labels, line) in [(&b"tea\ncaf\xe9\n"[..], 2), (b"\xff\xfea\0\n\0", 1)] {
        let (_folder, config) = load(TEXT.as_bytes(), labels);
        let problems = Model::new(&config.unwrap(), &Options::default()).unwrap_err();
        let ending = format!("labels.txt: line {line} is not UTF-8; save the file as UTF-8");
        assert!(messages(&problems)[0].ends_with(&ending), "{problems}");
    }
}

#[test]
fn a_comment_in_latin_1_is_harmless() {
    let bytes: Vec<_> = TEXT.chars().map(|c| u8::try_from(c).unwrap()).collect();
    let config = load(&bytes, b"").1.unwrap();
    assert_eq!((config.inputs().len(), config.warnings().len()), (1, 0));
}

#[test]
fn a_comment_that_swallows_lines_gets_a_warning() {
    let config = load(TEXT.replace('\n', "\r").as_bytes(), b"").1.unwrap();
    assert!(
        config.warnings()[0]
            .message
            .contains("lone carriage return")
    );
}

#[test]
fn labels_are_the_same_however_the_file_was_saved() {
    for labels in [
        "a\nb c\n",
        "a\nb c",
        "a\r\nb c\r\n\r\n",
        "a\rb c\r",
        "\u{feff}a \n\tb c\n",
    ] {
        let (_folder, config) = load(TEXT.as_bytes(), labels.as_bytes());
        let model = Model::new(&config.unwrap(), &Options::default()).unwrap();
        let found = model.outputs[0].scores.as_ref().unwrap().labels();
        assert!(
            found.iter().map(|label| &label.text).eq(["a", "b c"]),
            "{labels:?}"
        );
    }
}

#[test]
fn an_empty_label_file_has_no_labels() {
    let (_folder, config) = load(TEXT.as_bytes(), b"\n");
    let model = Model::new(&config.unwrap(), &Options::default()).unwrap();
    assert!(
        model.outputs[0]
            .scores
            .as_ref()
            .unwrap()
            .labels()
            .is_empty()
    );
}

#[test]
fn a_missing_label_file_is_an_error_unless_labels_are_off() {
    let config = crate::parse(TEXT).unwrap();
    let errors = Model::new(&config, &Options::default()).unwrap_err();
    assert_eq!(
        messages(&errors),
        ["the label file `labels.txt` is not in the model's folder"]
    );
    let options = Options {
        no_labels: true,
        ..Options::default()
    };
    assert!(
        Model::new(&config, &options).unwrap().outputs[0]
            .scores
            .is_none()
    );
}

#[test]
fn a_config_cannot_name_a_file_outside_its_folder() {
    let config = crate::parse("").unwrap();
    assert_eq!(
        config.file("1/model.onnx").unwrap().to_str(),
        Some("model/1/model.onnx")
    );
    for name in ["../other/labels.txt", "1/../../x", "/labels.txt"] {
        assert_eq!(config.file(name), None, "{name}");
    }
}

#[test]
fn a_network_is_not_parsed_and_the_command_that_reads_it_is_named() {
    let errors = Config::load("net.onnx", ParseOptions::default()).unwrap_err();
    let shown = errors.to_string();
    assert!(shown.contains("net.onnx is a network"), "{shown}");
    assert!(shown.contains("`sonic-codegen inspect --pbtxt"), "{shown}");
}
