//! Sequence and decoupled models, and the ensembles that have them as steps.

use std::fs;

use sonic_schema::{Config, Datatype, Kind, Model, Options, ParseOptions, Target};

use crate::{messages, parse};

const TENSORS: &str = "input { name: 'x' data_type: TYPE_FP32 dims: 1 }
    output { name: 'y' data_type: TYPE_FP32 dims: 1 }";
const DECOUPLED: &str = "model_transaction_policy { decoupled: true }";
const BY_TEXT: &str = "sequence_batching { control_input [
    { name: 's' control { kind: CONTROL_SEQUENCE_START int32_false_true: [0, 1] } },
    { name: 'i' control { kind: CONTROL_SEQUENCE_CORRID data_type: TYPE_STRING } } ] }";

fn kind(sequence: Option<Datatype>, decoupled: bool) -> Kind {
    Kind {
        sequence,
        decoupled,
    }
}

#[test]
fn the_kind_is_the_configs_with_what_the_options_add() {
    let said = |sequence: Option<&str>, decoupled| Options {
        sequence: sequence.map(str::to_owned),
        decoupled,
        ..Options::default()
    };
    for (text, options, expected) in [
        (
            "model_transaction_policy { decoupled: false }",
            said(None, false),
            kind(None, false),
        ),
        (DECOUPLED, said(None, false), kind(None, true)),
        (
            "sequence_batching {}",
            said(None, true),
            kind(Some(Datatype::Uint64), true),
        ),
        (
            BY_TEXT,
            said(Some("UINT64"), false),
            kind(Some(Datatype::Bytes), false),
        ),
        (
            "sequence_batching { iterative_sequence: true }",
            said(None, false),
            kind(None, false),
        ),
        (
            "",
            said(Some("TYPE_INT32"), false),
            kind(Some(Datatype::Int32), false),
        ),
    ] {
        let config = parse(&format!("{TENSORS} {text}")).unwrap();
        assert_eq!(
            Model::new(&config, &options).unwrap().kind,
            expected,
            "{text}"
        );
    }
    let errors = Model::new(&parse(TENSORS).unwrap(), &said(Some("FP32"), false)).unwrap_err();
    assert_eq!(
        messages(&errors),
        ["a correlation id is one of UINT64, INT64, UINT32, INT32, STRING, not `FP32`"]
    );
}

#[test]
fn a_target_that_cannot_call_a_kind_says_so() {
    let config = parse(&format!("{TENSORS} {DECOUPLED} {BY_TEXT}")).unwrap();
    let refusals = [Target::Rust, Target::Cpp, Target::Python, Target::Cmssw].map(|target| {
        let options = Options {
            target,
            ..Options::default()
        };
        Model::new(&config, &options)
            .err()
            .map(|errors| errors[0].message.clone())
    });
    let refusal = |why| Some(format!("this is a decoupled sequence model, and {why}"));
    let python = refusal("a Python module gives one result for one request");
    let cmssw = refusal("CMSSW's client has neither sequences nor streams");
    assert_eq!(refusals, [None, None, python, cmssw]);
}

#[test]
fn an_ensemble_is_what_its_steps_are_however_they_nest_loop_or_stray() {
    let root = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let folder = root.path().join("models").join(name);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("config.pbtxt"), format!("{TENSORS} {text}")).unwrap();
        folder
    };
    let ensemble = |name, steps: &[&str]| {
        let steps = steps
            .iter()
            .map(|step| format!("step {{ model_name: {step:?} }}"));
        let steps: Vec<_> = steps.collect();
        write(
            name,
            &format!("ensemble_scheduling {{ {} }}", steps.join(" ")),
        )
    };
    write("stream", DECOUPLED);
    write("state", BY_TEXT);
    write("broken", "{");
    write("../outside", DECOUPLED);
    ensemble("inner", &["state", "outer"]);

    for (folder, expected, files) in [
        (
            ensemble("outer", &["inner", "stream"]),
            kind(Some(Datatype::Bytes), true),
            4,
        ),
        (
            ensemble("stray", &["absent", "broken", "../outside", ""]),
            kind(None, false),
            1,
        ),
    ] {
        let config = Config::load(folder, ParseOptions::default()).unwrap();
        let model = Model::new(&config, &Options::default()).unwrap();
        assert_eq!((model.kind, model.files.len()), (expected, files));
    }
}
