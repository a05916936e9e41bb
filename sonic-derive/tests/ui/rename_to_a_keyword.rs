#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt")]
#[sonic(input("charge", rename = "type"))]
struct MetProducer;

fn main() {}
