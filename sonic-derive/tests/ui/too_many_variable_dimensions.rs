#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/tagger.pbtxt")]
struct Tagger;

fn fill(inputs: &mut TaggerInputs) {
    let _ = inputs.push().points.shape([2, 50]);
}

fn main() {}
