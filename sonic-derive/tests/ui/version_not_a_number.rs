#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt", version = "newest")]
struct MetProducer;

fn main() {}
