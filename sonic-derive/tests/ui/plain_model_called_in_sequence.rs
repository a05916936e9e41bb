use sonic_runtime::{Model, SonicModel};

#[derive(SonicModel)]
#[sonic(config = "models/met.pbtxt")]
struct Met;

async fn call(model: Model<Met>) {
    model.sequence();
}

fn main() {}
