//! `preprocess.json` against its config.

use std::fs;

use sonic_schema::{Diagnostics, Model, Options, Preprocess};

use crate::{OUTPUT, parse};

const CONFIG: &str = "input { name: 'pf_points' data_type: TYPE_FP32 dims: [ 2, -1 ] }
input { name: 'pf_mask' data_type: TYPE_FP32 dims: [ 1, 8 ] }\n";

const FILE: &str = r#"{
"input_names": ["pf_mask", "pf_points"],
"pf_points": {
  "var_names": ["eta", "logPt"],
  "min_length": 4, "max_length": 8,
  "var_infos": {
    "eta": {"median": 0, "norm_factor": 1, "replace_inf_value": 0, "lower_bound": -5, "upper_bound": 5},
    "logPt": {"median": 0.8, "norm_factor": 7e-1, "replace_inf_value": 0, "lower_bound": -1, "upper_bound": 1, "pad": 2}
  }
},
"pf_mask": {
  "var_names": ["mask"],
  "var_length": 8,
  "var_infos": {
    "mask": {"median": 0, "norm_factor": 1, "replace_inf_value": 0, "lower_bound": 0, "upper_bound": 1}
  }
}
}"#;

fn read(config: &str, file: &str) -> Result<Preprocess, Diagnostics> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("preprocess.json");
    fs::write(&path, file).unwrap();
    let options = Options {
        preprocess: Some(path),
        ..Options::default()
    };
    Ok(
        Model::new(&parse(&format!("{config}{OUTPUT}")).unwrap(), &options)?
            .preprocess
            .unwrap(),
    )
}

/// The first error, and the line of each place in it.
fn refusal(config: &str, file: &str) -> String {
    let error = &read(config, file).unwrap_err()[0];
    let places = error.places.iter().map(|place| {
        let file = place.source.path().extension().unwrap().display();
        format!(
            "{file}:{}",
            sonic_text::line_and_column(place.source.text(), place.span.start).0
        )
    });
    format!(
        "{}: {}",
        places.collect::<Vec<_>>().join(" "),
        error.message
    )
}

#[test]
fn inputs_follow_the_configs_order_however_the_file_was_saved() {
    for file in [
        FILE.to_owned(),
        format!("\u{feff}{}", FILE.replace('\n', "\r\n")),
    ] {
        let preprocess = read(CONFIG, &file).unwrap();
        let features = preprocess.features.iter();
        let features =
            features.map(|feature| (feature.identifier.as_str(), feature.same_length_as));
        assert!(features.eq([("eta", 0), ("log_pt", 0), ("mask", 0)]));
        assert!(
            preprocess
                .inputs
                .iter()
                .map(|input| (input.min_length, input.max_length))
                .eq([(4, 8), (8, 8)])
        );
        let (feature, row) = preprocess.inputs[0].rows[1];
        assert_eq!(
            (feature, row.median, row.norm_factor, row.pad),
            (1, 0.8, 0.7, 2.0)
        );
    }
}

#[test]
fn a_disagreement_with_the_config_names_both_places() {
    for (from, to, expected) in [
        (
            "2, -1",
            "3, -1",
            "json:4 pbtxt:1: 2 variables need the shape [2, length], but input `pf_points` is [3, -1]",
        ),
        (
            "2, -1",
            "2",
            "json:4 pbtxt:1: 2 variables need the shape [2, length], but input `pf_points` is [2]",
        ),
        (
            "2, -1",
            "2, 8",
            "json:5 pbtxt:1: the length can be 4, but input `pf_points` is [2, 8]",
        ),
        (
            "1, 8",
            "1, 9",
            "json:13 pbtxt:2: the length can be 8, but input `pf_mask` is [1, 9]",
        ),
        (
            "FP32",
            "INT32",
            "json:4 pbtxt:1: features are `f32`, but input `pf_points` is not",
        ),
        (
            "pf_mask",
            "sv_mask",
            "json:2 pbtxt:2: `input_names` lacks the config's input `sv_mask`",
        ),
        (
            "input { name: 'pf_mask",
            "# ",
            "json:2 pbtxt:1: the config has no input `pf_mask`",
        ),
    ] {
        assert_eq!(refusal(&CONFIG.replace(from, to), FILE), expected);
    }
}

#[test]
fn a_mistake_within_the_file_names_its_line() {
    for (from, to, expected) in [
        (
            r#""pad": 2}"#,
            r#""pad": 2},"#,
            "json:9: invalid JSON: key must be a string",
        ),
        (
            r#""eta": {"#,
            r#""etta": {"#,
            "json:4 json:6: `eta` is listed, but never described",
        ),
        (
            r#""median": 0.8, "#,
            "",
            "json:8: this object has no `median`",
        ),
        (
            "0.8",
            r#""0.8""#,
            r#"json:8: expected a number, found `"0.8"`"#,
        ),
        (
            r#""min_length": 4"#,
            r#""min_length": 9"#,
            "json:5: `min_length` is above `max_length`, which is 8",
        ),
        (
            r#""min_length": 4"#,
            r#""min_length": -4"#,
            "json:5: expected a length, found `-4`",
        ),
        ("-5", "6", "json:7: `lower_bound` is above `upper_bound`"),
        (
            r#""eta""#,
            r#""log_pt""#,
            "json:4 json:4: `log_pt` and `logPt` both get the Rust name `log_pt`",
        ),
    ] {
        assert_eq!(refusal(CONFIG, &FILE.replace(from, to)), expected);
    }
}
