#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt")]
#[sonic(input("input", fixed = f32))]
struct MetProducer;

fn main() {}
