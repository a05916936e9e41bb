//! Bad requests get the code and the phrase that real Triton gives them.

use std::net::SocketAddr;

use sonic_proto::inference::model_infer_request::InferRequestedOutputTensor;
use sonic_proto::inference::{
    InferTensorContents, ModelInferRequest, ModelMetadataRequest, ModelReadyRequest,
    ModelStatisticsRequest,
};
use sonic_server::LocalServer;
use sonic_tests::Triton;
use tonic::Code::{self, InvalidArgument, NotFound};

use crate::support::{assert_mentions, connect, models, request};

const MODEL: &str = "particlenet_AK4";

fn jets(count: i64) -> ModelInferRequest {
    let inputs: [(_, &[_]); 6] = [
        ("pf_points", &[count, 2, 3]),
        ("pf_features", &[count, 20, 3]),
        ("pf_mask", &[count, 1, 3]),
        ("sv_points", &[count, 2, 1]),
        ("sv_features", &[count, 11, 1]),
        ("sv_mask", &[count, 1, 1]),
    ];
    request(MODEL, &inputs, 1.0)
}

type Mistake = fn(&mut ModelInferRequest);

#[rustfmt::skip]
const MISTAKES: &[(Mistake, Code, &str)] = &[
    (|r| r.model_name = "absent".into(), NotFound, "unknown model: 'absent' is not found"),
    (|r| r.model_version = "7".into(), NotFound, "'particlenet_AK4' version 7 is not found"),
    (|r| r.model_version = "one".into(), InvalidArgument, "version should be an integral value"),
    (|r| r.model_version = "-1".into(), InvalidArgument, "version should be an integral value"),
    (|r| r.inputs[0].datatype = "INT32".into(), InvalidArgument,
        "input 'pf_points' data-type is 'INT32', but model 'particlenet_AK4' expects 'FP32'"),
    (|r| r.inputs[0].shape = vec![2, 3, 2], InvalidArgument,
        "input 'pf_points' for model 'particlenet_AK4'. Expected [-1,2,-1], got [2,3,2]"),
    (|r| r.inputs[0].shape = vec![2, 6], InvalidArgument, "unexpected shape for input 'pf_points'"),
    (|r| r.inputs[0].shape[2] = -1, InvalidArgument, "'pf_points'"),
    (|r| r.inputs[0].shape.clear(), InvalidArgument, "input 'pf_points' has no shape"),
    (|r| r.inputs[0].shape[0] = 1, InvalidArgument, "batch size does not match other inputs"),
    (|r| *r = jets(501), InvalidArgument, "batch-size must be <= 500 for 'particlenet_AK4'"),
    (|r| *r = jets(0), InvalidArgument, "'particlenet_AK4'"),
    (|r| r.raw_input_contents[0].truncate(8), InvalidArgument,
        "size mismatch for input 'pf_points' for model 'particlenet_AK4'. Expected 48, got 8"),
    (|r| r.inputs[0].shape[2] = 2, InvalidArgument, "Expected 32, got 48"),
    (|r| r.inputs.truncate(5), InvalidArgument, "missing required input(s) ['sv_mask']"),
    (|r| r.inputs[5].name = "z".into(), InvalidArgument, "unexpected inference input 'z'"),
    (|r| r.inputs[5].name = "pf_mask".into(), InvalidArgument, "input 'pf_mask' already exists"),
    (|r| r.raw_input_contents.truncate(5), InvalidArgument,
        "unable to find data for input tensor 'sv_mask'"),
    (|r| r.outputs.push(InferRequestedOutputTensor { name: "z".into(), ..Default::default() }),
        InvalidArgument, "unexpected inference output 'z'"),
    (|r| r.inputs[5].contents.insert(InferTensorContents::default()).fp32_contents = vec![1.0; 2],
        InvalidArgument, "contents field must not be specified when using raw_input_contents"),
];

async fn assert_refuses_like_triton(address: SocketAddr) {
    let mut client = connect(address).await;
    for (mistake, code, phrase) in MISTAKES {
        let mut request = jets(2);
        mistake(&mut request);
        let refusal = client.model_infer(request).await.expect_err(phrase);
        assert_mentions(refusal.message(), &[phrase]);
        assert_eq!(refusal.code(), *code, "{phrase}");
    }

    let (name, version) = ("absent".to_owned(), String::new());
    let question = ModelReadyRequest {
        name: name.clone(),
        version: version.clone(),
    };
    assert!(
        !client
            .model_ready(question)
            .await
            .unwrap()
            .into_inner()
            .ready
    );
    let question = ModelMetadataRequest {
        name: name.clone(),
        version: version.clone(),
    };
    assert_eq!(
        client.model_metadata(question).await.unwrap_err().code(),
        NotFound
    );
    let question = ModelStatisticsRequest { name, version };
    assert_eq!(
        client.model_statistics(question).await.unwrap_err().code(),
        InvalidArgument
    );

    // The request that the mistakes were made in is good, and none of them is in the statistics.
    client.model_infer(jets(2)).await.unwrap();
    let totals = loop {
        let reply = client
            .model_statistics(ModelStatisticsRequest::default())
            .await;
        let totals = reply.unwrap().into_inner().model_stats.remove(0);
        // Triton counts a request after it has replied.
        if totals.execution_count > 0 {
            break totals;
        }
    };
    assert_eq!((totals.inference_count, totals.execution_count), (2, 1));
    let stages = totals.inference_stats.unwrap();
    let counts = [stages.success, stages.queue, stages.fail].map(|s| s.unwrap_or_default().count);
    assert_eq!(counts, [1, 1, 0]);
}

#[tokio::test]
async fn sonic_server_refuses_each_mistake() {
    let server = LocalServer::new(models());
    server.load(MODEL).unwrap();
    assert_refuses_like_triton(server.start().unwrap()).await;
}

#[tokio::test]
async fn real_triton_refuses_them_in_the_same_words() {
    if let Some(triton) = Triton::builder().onnx(models().join(MODEL)).start() {
        assert_refuses_like_triton(triton.address()).await;
    }
}
