#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/typos.pbtxt")]
struct MetProducer;

fn main() {}
