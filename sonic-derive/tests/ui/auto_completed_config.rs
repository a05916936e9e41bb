#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/auto_completed.pbtxt")]
struct MetProducer;

fn main() {}
