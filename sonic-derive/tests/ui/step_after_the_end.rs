use sonic_runtime::{Model, SonicModel};

#[derive(SonicModel)]
#[sonic(config = "models/sequence.pbtxt")]
struct Met;

async fn call(model: Model<Met>) {
    let mut sequence = model.sequence();
    _ = sequence.end(model.inputs()).await;
    _ = sequence.step(model.inputs()).await;
}

fn main() {}
