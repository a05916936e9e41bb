#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt", ouputs = ["weights"])]
struct MetProducer;

fn main() {}
