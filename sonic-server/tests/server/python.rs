//! Python's `tritonclient` gets the answers that numpy, ONNX Runtime and TensorFlow give.

use std::fs;
use std::path::Path;

use sonic_proto::inference::ModelConfigRequest;
use sonic_tests::{copy_folder, onnx_runtime, python, run_python, shared};
use tempfile::TempDir;

use crate::support::{FACILE, Program, assert_mentions, connect, models, request};

#[test]
fn real_deepmet_matches_tensorflow_in_every_version() {
    let (Some(python), Some(cms)) = (python(), shared("cms")) else {
        return;
    };
    let program = Program::start(&cms.join("models"), &["--model", "deepmet"]).unwrap();
    let script = "sonic-server/tests/python/real_deepmet.py";
    run_python(
        &python,
        script,
        &[program.address.to_string().into(), cms.join("events")],
    );
}

#[test]
fn the_stand_ins_compute_the_documented_formulas() {
    let Some(python) = python() else { return };
    let program = Program::start(&models(), &[]).unwrap();
    run_python(
        &python,
        "sonic-server/tests/python/formulas.py",
        &[program.address.to_string()],
    );
}

#[test]
fn the_stand_ins_are_what_their_script_writes() {
    let Some(python) = python() else { return };
    let fresh = TempDir::new().unwrap();
    run_python(&python, "models/stand_ins.py", &[fresh.path()]);
    for model in ["deepmet", "facile_all_v2", "particlenet_AK4"] {
        let read =
            |repository: &Path| fs::read(repository.join(model).join("1/model.onnx")).unwrap();
        assert!(
            read(&models()) == read(fresh.path()),
            "{model} is stale: run models/stand_ins.py"
        );
    }
}

#[tokio::test]
async fn a_network_of_several_files_loads_from_tritons_folder_form() {
    let Some(python) = python() else { return };
    let repository = TempDir::new().unwrap();
    copy_folder(&models(), repository.path());
    let network = repository.path().join(FACILE).join("1/model.onnx");
    run_python(
        &python,
        "sonic-server/tests/python/to_folder.py",
        &[&network],
    );
    assert!(network.join("weights.data").is_file());

    for library in onnx_runtime().into_iter().chain(["".into()]) {
        let program = Program::start_on(&library, repository.path(), &["--model", FACILE]).unwrap();
        let rows = request(FACILE, &[("input", &[1, 47])], 3.0);
        let reply = connect(program.address).await.model_infer(rows).await;
        let mean: f32 =
            bytemuck::pod_read_unaligned(&reply.unwrap().into_inner().raw_output_contents[0]);
        assert!((mean - 3.0).abs() < 1e-5);
    }
}

#[test]
fn ordinary_networks_match_onnx_runtime_on_both_engines() {
    write_serve_and_check("sonic-server/tests/python/ordinary.py", true);
}

#[test]
fn what_needs_more_than_32_bits_is_refused_and_the_rest_matches_onnx_runtime() {
    write_serve_and_check("sonic-server/tests/python/exact.py", false);
}

#[test]
fn a_variant_of_an_operator_is_computed_as_written_or_refused_by_name() {
    write_serve_and_check("sonic-server/tests/python/variants.py", true);
}

fn write_serve_and_check(script: &str, also_on_onnx_runtime: bool) {
    let (Some(python), Some(library)) = (python(), onnx_runtime()) else {
        return;
    };
    let repository = TempDir::new().unwrap();
    run_python(&python, script, &[repository.path()]);
    let second = also_on_onnx_runtime.then_some(&*library);
    for library in [Path::new("")].into_iter().chain(second) {
        let program = Program::start_on(library, repository.path(), &[]).unwrap();
        let address = program.address.to_string();
        run_python(&python, script, &[repository.path(), address.as_ref()]);
        assert!(
            !program.stop().contains("onnxruntime:"),
            "the library has logged"
        );
    }
}

#[test]
fn a_library_that_does_not_load_is_an_error_and_rten_does_not_step_in() {
    for library in [
        "absent.so".into(),
        models().join("README.md"),
        "libm.so.6".into(),
    ] {
        let error = Program::start_on(&library, &models(), &["--model", FACILE]).unwrap_err();
        assert_mentions(
            &error,
            &["ORT_DYLIB_PATH names", &library.to_string_lossy()],
        );
    }
}

#[tokio::test]
async fn on_onnx_runtime_a_stand_in_is_marked_and_converters_apply() {
    let Some(library) = onnx_runtime() else {
        return;
    };
    let flags = [
        "--model",
        FACILE,
        "--fpga=server",
        "--converter",
        "ap_fixed<8,6>",
    ];
    let program = Program::start_on(&library, &models(), &flags).unwrap();
    let mut client = connect(program.address).await;
    let question = ModelConfigRequest {
        name: FACILE.to_owned(),
        version: String::new(),
    };
    let config = client
        .model_config(question)
        .await
        .unwrap()
        .into_inner()
        .config;
    assert_eq!(
        config.unwrap().parameters["sonic.stand_in"].string_value,
        "true"
    );

    // The stand-in gives its inputs' mean. Two bits of fraction make 0 of 0.2.
    let reply = client
        .model_infer(request(FACILE, &[("input", &[1, 47])], 0.2))
        .await;
    assert_eq!(
        reply.unwrap().into_inner().raw_output_contents,
        [&[0; 4][..]]
    );
}
