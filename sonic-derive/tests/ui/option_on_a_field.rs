#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt")]
struct MetProducer {
    #[sonic(rename = "x")]
    norm: f32,
}

fn main() {}
