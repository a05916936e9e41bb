//! `check`.

use sonic_server::{Emulation, LocalServer};
use sonic_tests::{Edit, root, shared};

use crate::support::{SMALL, Sandbox, assert_has, codegen, run};

/// The digest of "abc", from RFC 1321.
const ABC: &str = "900150983cd24fb0d6963f7d28e17f72";

fn with_checksum(key: &str) -> String {
    format!(
        "{SMALL}model_repository_agents {{ agents {{ name: 'checksum'\n\
         parameters {{ key: '{key}' value: '{ABC}' }} }} }}"
    )
}

fn serve(server: LocalServer, model: &str) -> (LocalServer, String) {
    server.load(model).unwrap();
    let address = server.start().unwrap().to_string();
    (server, address)
}

#[test]
fn a_repository_gets_a_line_for_each_model() {
    let ran = run(&mut codegen(["check", "models"])).success();
    let expected =
        "ok      models/deepmet\nok      models/facile_all_v2\nok      models/particlenet_AK4\n";
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), (expected, ""));
}

#[test]
fn bad_models_do_not_hide_the_others_and_each_mistake_is_shown_once() {
    let sandbox = Sandbox::new();
    sandbox
        .write(
            "repo/a_zero/config.pbtxt",
            SMALL.replacen("dims: 3", "dims: 0", 1),
        )
        .write("repo/b_good/config.pbtxt", SMALL)
        .write(
            "repo/c_misnamed/config.pbtxt",
            format!("name: 'other' {SMALL}"),
        )
        .write(
            "repo/d_untypable/config.pbtxt",
            format!("{SMALL}output {{ name: 'Y' data_type: TYPE_FP32 dims: 1 }}"),
        )
        .write("repo/e_no_config/1/model.onnx", "")
        .write("repo/.git/config.pbtxt", "not a config");
    for model in ["a_zero", "b_good", "c_misnamed", "d_untypable"] {
        sandbox.write(format!("repo/{model}/1/model.py"), "");
    }
    let ran = sandbox
        .codegen(&["check", "repo"])
        .failure(&["4 of 5 models"]);
    assert_eq!(ran.stderr.matches("has a dimension of 0").count(), 1);
    insta::assert_snapshot!(ran.stdout + &ran.stderr);
    sandbox.codegen(&["bindings", "repo/c_misnamed"]).success();
}

/// An ensemble whose one step runs `model`.
fn ensemble_of(model: &str) -> String {
    format!(
        "platform: 'ensemble' {SMALL} ensemble_scheduling {{ step {{ model_name: '{model}' model_version: -1\n\
         input_map {{ key: 'x' value: 'x' }} output_map {{ key: 'y' value: 'y' }} }} }}"
    )
}

#[test]
fn a_folder_needs_its_files_and_a_config_file_does_not() {
    let sandbox = Sandbox::new();
    sandbox.write("m/config.pbtxt", format!("backend: 'pytorch' {SMALL}"));
    let ran = sandbox.codegen(&["check", "m"]);
    let ran = ran.failure(&["m has no version folder", "name the file: m/config.pbtxt"]);
    assert_eq!(ran.stdout, "FAILED  m (Triton would refuse it)\n");
    let check_file = || sandbox.codegen(&["check", "m/config.pbtxt"]);
    assert_eq!(
        check_file().success().stdout,
        "ok      m/config.pbtxt (config only)\n"
    );

    sandbox.write("m/config.pbtxt", format!("platform: 'python' {SMALL}"));
    check_file().failure(&["m/config.pbtxt:1:11", "write `backend: \"python\"`"]);
}

#[test]
fn an_ensembles_config_is_compared_with_the_configs_that_are_beside_it() {
    let sandbox = Sandbox::new();
    sandbox.write("e/config.pbtxt", ensemble_of("m"));
    let check = || sandbox.codegen(&["check", "e/config.pbtxt"]);
    assert_has(&check().success().stdout, &["1 step not compared"]);
    sandbox.write("m/config.pbtxt", "max_batch_size: ${size}");
    assert_has(&check().success().stdout, &["1 step not compared"]);
    sandbox.write("m/config.pbtxt", SMALL);
    assert_has(&check().success().stdout, &["(config only)"]);
    sandbox.write("m/config.pbtxt", SMALL.replacen("FP32", "FP64", 1));
    check().failure(&["`x` is `TYPE_FP64` for `m`"]);
}

#[test]
fn a_step_may_be_in_another_repository_that_is_checked_too() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a/e/config.pbtxt", ensemble_of("m"))
        .write("a/e/1/.gitkeep", "")
        .write("b/m/config.pbtxt", SMALL)
        .write("b/m/1/model.py", "");
    sandbox
        .codegen(&["check", "a"])
        .failure(&["the repository has no model `m`"]);
    sandbox.codegen(&["check", "a", "b"]).success();
}

