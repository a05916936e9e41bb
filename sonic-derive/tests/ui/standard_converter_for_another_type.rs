#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt")]
#[sonic(input("input", converter = "Int64StandardConverter"))]
struct MetProducer;

fn main() {}
