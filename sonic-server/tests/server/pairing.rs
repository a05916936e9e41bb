//! A config's tensors are paired with an hls4ml project's only by evidence.

use std::fs;

use sonic_server::{Emulation, LocalServer};
use sonic_tests::{python, run_python};
use tempfile::TempDir;

use crate::support::{assert_mentions, connect, request};

#[tokio::test]
async fn heads_of_one_shape_need_names_and_a_transposed_or_old_project_is_refused() {
    let Some(python) = python() else { return };
    let folder = TempDir::new().unwrap();
    let folder = folder.path();
    run_python(&python, "sonic-server/tests/python/hls_heads.py", &[folder]);
    fs::create_dir_all(folder.join("models/m")).unwrap();

    let serve = |project: &str, [first, second]: [&str; 2], more: &str| {
        let config = format!(
            "max_batch_size: 4 input {{ name: 'x' data_type: TYPE_FP32 dims: [2, 2] }}
            output {{ name: '{first}' data_type: TYPE_FP32 dims: 1 }}
            output {{ name: '{second}' data_type: TYPE_FP32 dims: 1 }} {more}"
        );
        fs::write(folder.join("models/m/config.pbtxt"), config).unwrap();
        let emulation = Emulation::server_converts().hls4ml("m", folder.join(project));
        let server = LocalServer::new(folder.join("models")).emulate(emulation);
        server.load("m").map_err(|error| error.to_string())?;
        Ok::<_, String>(server)
    };
    let stating = |tensor: &str, argument: &str| {
        format!(
            "parameters {{ key: 'sonic.hls4ml.{tensor}' value {{ string_value: '{argument}' }} }}"
        )
    };
    let heads = ["score", "mass"];

    let unnamed = serve("project", heads, "").unwrap_err();
    assert_mentions(&unnamed, &["nothing shows", "sonic.hls4ml.score"]);
    let (before, _) = unnamed
        .split_once(" (from the layer `Dense_first`)")
        .unwrap();
    let doubling = before.rsplit(' ').next().unwrap();

    // The config lists the heads in the reverse of the project's order.
    for (names, more) in [
        (heads, stating("mass", doubling)),
        (["Dense_second", "mass"], String::new()),
    ] {
        let server = serve("project", names, &more).unwrap();
        let mut client = connect(server.start().unwrap()).await;
        let reply = client.model_infer(request("m", &[("x", &[1, 2, 2])], 1.0));
        let outputs = reply.await.unwrap().into_inner().raw_output_contents;
        assert_eq!(
            outputs.concat(),
            [-4_f32, 8.0].map(f32::to_le_bytes).concat()
        );
    }
    for (more, reason) in [
        (stating("mass", "nowhere"), "names none of"),
        (stating("mas", doubling), "names no input or output"),
        (
            stating("mass", doubling) + &stating("score", doubling),
            "two tensors are given",
        ),
    ] {
        assert_mentions(&serve("project", heads, &more).unwrap_err(), &[reason]);
    }

    assert_mentions(
        &serve("transposed", heads, "").unwrap_err(),
        &["input `x`", "channels_last_conversion='full'"],
    );

    let old = "ProjectName: myproject\nStamp: ab12\n";
    fs::write(folder.join("project/hls4ml_config.yml"), old).unwrap();
    assert_mentions(
        &serve("project", heads, "").unwrap_err(),
        &["hls4ml 1.2 or later"],
    );
}
