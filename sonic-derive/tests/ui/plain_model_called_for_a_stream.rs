use sonic_runtime::{Model, SonicModel};

#[derive(SonicModel)]
#[sonic(config = "models/met.pbtxt")]
struct Met;

async fn call(model: Model<Met>) {
    model.infer_stream(model.inputs()).await;
}

fn main() {}
