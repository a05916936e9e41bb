//! Which models and versions load, and what is said about those that do not.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};

use sonic_proto::STAND_IN_PARAMETER;
use sonic_proto::inference::{
    ModelConfigRequest, ModelMetadataRequest, RepositoryIndexRequest, ServerLiveRequest,
};
use sonic_server::LocalServer;
use sonic_tests::{copy_folder, shared};
use tempfile::TempDir;
use tonic::Code;

use crate::support::{
    Client, FACILE, Program, assert_mentions, connect, edited_models, models, request,
};

async fn index(client: &mut Client) -> Vec<String> {
    let reply = client
        .repository_index(RepositoryIndexRequest::default())
        .await;
    let models = reply.unwrap().into_inner().models.into_iter();
    models
        .map(|model| format!("{} {} {}", model.name, model.version, model.state))
        .collect()
}

fn load_error(repository: &TempDir) -> String {
    let server = LocalServer::new(repository.path());
    server.load(FACILE).unwrap_err().to_string()
}

#[tokio::test]
async fn a_server_loads_only_what_it_is_asked_for_and_stops_when_dropped() {
    let server = LocalServer::new(models());
    server.load(FACILE).unwrap();
    let address = server.start().unwrap();
    let mut client = connect(address).await;
    assert_eq!(index(&mut client).await, ["facile_all_v2 1 READY"]);

    server.load("deepmet").unwrap();
    assert_eq!(server.start().unwrap(), address);
    assert_eq!(
        index(&mut client).await,
        ["deepmet 1 READY", "facile_all_v2 1 READY"]
    );

    drop(server);
    client.server_live(ServerLiveRequest {}).await.unwrap_err();
}

#[tokio::test]
async fn the_version_policy_selects_and_the_highest_is_the_default() {
    for (policy, loaded) in [
        ("", &["10"][..]),
        (
            "version_policy { latest { num_versions: 2 } }",
            &["2", "10"],
        ),
        ("version_policy { all {} }", &["1", "2", "10"]),
        ("version_policy {}", &["1", "2", "10"]),
        (
            "version_policy { specific { versions: [2, 1] } }",
            &["1", "2"],
        ),
    ] {
        let repository = edited_models("max_batch_size", &format!("{policy} max_batch_size"));
        let model = repository.path().join(FACILE);
        for version in ["2", "10", "011", "12_old", "old"] {
            copy_folder(&model.join("1"), &model.join(version));
        }
        let server = LocalServer::new(repository.path());
        server.load(FACILE).unwrap();
        let mut client = connect(server.start().unwrap()).await;

        let question = ModelMetadataRequest {
            name: FACILE.into(),
            version: String::new(),
        };
        assert_eq!(
            client
                .model_metadata(question)
                .await
                .unwrap()
                .into_inner()
                .versions,
            loaded
        );
        let reply = client
            .model_infer(request(FACILE, &[("input", &[1, 47])], 0.0))
            .await;
        assert_eq!(
            &reply.unwrap().into_inner().model_version,
            loaded.last().unwrap()
        );
    }
}

#[tokio::test]
async fn real_weights_clear_the_stand_in_mark_of_their_version() {
    let Some(real) = shared("cms/models/deepmet/2") else {
        return;
    };
    let repository = TempDir::new().unwrap();
    copy_folder(&models(), repository.path());
    copy_folder(&real, &repository.path().join("deepmet/2"));
    let server = LocalServer::new(repository.path());
    server.load("deepmet").unwrap();
    let mut client = connect(server.start().unwrap()).await;

    for (version, mark) in [("1", Some("true")), ("2", None)] {
        let question = ModelConfigRequest {
            name: "deepmet".into(),
            version: version.into(),
        };
        let config = client
            .model_config(question)
            .await
            .unwrap()
            .into_inner()
            .config
            .unwrap();
        let parameter = config.parameters.get(STAND_IN_PARAMETER);
        assert_eq!(parameter.map(|p| p.string_value.as_str()), mark);
    }
}

#[tokio::test]
async fn one_broken_model_does_not_stop_the_others() {
    let repository = TempDir::new().unwrap();
    copy_folder(&models(), repository.path());
    fs::write(
        repository.path().join("deepmet/1/model.onnx"),
        "not a network",
    )
    .unwrap();
    let program = Program::start(repository.path(), &[]).unwrap();
    let mut client = connect(program.address).await;

    assert_eq!(
        index(&mut client).await,
        [
            "deepmet  UNAVAILABLE",
            "facile_all_v2 1 READY",
            "particlenet_AK4 1 READY"
        ]
    );
    let refusal = client
        .model_infer(request("deepmet", &[], 0.0))
        .await
        .unwrap_err();
    assert_eq!(refusal.code(), Code::NotFound);
    let reason = "deepmet/1/model.onnx is not an ONNX network";
    assert_mentions(refusal.message(), &["has no available versions", reason]);
    assert_mentions(&program.stop(), &[reason]);

    let only_that = Program::start(repository.path(), &["--model", "deepmet"]);
    assert_mentions(&only_that.unwrap_err(), &[reason]);
}

#[test]
fn an_empty_or_missing_network_is_named() {
    let repository = TempDir::new().unwrap();
    copy_folder(&models(), repository.path());
    let network = repository.path().join(FACILE).join("1/model.onnx");
    fs::write(&network, "").unwrap();
    assert_mentions(&load_error(&repository), &["1/model.onnx is empty"]);
    fs::remove_file(network).unwrap();
    assert_mentions(
        &load_error(&repository),
        &["1/model.onnx: this file is missing"],
    );
}

