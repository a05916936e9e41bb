//! FACILE: the energy in each channel of the hadron calorimeter.
//!
//! The producer fills `f32` for every server. An FPGA's fixed point is the runtime's business.

use serde::{Deserialize, Serialize};
use sonic_runtime::job::data::Input;
use sonic_runtime::{Producer, Result, SonicModel};

/// A few made-up events.
pub const SAMPLE: &str = include_str!("../samples/facile.jsonl");

/// Sends one entry a channel.
#[derive(Clone, Debug, Default, Deserialize, SonicModel)]
#[sonic(config = "models/facile_all_v2/config.pbtxt")]
pub struct FacileProducer;

/// The channels of one collision.
#[derive(Clone, Debug, Deserialize)]
pub struct Event {
    /// The event's number, if it has one.
    pub event: Option<u64>,
    /// One channel's row, or a list of rows.
    pub input: Input<[f32; 47]>,
}

/// The model's outputs for one event.
#[derive(Clone, Debug, Serialize)]
pub struct Energies {
    /// The event's number, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<u64>,
    /// One value for each row.
    pub output: Vec<f32>,
}

impl Producer for FacileProducer {
    type Event = Event;
    type State = ();
    type Product = Energies;

    fn acquire(&self, event: &Event, inputs: &mut FacileInputs) -> Result<()> {
        inputs.extend_from_slice(event.input.as_slice());
        Ok(())
    }

    fn produce(&self, event: &Event, (): (), outputs: &FacileOutputs) -> Result<Energies> {
        Ok(Energies {
            event: event.event,
            output: outputs.output_bias_add().as_flattened().to_vec(),
        })
    }
}
