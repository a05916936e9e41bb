#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/sequence.pbtxt")]
struct MetProducer;

fn main() {}
