#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt")]
struct MetProducer;

fn fill(inputs: &mut MetInputs) {
    inputs.push().input[0][0] = 1.0_f64;
}

fn main() {}
