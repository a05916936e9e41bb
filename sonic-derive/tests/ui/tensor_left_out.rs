#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt")]
struct MetProducer;

fn fill(inputs: &mut MetInputs) {
    let MetEntry { input } = inputs.push();
    input[0] = [0.0; 8];
}

fn main() {}