#[test]
fn every_rule_that_a_model_breaks_is_shown_at_once() {
    let config = format!(
        "platform: 'tensorrt_plan'{SMALL}\
         instance_group {{ kind: KIND_CPU }}\n\
         sequence_batching {{ control_input {{ name: 'start' control {{}} }} }}\n\
         model_warmup {{ batch_size: 1 }}\n"
    );
    let sandbox = Sandbox::new();
    sandbox
        .write("repo/m/config.pbtxt", config)
        .write("repo/m/1/model.trt", "")
        .write("repo/outer/config.pbtxt", ensemble_of("m"));
    let ran = sandbox.codegen(&["check", "repo"]).failure(&[]);
    insta::assert_snapshot!(ran.stdout + &ran.stderr);
}

#[test]
fn a_folder_without_models_is_an_error() {
    Sandbox::new()
        .codegen(&["check", "."])
        .failure(&["there is no model in ."]);
}

#[test]
fn checksums_are_verified() {
    let sandbox = Sandbox::new();
    sandbox.write("m/config.pbtxt", with_checksum("MD5:1/model.py"));
    let check = || sandbox.codegen(&["check", "m/config.pbtxt"]);
    assert_has(&check().success().stdout, &["1 checksum not verified"]);

    sandbox.write("m/1/other", "abc");
    check().failure(&["cannot read `1/model.py`"]);
    sandbox.write("m/1/model.py", "abc");
    assert_has(&check().success().stdout, &["1 checksum verified"]);
    sandbox.write("m/1/model.py", "a");
    let ran = check().failure(&["m/config.pbtxt:6:", "0cc175b9c0f1b6a831c399e269772661"]);
    assert_has(&ran.stdout, &["(a checksum fails"]);
}

#[test]
fn a_checksum_cannot_name_a_file_outside_the_model() {
    let sandbox = Sandbox::new();
    sandbox
        .write("m/config.pbtxt", with_checksum("MD5:../beside"))
        .write("beside", "abc");
    sandbox
        .codegen(&["check", "m"])
        .failure(&["outside the model's folder"]);
}

#[test]
fn the_real_cms_models_match_their_checksums() {
    if let Some(models) = shared("cms/models") {
        // FACILE's config is for TensorFlow, but only a conversion to ONNX is there.
        let ran = run(codegen(["check", "."]).current_dir(models));
        let ran = ran.failure(&[
            "facile_all_v2/1/model.graphdef does not exist",
            "1 of 3 models",
        ]);
        assert_has(
            &ran.stdout,
            &[
                "ok      ./deepmet (3 checksums verified)",
                "ok      ./particlenet_AK4 (1 checksum verified)",
            ],
        );
    }
}

#[test]
fn a_server_is_compared_tensor_by_tensor() {
    let (_server, address) = serve(LocalServer::new(root().join("models")), "deepmet");
    let ran = run(&mut codegen([
        "check",
        "models/deepmet",
        "--server",
        &address,
    ]))
    .success();
    assert_has(&ran.stdout, &[&format!("matches version 1 on {address}")]);

    let sandbox = Sandbox::new();
    let config = std::fs::read_to_string(root().join("models/deepmet/config.pbtxt")).unwrap();
    let config = config
        .edited("[4500, 8]", "[4500, 7]")
        .edited("FP32, dims: [2]", "FP64, dims: [2]");
    sandbox.write("deepmet/config.pbtxt", config);
    let ran = sandbox.codegen(&["check", "deepmet", "--server", &address]);
    // With a server to ask, a folder that has no version is a client's copy of the config.
    assert_has(&ran.stdout, &["(a server does not match; config only)"]);
    ran.failure(&[
        "input `input`",
        "4500, 7]",
        "4500, 8]",
        "output `output/BiasAdd`",
        "FP64",
    ]);
}

#[test]
fn every_server_has_to_match() {
    let models = || LocalServer::new(root().join("models"));
    let (_fpga, fpga) = serve(
        models().emulate(Emulation::client_converts()),
        "facile_all_v2",
    );
    let (_other, other) = serve(models(), "deepmet");
    let sandbox = Sandbox::new();
    let settings = format!("[[servers]]\naddress = '{fpga}'\n[[servers]]\naddress = '{other}'");
    sandbox.write("sonic.toml", settings);

    let check = || codegen(["check", "models/facile_all_v2"]);
    let by_flags = run(check().args(["--server", &fpga, "--server", &other]));
    let by_file = run(check().arg("--config").arg(sandbox.path("sonic.toml")));
    for ran in [by_flags, by_file] {
        let ran = ran.failure(&[&other, "the server has [deepmet 1]"]);
        assert_has(
            &ran.stdout,
            &["FAILED", &format!("matches version 1 on {fpga}")],
        );
    }
}

#[test]
fn a_server_keeps_the_secrets_that_the_settings_give_it() {
    let (_server, address) = serve(LocalServer::new(root().join("models")), "deepmet");
    let sandbox = Sandbox::new();
    let settings =
        format!("[[servers]]\naddress = 'http://{address}'\nbearer_token = {{ file = 'token' }}");
    sandbox.write("sonic.toml", settings);
    let fetch = [
        "inspect",
        "--from-server",
        &address,
        "deepmet",
        "--config",
        "sonic.toml",
    ];
    sandbox.codegen(&fetch).failure(&["token"]);
    sandbox.write("token", "secret");
    assert_has(&sandbox.codegen(&fetch).success().stdout, &["input_cat2"]);
}
