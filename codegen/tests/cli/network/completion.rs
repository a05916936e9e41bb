//! Configs that are completed from a network, and scaffolds of them.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::process::Command;

use serde_json::{Value, json};
use sonic_server::LocalServer;
use sonic_tests::{Edit, root, shared};

use super::{exported, with_network};
use crate::support::{Sandbox, assert_has, build, codegen, run, shell};

fn inspect(arguments: &[&str]) -> Value {
    let ran = run(codegen(["inspect", "--json"]).args(arguments)).success();
    serde_json::from_str(&ran.stdout).unwrap()
}

/// The inputs and the outputs, each with its name, datatype and the shape that a client sends.
fn as_clients_see(model: &Value) -> Value {
    let batch = (model["max_batch_size"] != 0).then_some(json!(-1));
    let side = |side: &str| -> Value {
        let seen = |tensor: &Value| {
            let shape: Vec<_> = batch
                .iter()
                .chain(tensor["dims"].as_array().unwrap())
                .collect();
            json!([tensor["name"], tensor["datatype"], shape])
        };
        model[side].as_array().unwrap().iter().map(seen).collect()
    };
    json!([side("inputs"), side("outputs")])
}

#[test]
fn each_cms_network_alone_gives_the_tensors_of_its_real_config() {
    let Some(models) = shared("cms/models") else {
        return;
    };
    let networks = glob::glob(models.join("*/*/model.onnx").to_str().unwrap()).unwrap();
    let networks: Vec<_> = networks.map(Result::unwrap).collect();
    assert_eq!(networks.len(), 5);
    for network in networks {
        let sandbox = Sandbox::new();
        sandbox.write("alone.onnx", fs::read(&network).unwrap());
        let completed = inspect(&[sandbox.path("alone.onnx").to_str().unwrap()]);
        let real = inspect(&[network.ancestors().nth(2).unwrap().to_str().unwrap()]);
        for side in ["inputs", "outputs"] {
            assert_eq!(completed[side], real[side], "{}", network.display());
        }
        assert_eq!(as_clients_see(&completed), as_clients_see(&real));
    }
}

#[test]
fn the_tensors_are_those_that_onnx_runtime_sees() {
    let Some(folder) = exported() else {
        return;
    };
    let networks = glob::glob(folder.join("good/*.onnx").to_str().unwrap()).unwrap();
    let networks: Vec<_> = networks.map(Result::unwrap).collect();
    assert_eq!(networks.len(), 13);
    for network in networks {
        let expected = fs::read_to_string(network.with_extension("json")).unwrap();
        // One number travels as a list of one, in a batch or not.
        let expected = expected.replace("[]", "[1]").replace("[-1]", "[-1, 1]");
        let expected: Value = serde_json::from_str(&expected).unwrap();
        let path = network.to_str().unwrap();
        assert_eq!(as_clients_see(&inspect(&[path])), expected, "{path}");
        run(&mut codegen(["check", path])).success();
    }
}

#[test]
fn the_batch_axis_is_chosen_aloud_and_a_flag_changes_it() {
    let Some(sandbox) = with_network("good/named", "net.onnx") else {
        return;
    };
    let chosen = sandbox
        .codegen(&["inspect", "--pbtxt", "net.onnx"])
        .success();
    insta::assert_snapshot!(chosen.stderr + &chosen.stdout);

    let table = |size| {
        sandbox
            .codegen(&["inspect", "net.onnx", "--max-batch-size", size])
            .success()
    };
    assert_has(&table("64").stdout, &["max_batch_size 64", " [3]"]);
    assert_has(&table("0").stdout, &["max_batch_size 0", " [-1, 3]"]);
    assert_has(&table("0").stderr, &["no batch axis"]);

    let fixed = with_network("good/fixed", "net.onnx").unwrap();
    let reason = "input `x` has a first axis of the fixed size 1";
    assert_has(
        &fixed.codegen(&["inspect", "net.onnx"]).success().stderr,
        &["no batch axis", reason],
    );
    fixed
        .codegen(&["net.onnx", "--max-batch-size", "8"])
        .failure(&["cannot batch", reason]);

    let whole = run(&mut codegen([
        "inspect",
        "models/deepmet",
        "--max-batch-size",
        "8",
    ]))
    .success();
    assert_has(&whole.stderr, &["has no effect"]);
    let mut ignored = codegen(["bindings", "models/deepmet", "--max-batch-size", "0"]);
    run(&mut ignored).failure(&["cannot change", "which says 100"]);
}

