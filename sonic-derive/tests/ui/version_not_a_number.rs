#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt", version = "latest")]
struct MetProducer;

fn main() {}
