#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt")]
struct MetProducer;

fn call(model: &sonic_runtime::Model<MetProducer>, inputs: MetInputs) {
    let _first = model.infer_blocking(inputs);
    let _second = model.infer_blocking(inputs);
}

fn main() {}