#[test]
fn a_sparse_config_keeps_what_it_says_and_is_left_as_it_is() {
    let Some(sandbox) = with_network("good/named", "m/7/net.onnx") else {
        return;
    };
    let sparse = "# Mine.\r\nbackend: 'onnxruntime' max_batch_size: 0\r\n\
        default_model_filename: 'net.onnx' version_policy { specific { versions: 7 } }\r\n\
        output { name: 'y' data_type: TYPE_FP32 dims: 3 label_filename: 'labels' } # Last.";
    sandbox
        .write("m/config.pbtxt", sparse)
        .write("m/labels", "a\nb\nc\n")
        .write("m/8/net.onnx", "not served");
    let before = sandbox.files("m");
    sandbox
        .codegen(&["m", "--max-batch-size", "16", "--out", "out"])
        .success();

    let completed = sandbox.read("out/models/m/config.pbtxt");
    assert!(
        completed.starts_with(&sparse.edited("size: 0", "size: 16")),
        "{completed}"
    );
    assert_has(&completed, &["name: \"x\"", "dynamic_batching {}"]);
    assert_eq!(
        sandbox.files("out/models/m"),
        ["7/net.onnx", "config.pbtxt", "labels"]
    );
    assert_eq!(
        (sandbox.files("m"), sandbox.read("m/config.pbtxt")),
        (before, sparse.into())
    );
    assert_eq!(
        sandbox.codegen(&["check", "out/models"]).success().stderr,
        ""
    );
    LocalServer::new(sandbox.path("out/models"))
        .load("m")
        .unwrap();
}

#[test]
fn what_a_sparse_config_does_list_has_to_fit() {
    let Some(sandbox) = with_network("good/named", "m/1/model.onnx") else {
        return;
    };
    sandbox.write(
        "m/config.pbtxt",
        "input { name: 'x' data_type: TYPE_FP64 dims: 3 }",
    );
    for command in ["bindings", "check"] {
        sandbox
            .codegen(&[command, "m"])
            .failure(&["m/config.pbtxt:1:15", "FP64 in the config, but FP32"]);
    }
    let shown = sandbox.codegen(&["inspect", "m"]).success();
    assert_has(&shown.stderr, &["is not completed"]);
}

#[test]
fn a_pinned_version_is_typed_from_its_own_network() {
    let Some(sandbox) = with_network("good/fixed", "m/1/model.onnx") else {
        return;
    };
    let later = fs::read(exported().unwrap().join("good/named.onnx")).unwrap();
    sandbox.write("m/2/model.onnx", later);
    for (model, out) in [("m", "folder"), ("m/1/model.onnx", "file")] {
        let version = if out == "file" { "7" } else { "1" };
        sandbox
            .codegen(&[model, "--model-version", version, "--out", out])
            .success();
        assert_has(
            &sandbox.read(&format!("{out}/models/m/config.pbtxt")),
            &["[ 1, 3 ]"],
        );
        assert_eq!(
            sandbox.files(&format!("{out}/models/m")),
            [&format!("{version}/model.onnx"), "config.pbtxt"]
        );
    }
    sandbox
        .codegen(&["bindings", "m", "--model-version", "3"])
        .failure(&["cannot read m/3/model.onnx"]);
}

#[test]
fn each_version_of_a_sparse_config_is_judged_by_itself() {
    let Some(sandbox) = with_network("good/fixed", "m/1/model.onnx") else {
        return;
    };
    let later = fs::read(exported().unwrap().join("good/named.onnx")).unwrap();
    sandbox
        .write("m/2/model.onnx", later)
        .write("m/config.pbtxt", "version_policy { all {} }");
    sandbox.codegen(&["check", "m"]).success();
    let made = sandbox.codegen(&["m", "--out", "out"]).success();
    assert_has(&made.stderr, &["leaves out m/1/model.onnx"]);
    sandbox.codegen(&["check", "out/models"]).success();

    sandbox.write(
        "m/config.pbtxt",
        "version_policy { all {} } max_batch_size: 8",
    );
    let refused = sandbox
        .codegen(&["check", "m"])
        .failure(&["m/1/model.onnx cannot batch"]);
    assert_has(&refused.stdout, &["(its network does not match"]);

    sandbox.write("m/3/notes", "");
    sandbox
        .codegen(&["bindings", "m"])
        .failure(&["cannot read m/3/model.onnx"]);
}

#[test]
fn an_unreadable_network_fails_its_folder_and_its_ensemble_but_not_its_config() {
    let tensors = "input { name: 'x' data_type: TYPE_FP32 dims: 3 }
        output { name: 'y' data_type: TYPE_FP32 dims: 3 }";
    let ensemble =
        "platform: 'ensemble' ensemble_scheduling { step { model_name: 'm' model_version: -1
        input_map { key: 'x' value: 'x' } output_map { key: 'y' value: 'y' } } }";
    let sandbox = Sandbox::new();
    sandbox
        .write("e/config.pbtxt", format!("{ensemble} {tensors}"))
        .write("e/1/empty", "")
        .write("m/1/model.onnx", "version https://git-lfs");
    for listed in ["", tensors] {
        sandbox.write("m/config.pbtxt", format!("backend: 'onnxruntime' {listed}"));
        for model in ["m", "e"] {
            sandbox.codegen(&["check", model]).failure(&["LFS pointer"]);
        }
    }
    sandbox.codegen(&["check", "m/config.pbtxt"]).success();
}

