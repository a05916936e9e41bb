#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt")]
struct MetProducer;

fn read(outputs: &MetOutputs) {
    let [_px, _py, _pz] = outputs.output_bias_add()[0];
}

fn main() {}
