use sonic_runtime::{Model, SonicModel};

#[derive(SonicModel)]
#[sonic(config = "models/sequence.pbtxt")]
struct Met;

async fn call(model: Model<Met>) {
    let mut sequence = model.sequence();
    let first = sequence.step(model.inputs());
    let second = sequence.step(model.inputs());
    _ = (second.await, first.await);
}

fn main() {}