#[test]
fn a_scaffold_says_when_the_fallback_cannot_run_its_network() {
    for (network, obstacle) in [
        ("good/datatypes", "is FP64"),
        ("doubles", "`x` is FP64"),
        ("bin", "weights in `w.bin`"),
    ] {
        let Some(sandbox) = with_network(network, "net.onnx") else {
            return;
        };
        sandbox.write(
            "w.bin",
            fs::read(exported().unwrap().join("w.bin")).unwrap(),
        );
        let made = sandbox.codegen(&["net.onnx", "--out", "out"]).success();
        assert_has(&made.stderr, &[obstacle, "ORT_DYLIB_PATH"]);
        let checked = sandbox.codegen(&["check", "net.onnx"]).success();
        assert_has(&checked.stderr, &[obstacle, "ORT_DYLIB_PATH"]);
        assert_has(&checked.stdout, &["the local engine cannot run it"]);
        assert_has(&made.stdout, &["--server"]);
        let server = LocalServer::new(sandbox.path("out/models"));
        assert!(server.load("net").is_err());
    }
}

#[test]
fn a_model_is_named_after_its_file_or_else_a_folder() {
    let network = fs::read(root().join("models/facile_all_v2/1/model.onnx")).unwrap();
    for (file, model, name) in [
        ("a/Tagger v2.ONNX", "a/Tagger v2.ONNX", "Tagger_v2"),
        (
            "models--a--mini/snapshots/c97f/onnx/model.onnx",
            "models--a--mini/snapshots/c97f/onnx/model.onnx",
            "mini",
        ),
        ("minilm/onnx/model.onnx", "minilm/onnx/model.onnx", "minilm"),
        ("met/3/model.onnx", "met/3/model.onnx", "met"),
        ("met/3/model.onnx", "met", "met"),
        ("met/3/model.onnx/model.onnx", "met", "met"),
        ("flat/model.onnx", "flat", "flat"),
        ("flat/only.onnx", "flat", "only"),
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .write(file, &network)
            .codegen(&["check", model])
            .success();
        let made = sandbox.codegen(&[model, "--out", "out"]).success();
        assert_eq!(made.stdout, "cd out && cargo run\n");
        LocalServer::new(sandbox.path("out/models"))
            .load(name)
            .unwrap();
    }
    let sandbox = Sandbox::new();
    sandbox
        .write("two/a.onnx", &network)
        .write("two/b.onnx", &network);
    sandbox
        .codegen(&["two"])
        .failure(&["name one network, such as two/a.onnx"]);
}

#[test]
fn a_scaffold_of_a_bare_file_runs_on_its_own_copy_and_on_a_server() {
    let Some(sandbox) = with_network("good/external", "download/adder.onnx") else {
        return;
    };
    sandbox
        .codegen(&["download/adder.onnx"])
        .failure(&["external.onnx.data", "not beside it"]);
    let weights = fs::read(exported().unwrap().join("good/external.onnx.data")).unwrap();
    sandbox.write("download/external.onnx.data", weights);
    sandbox.codegen(&["download/adder.onnx"]).success();
    fs::remove_dir_all(sandbox.path("download")).unwrap();

    let program = build(&sandbox.path("adder-producer"));
    let server = LocalServer::new(sandbox.path("adder-producer/models"));
    server.load("adder").unwrap();
    let address = server.start().unwrap().to_string();
    for flags in [&[][..], &["--sample", "--server", &address]] {
        let ran = run(Command::new(&program).args(flags).current_dir("/")).success();
        assert_eq!(ran.stdout, "{\"y\":[11.0,21.0,31.0]}\n");
    }
}

