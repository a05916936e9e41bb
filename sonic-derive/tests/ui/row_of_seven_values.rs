#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt")]
struct MetProducer;

fn fill(inputs: &mut MetInputs) {
    inputs.push().input[0] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];
}

fn main() {}