#[test]
fn a_model_loads_only_if_its_listed_checksums_hold() {
    // The digest of "abc" in RFC 1321.
    let agent = "model_repository_agents { agents { name: 'checksum' parameters {
        key: 'MD5:1/notes' value: '900150983cd24fb0d6963f7d28e17f72' } } } max_batch_size";
    let repository = edited_models("max_batch_size", agent);
    let listed = repository.path().join(FACILE).join("1/notes");
    assert_mentions(&load_error(&repository), &["cannot read `1/notes`"]);
    fs::write(&listed, "abd").unwrap();
    assert_mentions(
        &load_error(&repository),
        &["config.pbtxt:", "not the one that is listed"],
    );
    fs::write(&listed, "abc").unwrap();
    LocalServer::new(repository.path()).load(FACILE).unwrap();
}

#[test]
fn an_unknown_field_is_refused_unless_the_config_allows_it() {
    let misspelt = "version_polcy { all {} } max_batch_size";
    let key = "sonic.allow_unknown_fields";
    assert_mentions(
        &load_error(&edited_models("max_batch_size", misspelt)),
        &["`version_polcy`", key],
    );
    let allowed =
        format!("parameters {{ key: '{key}' value {{ string_value: 'true' }} }} {misspelt}");
    let repository = edited_models("max_batch_size", &allowed);
    LocalServer::new(repository.path()).load(FACILE).unwrap();
}

#[test]
fn an_onnx_models_own_file_name_is_never_passed_over() {
    let named = "default_model_filename: 'tuned.bin' max_batch_size";
    let repository = edited_models("max_batch_size", named);
    assert_mentions(
        &load_error(&repository),
        &["tuned.bin: this file is missing"],
    );
    let version = repository.path().join(FACILE).join("1");
    fs::rename(version.join("model.onnx"), version.join("tuned.bin")).unwrap();
    LocalServer::new(repository.path()).load(FACILE).unwrap();
}

#[test]
fn a_tensorflow_graph_gets_the_command_that_converts_it() {
    let repository = edited_models(r#"name: "input""#, r#"name: "it's $x""#);
    let version = repository.path().join(FACILE).join("1");
    fs::rename(version.join("model.onnx"), version.join("model.graphdef")).unwrap();
    let folder = version.display();
    let command = format!(
        "python -m tf2onnx.convert --opset 15 --graphdef {folder}/model.graphdef \
         --inputs 'it'\\''s $x:0' --rename-inputs 'it'\\''s $x' \
         --outputs output/BiasAdd:0 --rename-outputs output/BiasAdd --output {folder}/model.onnx"
    );
    assert_mentions(&load_error(&repository), &[&command]);
}

#[test]
fn a_config_that_cannot_be_served_names_the_file_and_the_cause() {
    for (from, to, cause) in [
        ("160000", "many", "config.pbtxt:5:17"),
        ("[47]", "[0]", "a dimension of 0"),
        (
            r#"name: "input""#,
            r#"name: "x""#,
            "has none of that name, only input",
        ),
        (
            "TYPE_FP32, dims: [47]",
            "TYPE_INT64, dims: [47]",
            "input `input`: it is INT64 here",
        ),
        (
            "TYPE_FP32, dims: [47]",
            "TYPE_STRING, dims: [47]",
            "it is BYTES here, but FP32 in",
        ),
        (
            "dynamic_batching",
            "sequence_batching {} #",
            "needs a real Triton",
        ),
    ] {
        assert_mentions(
            &load_error(&edited_models(from, to)),
            &["config.pbtxt", cause],
        );
    }
}

#[test]
fn a_sparse_or_absent_config_names_the_command_that_completes_it() {
    let repository = edited_models("160000", "4");
    let config = repository.path().join(FACILE).join("config.pbtxt");
    let command = "`sonic-codegen inspect --pbtxt MODEL`";
    fs::write(&config, "max_batch_size: 4").unwrap();
    assert_mentions(&load_error(&repository), &["must list", command]);
    fs::remove_file(&config).unwrap();
    assert_mentions(&load_error(&repository), &["is missing", command]);
}

#[tokio::test]
async fn a_network_that_breaks_its_configs_shape_is_an_error_and_not_a_reply() {
    let repository = edited_models("dims: [1]", "dims: [2]");
    let server = LocalServer::new(repository.path());
    server.load(FACILE).unwrap();
    let mut client = connect(server.start().unwrap()).await;
    let reply = client
        .model_infer(request(FACILE, &[("input", &[3, 47])], 0.0))
        .await;
    assert_mentions(
        reply.unwrap_err().message(),
        &["output/BiasAdd", "[3, 1]", "[-1, 2]"],
    );
}

#[test]
fn a_wrong_folder_or_model_name_says_what_is_there() {
    let error = |folder, model| {
        LocalServer::new(folder)
            .load(model)
            .unwrap_err()
            .to_string()
    };
    assert_mentions(
        &error(models(), "../models/deepmet"),
        &["no model", "only deepmet, facile_all_v2"],
    );
    assert_mentions(
        &error(models().join("deepmet"), "deepmet"),
        &["one model's folder"],
    );
    assert_mentions(
        &error(models().join("absent"), "deepmet"),
        &["models/absent"],
    );
}

#[test]
fn a_port_that_is_taken_is_an_error() {
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let error = Program::start(&models(), &["--port", &port]).unwrap_err();
    assert_mentions(&error, &[&format!("cannot listen on port {port}")]);
}