#[test]
fn scalars_run_on_the_fallback() {
    let Some(sandbox) = with_network("good/scalars", "scaler/1/model.onnx") else {
        return;
    };
    sandbox.write("event", r#"{"x": [1, 2, 3], "by": [2]}"#);
    sandbox.codegen(&["scaler"]).success();
    let mut job = Command::new(build(&sandbox.path("scaler-producer")));
    let ran = run(job.arg(sandbox.path("event"))).success();
    assert_eq!(ran.stdout, "{\"y\":[2.0,4.0,6.0],\"total\":[12.0]}\n");
}

#[test]
fn every_target_gets_the_network_with_the_weights_of_its_inner_graphs() {
    let Some(folder) = exported() else {
        return;
    };
    let network = folder.join("good/nested.onnx");
    for (flags, models) in [
        (&["--target", "python"][..], "out/models"),
        (
            &["--target", "cmssw", "--package", "A/B"],
            "out/data/models",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .codegen(&[&[network.to_str().unwrap(), "--out", "out"], flags].concat())
            .success();
        let expected = [
            "nested/1/model.onnx",
            "nested/1/nested.data",
            "nested/config.pbtxt",
        ];
        assert_eq!(sandbox.files(models), expected);
        sandbox.codegen(&["check", models]).success();
    }
}

#[test]
fn tensors_that_triton_cannot_serve_are_named() {
    for (network, cause) in [
        ("zero", "input `x` of net.onnx has the shape [0, 3]"),
        ("no_rank", "input `x` of net.onnx has no declared shape"),
        (
            "no_output_rank",
            "output `y` of net.onnx has no declared shape",
        ),
        ("complex", "input `x` of net.onnx is COMPLEX64"),
        ("sequence", "output `list` of net.onnx is a sequence"),
        ("map", "input `x` of net.onnx is a map"),
        ("escaping", "`../secret`, which is outside its folder"),
    ] {
        let Some(sandbox) = with_network(network, "net.onnx") else {
            return;
        };
        sandbox.codegen(&["net.onnx"]).failure(&[cause]);
        assert_eq!(sandbox.files("."), ["net.onnx"]);
    }
}

#[test]
fn a_file_that_is_no_network_is_called_what_it_is() {
    let network = fs::read(root().join("models/deepmet/1/model.onnx")).unwrap();
    // Graphs that nest through a node and its attribute, each of which runs to the end of the file.
    let mut nested = Vec::new();
    for key in [0x32, 0x2a, 0x0a].repeat(2000).into_iter().chain([0x3a]) {
        let mut outer = vec![key];
        prost::encode_length_delimiter(nested.len(), &mut outer).unwrap();
        outer.append(&mut nested);
        nested = outer;
    }
    let nested = [b"\x08\x08", &nested[..]].concat();
    for (bytes, cause) in [
        (&b""[..], "is empty"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a",
            "a Git LFS pointer",
        ),
        (b"\n\n<!DOCTYPE html>\n<html>", "a web page"),
        (b"PK\x03\x04\x00\x00", "a zip archive"),
        (b"name: \"a config\"", "is not an ONNX network"),
        (&[0; 100], "is not an ONNX network"),
        (&network[..network.len() / 2], "is cut short"),
        (
            b"\x08\x08\x3a\xff\xff\xff\xff\xff\xff\xff\xff\x7f",
            "is cut short",
        ),
        (b"\x08\x08", "may be cut short"),
        (&nested, "is damaged near byte"),
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .write("net.onnx", bytes)
            .codegen(&["inspect", "net.onnx"])
            .failure(&["net.onnx", cause]);
    }
}

#[test]
fn a_damaged_network_never_causes_a_panic() {
    let network = fs::read(root().join("models/facile_all_v2/1/model.onnx")).unwrap();
    let sandbox = Sandbox::new();
    for at in 0..network.len() {
        let mut flipped = network.clone();
        flipped[at] ^= 0x85;
        sandbox
            .write(format!("repo/cut{at}/1/model.onnx"), &network[..at])
            .write(format!("repo/flipped{at}/1/model.onnx"), flipped);
    }
    let ran = sandbox
        .codegen(&["check", "repo"])
        .failure(&["failed the check"]);
    assert_eq!(ran.stdout.lines().count(), 2 * network.len());
    assert!(!ran.stderr.contains("panicked"));
    // Only the metadata at the very end can be lost unnoticed.
    assert!(ran.stdout.matches("ok      repo/cut").count() <= 1);
}

#[test]
#[cfg(target_os = "linux")]
fn the_weights_of_a_huge_file_are_not_read() {
    const WEIGHTS: usize = 1 << 38;
    // A second `graph` adds to the first. This one has an initializer whose data is a hole.
    let mut heads = Vec::new();
    for key in [0x4a, 0x2a, 0x3a] {
        let mut head = vec![key];
        prost::encode_length_delimiter(heads.len() + WEIGHTS, &mut head).unwrap();
        heads.splice(..0, head);
    }
    let sandbox = Sandbox::new();
    let mut file = File::create(sandbox.path("huge.onnx")).unwrap();
    file.write_all(&heads).unwrap();
    file.seek(SeekFrom::Current(WEIGHTS.try_into().unwrap()))
        .unwrap();
    file.write_all(&fs::read(root().join("models/facile_all_v2/1/model.onnx")).unwrap())
        .unwrap();

    let mut limited = shell("ulimit -d 100000 -t 5; sonic-codegen inspect huge.onnx");
    let ran = run(limited.current_dir(sandbox.path(""))).success();
    assert_has(&ran.stdout, &["output/BiasAdd", "[-1, 47]"]);
    assert_has(&ran.stderr, &["larger than 2 GiB"]);
}
