#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt")]
#[sonic(input("charge", fixed = fixed::types::I6F10))]
struct MetProducer;

fn main() {}
