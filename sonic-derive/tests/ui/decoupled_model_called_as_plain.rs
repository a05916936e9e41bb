use sonic_runtime::{Model, SonicModel};

#[derive(SonicModel)]
#[sonic(config = "models/met.pbtxt", decoupled)]
struct Met;

async fn call(model: Model<Met>) {
    model.infer(model.inputs()).await;
}

fn main() {}
