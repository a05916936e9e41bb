//! `sonic call`.

use std::fmt::Display;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use serde_json::{Value, json};
use sonic_tests::{Act, Mock, python, root, run_python};
use tempfile::TempDir;
use tonic::Status;

use crate::served::triton;
use crate::support::{Ran, sonic_in};

const TOKEN: &str = "x7Gq2LmP9aZr4Tn8Wc1Vb6Ye3Ks";

/// The folder of the files that numpy has written.
fn arrays() -> Option<&'static Path> {
    static FOLDER: OnceLock<TempDir> = OnceLock::new();
    let python = python()?;
    let folder = FOLDER.get_or_init(|| {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        run_python(&python, "sonic/tests/python/arrays.py", &[folder.path()]);
        folder
    });
    Some(folder.path())
}

/// Runs the command with the words of `line`.
fn call(folder: &Path, server: impl Display, line: &str) -> Ran {
    sonic_in(folder, &format!("call --server {server} {line}"))
}

fn outputs(ran: &Ran) -> Value {
    let [line] = ran.ok().try_into().unwrap();
    line
}

#[test]
fn each_datatype_comes_back_from_triton_in_either_byte_order() {
    let Some((folder, server)) = arrays().zip(triton()) else {
        return;
    };
    let expected = json!({
        "out_bool": [true, false],
        "out_uint8": [0, 1, u8::MAX], "out_uint16": [0, 1, u16::MAX],
        "out_uint32": [0, 1, u32::MAX], "out_uint64": [0, 1, u64::MAX],
        "out_int8": [i8::MIN, 1, i8::MAX], "out_int16": [i16::MIN, 1, i16::MAX],
        "out_int32": [i32::MIN, 1, i32::MAX], "out_int64": [i64::MIN, 1, i64::MAX],
        "out_fp16": [-1.5, 0.25], "out_bf16": [-1.5, 0.25],
        "out_fp32": [-1.5, 0.25], "out_fp64": [-1.5, 0.25],
    });
    let kinds = || {
        expected
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, value)| (&name[4..], value))
    };
    for order in ["", "big_"] {
        let words = kinds().map(|(kind, _)| match kind {
            "bool" => "in_bool=bool.npy".to_owned(),
            "bf16" => format!("in_bf16={order}fp32.npy"),
            _ => format!("in_{kind}={order}{kind}.npy"),
        });
        let line = format!("types {}", words.collect::<Vec<_>>().join(" "));
        assert_eq!(outputs(&call(folder, &server, &line)), expected);
    }
    let words = kinds().map(|(kind, value)| format!("in_{kind}={value}"));
    let line = format!("types {}", words.collect::<Vec<_>>().join(" "));
    assert_eq!(outputs(&call(folder, &server, &line)), expected);
}

#[test]
fn the_outputs_have_the_batch_axis_as_the_inputs_have_it() {
    let Some((folder, server)) = arrays().zip(triton()) else {
        return;
    };
    let cube = json!([[[0, 1, 2], [3, 4, 5]], [[6, 7, 8], [9, 10, 11]]]);
    let batch = json!({"y": cube, "words": [["µ", "jet"], ["", "τ"]]});
    for (inputs, expected) in [
        ("x=cube.npy text=unicode.npy", batch.clone()),
        ("x=fortran.npy text=big_unicode.npy", batch),
        (
            "x=[[1],[2]] text=bytes.npy bias=scalar.npy",
            json!({"y": [[1], [2]], "words": ["a", {"hex": "ff0062"}]}),
        ),
        (
            r#"x=[[[1],[2]]] text=[["a"]]"#,
            json!({"y": [[[1], [2]]], "words": [["a"]]}),
        ),
        (
            r#"x=no_columns.npy text=["a"]"#,
            json!({"y": [[], []], "words": ["a"]}),
        ),
    ] {
        let ran = call(folder, &server, &format!("ragged {inputs}"));
        assert_eq!(outputs(&ran), expected, "{inputs}");
    }
}

#[test]
fn a_decoupled_model_gets_a_line_for_each_response_and_a_sequence_has_one_step() {
    let Some(server) = triton() else { return };
    let ran = call(root(), &server, "repeat count=3 bytes=0");
    let index = |line: &Value| line["index"][0].clone();
    assert_eq!(ran.ok().iter().map(index).collect::<Vec<_>>(), [0, 1, 2]);
    for _ in 0..2 {
        assert_eq!(
            outputs(&call(root(), &server, "counter add=5")),
            json!({"sum": [5]})
        );
    }
}

