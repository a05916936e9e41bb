//! Bad configs, each beside the whole text that its author sees.

use std::fmt::Write;

use sonic_schema::{Config, Diagnostics, ParseOptions, Source};

use crate::{OUTPUT, parse, typed};

fn transcript<T>(cases: &[&str], check: impl Fn(&str) -> Result<T, Diagnostics>) -> String {
    let mut transcript = String::new();
    for text in cases {
        let errors = check(text)
            .err()
            .unwrap_or_else(|| panic!("{text} was accepted"));
        writeln!(transcript, "{errors}\n\n{}\n", "=".repeat(80)).unwrap();
    }
    transcript
}

#[test]
fn mistakes_of_syntax() {
    let cases = [
        "{\n  \"name\": \"x\",\n  \"max_batch_size\": 8\n}",
        "input { \"name\": \"x\" }",
        "name: “x”\nplatform = 'p' // why\nmax_batch_size:\u{a0}${size}",
        "name: \"x”\nmax_batch_size: 8",
        "input [\n  { dims: [ 1 2, ] }\n  { name: 'C:\\models' },\n]",
        "input {\n  dims: [ 1, 2\n}",
        "output <\n  name: 'y'\n",
        "max_batch_size:",
        "max_batch_size: 8 }",
    ];
    insta::assert_snapshot!(transcript(&cases, parse));
}

#[test]
fn mistakes_against_the_schema() {
    let cases = [
        "inputs { name: 'x' }\noutput { shape: [ 1 ] }",
        "input { data_type: FP32 }\ninput { data_type: float16 }\ninput { data_type: 'BYTES' }",
        "instance_group { kind: GPU count: 1.5 passive: yes }",
        "name 'x'\nplatform: onnx\nbackend: [ 'a' ]\ninput: 3\nmax_batch_size: 0x80000000",
        "max_batch_size: 4\nmax_batch_size: 8\nversion_policy { all {} latest {} }",
    ];
    insta::assert_snapshot!(transcript(&cases, parse));
}

#[test]
fn configs_that_triton_would_not_load() {
    let cases = [
        "name: 'other'\nmax_batch_size: -1",
        "input { data_type: TYPE_FP32 dims: [ 0, -2 ] }\noutput { name: 'y' }",
        "input { name: 'x' data_type: TYPE_FP32 dims: [ 2, 3 ] reshape { shape: 5 } format: FORMAT_NCHW }",
        "output { name: 'y' data_type: TYPE_FP32 dims: 1 reshape {} label_filename: '../labels.txt' }",
        "max_batch_size: 4\ndynamic_batching { preferred_batch_size: [ 4, 8 ] priority_levels: 2 }",
    ];
    insta::assert_snapshot!(transcript(&cases, |text| parse(text)
        .unwrap()
        .check_load_rules()));
}

#[test]
fn configs_that_triton_loads_but_we_cannot_type() {
    let cases = [
        "backend: 'onnxruntime'",
        "input { name: 'x' data_type: 99 dims: 1 }",
        "input { name: 'x' data_type: TYPE_FP32 dims: 1 }\ninput { name: 'x' data_type: TYPE_FP32 dims: 1 }",
        "input { name: 'a/b' data_type: TYPE_FP32 dims: 1 }\ninput { name: 'aB' data_type: TYPE_FP32 dims: 1 }",
        "input { name: 'x\\xff' data_type: TYPE_FP32 dims: 1 }",
        "input { name: 'x_DataConverter:fp16' data_type: TYPE_STRING dims: 1 }",
        "platform: 'tensorrt_plan'\n\
         input { name: 'x' data_type: TYPE_INT32 dims: 1 is_shape_tensor: true }",
    ];
    insta::assert_snapshot!(transcript(&cases, |text| {
        let text = format!("{text}\n{OUTPUT}");
        parse(&text).unwrap().check_load_rules().unwrap();
        typed(&text)
    }));
}

#[test]
fn a_mistake_against_the_schema_comes_before_a_later_one_of_syntax() {
    let errors = parse("name: 'x'\ninput {\n  dim: 1\n  dims: [ 1 ]]").unwrap_err();
    let places: Vec<_> = errors
        .iter()
        .map(|error| error.line_and_column().unwrap())
        .collect();
    assert_eq!(places, [(3, 3), (4, 14)]);
}

#[test]
fn the_column_counts_characters_however_long_the_line() {
    for length in [3, 100_000] {
        let errors = parse(&format!("name: '{}' oops: 1", "é".repeat(length))).unwrap_err();
        let drawn = errors.to_string();
        assert!(
            drawn.contains(&format!("model/config.pbtxt:1:{}\n", length + 10)),
            "{drawn}"
        );
        assert!(drawn.contains("oops: 1") && drawn.len() < 1000, "{drawn}");
    }
}

#[test]
fn colour_comes_only_when_asked_for_and_never_from_the_file() {
    let errors = parse("name: \u{1b}[31m").unwrap_err();
    assert!(!errors.render(false).contains('\u{1b}'));
    assert!(errors.render(true).contains('\u{1b}'));
}

#[test]
fn unknown_fields_can_be_let_pass_with_a_warning() {
    let source = Source::new(
        "config.pbtxt",
        "future { a: [ { b: -1 } ] }\ninput { name: 'x' newer: true }",
    );
    let config = Config::parse(
        source,
        ParseOptions {
            allow_unknown_fields: true,
        },
    )
    .unwrap();
    assert_eq!(config.inputs()[0].name, "x");
    assert_eq!(
        config.warnings()[1].message,
        "`ModelInput` has no field `newer`, so it is ignored"
    );
}
