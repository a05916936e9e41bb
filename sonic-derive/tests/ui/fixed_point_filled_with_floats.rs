#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt")]
#[sonic(input("input", fixed = fixed::types::I6F10))]
struct MetProducer;

fn fill(inputs: &mut MetInputs) {
    inputs.push().input[0][0] = 1.5_f32;
}

fn main() {}
