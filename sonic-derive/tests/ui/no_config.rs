#[derive(sonic_runtime::SonicModel)]
struct MetProducer;

fn main() {}