#[test]
fn another_dtype_is_converted_exactly_or_to_the_nearest_float_or_else_refused() {
    let Some(folder) = arrays() else { return };
    let mock = Mock::serve("models/echo");
    let echo = |inputs| call(folder, mock.address(), &format!("echo {inputs}"));
    assert_eq!(
        echo("x=tenth.npy n=scalar.npy").stdout,
        "{\"y\":[0.1,16777216.0],\"m\":[7]}\n"
    );
    assert_eq!(
        outputs(&echo("x=version_3.npy n=1"))["y"],
        json!([1.0, 2.0])
    );
    assert_eq!(
        outputs(&echo("x=no_rows.npy n=[]")),
        json!({"y": [], "m": []})
    );
    for (inputs, problem) in [
        (
            "n=half.npy",
            "input `n`: element [0]: expected an integer that fits i64, found",
        ),
        (
            "x=huge.npy",
            "input `x`: element [1]: expected a number that fits f32",
        ),
        ("x=bytes.npy", "expected a number that fits f32"),
        (
            "x=cube.npy",
            "expected shape [2] or a list of such entries, found shape [2, 2, 3]",
        ),
        ("x=no_columns.npy", "found shape [2, 0]"),
        ("x=scalar.npy", "found shape []"),
        (
            "x=pickle.npy",
            "cannot read pickle.npy: it holds pickled objects",
        ),
        ("x=records.npy", "it holds records or times"),
        ("x=complex.npy", "no tensor has its dtype, <c8"),
        ("x=absent.npy", "cannot read absent.npy: No such file"),
    ] {
        echo(inputs).fails(&[problem]);
    }
    assert_eq!(mock.calls("ModelInfer"), 2);
}

#[test]
fn a_damaged_file_is_refused_for_what_is_wrong_with_it() {
    let (folder, mock) = (TempDir::new().unwrap(), Mock::serve("models/echo"));
    let file = |dtype: &str, shape: &str, data: usize| {
        let text = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': {shape}, }}\n");
        let length = u16::try_from(text.len()).unwrap().to_le_bytes();
        [
            b"\x93NUMPY\x01\x00",
            &length[..],
            text.as_bytes(),
            &vec![0; data],
        ]
        .concat()
    };
    let nested = format!("{}2{}", "(".repeat(2000), ",)".repeat(2000));
    for (bytes, problem) in [
        (Vec::new(), "it is no .npy file"),
        (
            b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(),
            "claims 4294967295 bytes",
        ),
        (b"\x93NUMPY\x09\x00".to_vec(), "its header is damaged"),
        (
            file("<f4", "(2,)", 8)[..30].to_vec(),
            "its header is damaged",
        ),
        (file("<f4", &nested, 8), "its header is damaged"),
        (file("<f4", "(-2,)", 8), "its header is damaged"),
        (file("<f3", "(2,)", 6), "its header is damaged"),
        (file("<f4", "(4294967296, 4294967296)", 8), "too large"),
        (file("<f4", "(1000000000, 0)", 0), "too large"),
        (file("|S0", "(1000000000,)", 0), "too large"),
        (file("<U99999999999", "(2,)", 8), "too large"),
        (
            file("<f4", "(100000000, 2)", 8),
            "promises 800000000 bytes of data, but it has only 8",
        ),
        (file("<f4", "(2,)", 9), "more data than the 8 bytes"),
    ] {
        fs::write(folder.path().join("x.npy"), bytes).unwrap();
        call(folder.path(), mock.address(), "echo x=x.npy n=1").fails(&[problem]);
    }
}

#[test]
fn a_mistake_shows_what_the_model_wants_and_commands_that_work() {
    let mock = Mock::serve("models/ragged");
    let ragged = |inputs| call(root(), mock.address(), &format!("ragged {inputs}"));
    for (inputs, problem) in [
        ("", "no value is given for `x`, `text`"),
        ("txet=[]", "no input `txet`; did you mean `text`?"),
        (
            "x=[1,2]",
            "input `x`: expected shape [2, -1] or a list of such entries, found shape [2]",
        ),
        ("bias=1 bias=2", "input `bias` is given twice"),
        ("[1,2]", "expected NAME=FILE.npy or NAME=JSON"),
        ("x=Cargo.toml", "only one whose name ends in .npy is read"),
        (
            r#"x=[[1],[2]] text=[["a"],["b"]]"#,
            "`x` has 1, `text` has 2",
        ),
    ] {
        let ran = ragged(inputs);
        ran.fails(&[problem]);
        ran.fails(&[
            "\n  x     INT32   [2, -1]\n  text  BYTES   [-1]\n  bias  FP32    [1], optional\n",
        ]);
    }
    assert_eq!(mock.calls("ModelInfer"), 0);

    for line in ragged("")
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix("  sonic "))
    {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("\"$0\" {line}"), env!("CARGO_BIN_EXE_sonic")]);
        assert!(shell.output().unwrap().status.success(), "{line}");
    }
    assert_eq!(mock.calls("ModelInfer"), 2);
}

