//! One real Triton with the models of `tests/configs`, shared by the tests that run at a time.

use std::fs;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use sonic_proto::inference::grpc_inference_service_client::GrpcInferenceServiceClient;
use sonic_runtime::{Client, Model, Settings, SonicModel};
use sonic_tests::{Triton, root};
use tonic::transport::{Channel, Endpoint};

pub(crate) fn shared_triton() -> Option<Arc<Triton>> {
    static RUNNING: Mutex<Weak<Triton>> = Mutex::new(Weak::new());
    let mut running = RUNNING.lock();
    let triton = running.upgrade().or_else(|| start().map(Arc::new))?;
    *running = Arc::downgrade(&triton);
    Some(triton)
}

fn start() -> Option<Triton> {
    let read = |path: &str| fs::read_to_string(root().join("tests/configs").join(path)).unwrap();
    let config = |name: &str| read(&format!("{name}/config.pbtxt"));
    let mut triton = Triton::builder()
        .file("labelled/labels.txt", read("labelled/labels.txt"))
        .file("pipeline/config.pbtxt", config("pipeline"))
        .file("pipeline/1/empty", "");
    for name in [
        "datatypes",
        "labelled",
        "ragged",
        "rows",
        "shapes",
        "tagger",
        "tau",
        "unbatched",
    ] {
        triton = triton.echo(name, &config(name));
    }
    for name in ["describe", "optional"] {
        triton = triton.model(
            name,
            &config(name),
            include_str!("../../python/describe_model.py"),
        );
    }
    triton.start()
}

pub(crate) fn client(triton: &Triton, shared_memory: bool) -> Client {
    let settings = Settings::new().server(triton.address().to_string());
    Client::new(settings.use_shared_memory(shared_memory)).unwrap()
}

/// Runs `test` on a new client, without shared memory and then with it.
pub(crate) fn on_triton<M: SonicModel>(test: impl Fn(&Model<M>, &Client)) {
    let Some(triton) = shared_triton() else {
        return;
    };
    for shared_memory in [false, true] {
        eprintln!("shared memory: {shared_memory}");
        let client = client(&triton, shared_memory);
        test(&client.model_blocking().unwrap(), &client);
        client.close_blocking();
    }
}

/// A plain gRPC client, for the calls that ours does not make.
pub(crate) async fn stubs(triton: &Triton) -> GrpcInferenceServiceClient<Channel> {
    let endpoint = Endpoint::from_shared(format!("http://{}", triton.address())).unwrap();
    GrpcInferenceServiceClient::new(endpoint.connect().await.unwrap())
}
