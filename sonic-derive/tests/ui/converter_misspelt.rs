#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt")]
#[sonic(input("input", converter = "ap_fxed<16,6>"))]
struct MetProducer;

fn main() {}
