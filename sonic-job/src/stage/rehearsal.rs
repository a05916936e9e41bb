//! A producer that runs against made-up outputs, and so shows its product's types with no server.

use sonic_client::untyped::{InputBatch, OutputBatch, Signature};
use sonic_client::{Producer, Result};

/// The product of an event for whose every entry the model gives zeros.
pub(crate) fn rehearse<P: Producer>(producer: &P, event: &P::Event) -> Result<P::Product> {
    let mut inputs = P::wrap_inputs(InputBatch::unpooled(P::SIGNATURE, P::SIGNATURE.inputs));
    let state = producer.acquire(event, &mut inputs)?;
    let outputs = zeros(P::SIGNATURE, P::unwrap_inputs(inputs).read())?;
    producer.produce(event, state, &P::wrap_outputs(outputs))
}

fn zeros(model: &Signature, inputs: &OutputBatch) -> Result<OutputBatch> {
    let mut outputs = InputBatch::unpooled(model, model.outputs);
    for entry in 0..inputs.len() {
        // A variable axis of an output most often lines up with one of an input.
        let given = inputs.columns().iter().filter(|own| own.has(entry));
        let mut axes = given.flat_map(|own| own.spec.dims.iter().zip(own.entry(entry).0));
        let variable = axes.find(|&(&dim, _)| dim < 0).map_or(1, |(_, &len)| len);
        let mut cursor = outputs.push();
        for spec in model.outputs {
            let dims = spec.dims.iter();
            let dims: Vec<_> = dims
                .map(|&dim| dim.try_into().unwrap_or(variable))
                .collect();
            sonic_client::by_datatype!(
                spec.datatype,
                |E| cursor.zeros::<E>(&dims).map(drop),
                cursor.set_strings(&dims, &vec![""; dims.iter().product()])
            )?;
        }
    }
    Ok(outputs.read().clone())
}
