//! Python's `tritonclient` gets the answers that numpy, ONNX Runtime and TensorFlow give.

use std::fs;
use std::path::Path;

use sonic_tests::{copy_folder, python, run_python, shared};
use tempfile::TempDir;

use crate::support::{FACILE, Program, connect, models, request};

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

    let program = Program::start(repository.path(), &["--model", FACILE]).unwrap();
    let rows = request(FACILE, &[("input", &[1, 47])], 3.0);
    let reply = connect(program.address).await.model_infer(rows).await;
    let mean: f32 =
        bytemuck::pod_read_unaligned(&reply.unwrap().into_inner().raw_output_contents[0]);
    assert!((mean - 3.0).abs() < 1e-5);
}

#[test]
fn ordinary_networks_match_onnx_runtime() {
    write_serve_and_check("sonic-server/tests/python/ordinary.py");
}

#[test]
fn what_needs_more_than_32_bits_is_refused_and_the_rest_matches_onnx_runtime() {
    write_serve_and_check("sonic-server/tests/python/exact.py");
}

fn write_serve_and_check(script: &str) {
    let Some(python) = python() else { return };
    let repository = TempDir::new().unwrap();
    run_python(&python, script, &[repository.path()]);
    let program = Program::start(repository.path(), &[]).unwrap();
    run_python(
        &python,
        script,
        &[repository.path(), program.address.to_string().as_ref()],
    );
}
