#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/met.pbtxt", outputs = ["output/BiasAdd"])]
struct MetProducer;

fn read(outputs: &MetOutputs) -> usize {
    outputs.weights().len()
}

fn main() {}
