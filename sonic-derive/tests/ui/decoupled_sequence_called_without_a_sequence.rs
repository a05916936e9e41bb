use sonic_runtime::{Model, SonicModel};

#[derive(SonicModel)]
#[sonic(config = "models/sequence.pbtxt", decoupled)]
struct Met;

async fn call(model: Model<Met>) {
    model.infer_stream(model.inputs()).await;
}

fn main() {}
