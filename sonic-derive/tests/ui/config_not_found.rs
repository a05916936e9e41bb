#[derive(sonic_runtime::SonicModel)]
#[sonic(config = "models/absent.pbtxt")]
struct MetProducer;

impl sonic_runtime::Producer for MetProducer {
    type Event = ();
    type State = ();
    type Product = f32;

    fn acquire(&self, _: &(), inputs: &mut MetInputs) -> sonic_runtime::Result<()> {
        let MetEntry { input } = inputs.push();
        input[0] = 1.0;
        Ok(())
    }

    fn produce(&self, _: &(), _: (), outputs: &MetOutputs) -> sonic_runtime::Result<f32> {
        Ok(outputs.met()[0][0])
    }
}

fn main() {}
