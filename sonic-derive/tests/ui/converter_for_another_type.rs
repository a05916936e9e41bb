#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt")]
#[sonic(input("charge", converter = "ap_fixed<16,6>"))]
struct MetProducer;

fn main() {}
