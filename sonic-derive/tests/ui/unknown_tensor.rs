#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt")]
struct MetProducer;

fn fill(inputs: &mut MetInputs) {
    inputs.push().charges[0] = [1];
}

fn main() {}
