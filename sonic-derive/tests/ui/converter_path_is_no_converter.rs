#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt")]
#[sonic(input("input", converter = String))]
struct MetProducer;

fn main() {}
