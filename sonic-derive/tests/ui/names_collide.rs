#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/collision.pbtxt")]
struct MetProducer;

fn main() {}