#[test]
fn made_up_values_follow_the_seed_and_the_sizes_and_are_valid_indices() {
    let (echo, ragged) = (Mock::serve("models/echo"), Mock::serve("models/ragged"));
    let made_up = |flags| {
        outputs(&call(
            root(),
            echo.address(),
            &format!("echo --random {flags}"),
        ))
    };
    assert_eq!(made_up(""), made_up("--seed 0"));
    assert_ne!(made_up(""), made_up("--seed 1"));
    let batch = made_up("--batch 3");
    assert_eq!(batch["m"], json!([[0], [0], [0]]));
    let rows: Vec<[f64; 2]> = serde_json::from_value(batch["y"].clone()).unwrap();
    assert_ne!(batch["y"][0], batch["y"][1]);
    assert!(
        rows.as_flattened()
            .iter()
            .all(|value| (0.0..1.0).contains(value))
    );
    assert_eq!(
        made_up("x=[[1,2],[3,4]]"),
        json!({"y": [[1.0, 2.0], [3.0, 4.0]], "m": [[0], [0]]})
    );

    let sized = |flags| {
        call(
            root(),
            ragged.address(),
            &format!("ragged --random {flags}"),
        )
    };
    let shaped = outputs(&sized("--size 5 --shape x=2,3"));
    assert_eq!(shaped["y"], json!([[0, 0, 0], [0, 0, 0]]));
    assert_eq!(shaped["words"].as_array().unwrap().len(), 5);
    sized("--shape x=3,3").fails(&["has the shape [2, -1], which [3, 3] does not fit"]);
    sized("--shape y=1").fails(&["no input `y`"]);
    sized("--size 99999999999").fails(&["at most 134217728 values are made up"]);
    assert_eq!(
        call(root(), echo.address(), "echo --seed 1").status,
        Some(2)
    );
}

#[test]
fn a_server_that_refuses_or_lacks_the_model_or_is_down_fails_the_call_at_once() {
    let mut mock = Mock::serve("models/echo");
    let server = mock.address();
    mock.always(Act::Fail(Status::internal("out of luck")));
    call(root(), server, "echo --random").fails(&["out of luck"]);
    assert_eq!(mock.calls("ModelInfer"), 1);
    mock.next([Act::Fail(Status::unavailable("starting"))]);
    call(root(), server, "echo --random --set allowed_tries=3").ok();

    for model in ["deepmet", "models/deepmet"] {
        call(root(), server, &format!("{model} --random")).fails(&["the server has [echo]"]);
    }
    call(root(), server, "echo --random --model-version 7").fails(&["has versions [1], but not 7"]);
    mock.kill();
    for model in ["deepmet", "models/deepmet"] {
        call(root(), server, &format!("{model} --random")).fails(&[&format!("failed on {server}")]);
    }
}

#[test]
fn with_no_server_the_network_runs_here_but_a_stand_in_only_if_it_is_allowed() {
    let line = "call models/facile_all_v2 --random --batch 2";
    sonic_in(root(), line).fails(&["allow_stand_in"]);
    let ran = sonic_in(root(), &format!("{line} --set allow_stand_in=true"));
    assert_eq!(outputs(&ran)["output/BiasAdd"].as_array().unwrap().len(), 2);
}

#[test]
fn settings_come_from_a_file_and_from_flags_and_no_message_has_a_token() {
    let (folder, mock) = (TempDir::new().unwrap(), Mock::serve("models/echo"));
    mock.state().authorization = Some(format!("Bearer {TOKEN}"));
    fs::write(folder.path().join("token"), TOKEN).unwrap();
    let settings = "use_ssl = false\nbearer_token = { file = 'token' }\nkeep = 'run'";
    fs::write(folder.path().join("job.toml"), settings).unwrap();
    let echo = |words: &str| {
        call(
            folder.path(),
            mock.address(),
            &format!("--config job.toml {words}"),
        )
    };
    assert_eq!(
        outputs(&echo("echo --random --set outputs=m")),
        json!({"m": [0]})
    );
    echo("echo --random --set keep=run").fails(&["`keep` applies to nothing"]);
    echo("echo --random --set model.ecko.timeout=1").fails(&["did you mean `echo`?"]);
    for words in [
        "echo $",
        "echo $=1",
        "echo x=$",
        "echo x=\"$\"",
        "$",
        "echo --batch $",
        "echo --set bearer_token=$",
        "echo --random --shape $=1",
    ] {
        let ran = echo(&words.replace('$', TOKEN));
        assert!(
            ran.status != Some(0) && !ran.stderr.contains(TOKEN),
            "{words}: {}",
            ran.stderr
        );
    }
}
