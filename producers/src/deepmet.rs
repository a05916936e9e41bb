//! DeepMET: an event's missing transverse momentum, from its particle-flow candidates.

use serde::{Deserialize, Serialize};
use sonic_runtime::{Error, Producer, Result, SonicModel};

/// A few made-up events.
pub const SAMPLE: &str = include_str!("../samples/deepmet.jsonl");

/// The network's unit of momentum, in GeV.
const NORM: f32 = 50.0;
/// The network knows a particle by its position here.
const PDG_IDS: [i32; 11] = [-211, -13, -11, 0, 1, 2, 11, 13, 22, 130, 211];
const CHARGES: [i32; 3] = [-1, 0, 1];

/// Sends one entry an event. Version 1 is tuned for resolution, and version 2 for response.
#[derive(Clone, Debug, Default, Deserialize, SonicModel)]
#[serde(default)]
#[sonic(config = "models/deepmet/config.pbtxt", version = "1")]
pub struct DeepMetProducer {
    /// Keeps electrons and muons from the network, and subtracts their momenta from its result.
    pub ignore_leptons: bool,
}

/// One collision.
#[derive(Clone, Debug, Deserialize)]
pub struct Event {
    /// Its number.
    pub event: u64,
    /// Its particle-flow candidates.
    pub pf: Vec<Candidate>,
}

/// A reconstructed particle.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Candidate {
    /// The transverse momentum, in GeV.
    pub pt: f32,
    /// The pseudorapidity.
    pub eta: f32,
    /// The azimuth.
    pub phi: f32,
    /// The mass, in GeV.
    pub mass: f32,
    /// The transverse distance from the primary vertex, in cm.
    pub dxy: f32,
    /// The distance from it along the beam, in cm.
    pub dz: f32,
    /// How likely the particle is not to be pile-up.
    pub puppi_weight: f32,
    /// -1, 0 or 1.
    pub charge: i32,
    /// The kind of particle.
    pub pdg_id: i32,
    /// How tightly it belongs to the primary vertex, from 0 to 3.
    pub from_pv: i16,
}

/// The missing transverse momentum, in GeV.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Met {
    /// The event's number.
    pub event: u64,
    /// Along x.
    pub px: f32,
    /// Along y.
    pub py: f32,
    /// The magnitude.
    pub pt: f32,
    /// The azimuth.
    pub phi: f32,
}

impl Producer for DeepMetProducer {
    type Event = Event;
    /// The summed px and py of the leptons that were left out.
    type State = [f32; 2];
    type Product = Met;

    fn acquire(&self, event: &Event, inputs: &mut DeepMetInputs) -> Result<[f32; 2]> {
        let DeepMetEntry {
            input,
            input_cat0,
            input_cat1,
            input_cat2,
        } = inputs.push();
        let (mut row, mut leptons) = (0, [0.0; 2]);
        for (index, pf) in event.pf.iter().enumerate() {
            if row == input.len() {
                let (number, dropped) = (event.event, event.pf.len() - index);
                tracing::warn!(
                    "event {number}: DeepMET takes {row} candidates, so the last {dropped} are dropped"
                );
                break;
            }
            let (sin, cos) = pf.phi.sin_cos();
            let (px, py) = (pf.pt * cos, pf.pt * sin);
            if self.ignore_leptons && matches!(pf.pdg_id.unsigned_abs(), 11 | 13) {
                leptons = [leptons[0] + px, leptons[1] + py];
                continue;
            }
            let [pt, px, py] = [pf.pt, px, py].map(scaled);
            input[row] = [pf.dxy, pf.dz, pf.eta, pf.mass, pt, pf.puppi_weight, px, py];
            input_cat0[row] = [category(&CHARGES, pf.charge, index, "charge")?];
            input_cat1[row] = [category(&PDG_IDS, pf.pdg_id, index, "pdg_id")?];
            input_cat2[row] = [pf.from_pv.into()];
            row += 1;
        }
        Ok(leptons)
    }

    fn produce(&self, event: &Event, leptons: [f32; 2], outputs: &DeepMetOutputs) -> Result<Met> {
        let [px, py] = outputs.output_bias_add()[0];
        let (px, py) = (px * NORM - leptons[0], py * NORM - leptons[1]);
        Ok(Met {
            event: event.event,
            px,
            py,
            pt: px.hypot(py),
            phi: py.atan2(px),
        })
    }
}

/// A momentum in the network's unit, or 0 if it is NaN or absurd.
fn scaled(momentum: f32) -> f32 {
    let scaled = momentum / NORM;
    if scaled.abs() <= 1e6 { scaled } else { 0.0 }
}

/// The position of `value` among the `known` ones.
fn category(known: &[i32], value: i32, index: usize, field: &str) -> Result<f32> {
    let found = (0_u8..).zip(known).find(|(_, known)| **known == value);
    found.map(|(position, _)| position.into()).ok_or_else(|| {
        Error::event(format!(
            "field `pf[{index}].{field}`: {value} is unknown to DeepMET, which has {known:?}"
        ))
    })
}
