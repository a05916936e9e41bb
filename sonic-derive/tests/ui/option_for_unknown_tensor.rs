#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt")]
#[sonic(input("chrage", rename = "q"))]
struct MetProducer;

fn main() {}
