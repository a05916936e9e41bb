//! DeepMET: an event's missing transverse momentum, from its particle-flow candidates.

use serde::{Deserialize, Serialize};
use sonic_runtime::{Error, Producer, Result, SonicModel};

use crate::azimuth::sines_and_cosines;

/// A few made-up events.
pub const SAMPLE: &str = include_str!("../samples/deepmet.jsonl");

/// The network's unit of momentum, in GeV.
const NORM: f32 = 50.0;
/// The network knows a particle by its position here.
const PDG_IDS: [i32; 11] = [-211, -13, -11, 0, 1, 2, 11, 13, 22, 130, 211];
const CHARGES: [i32; 3] = [-1, 0, 1];
const FROM_PV: [i32; 4] = [0, 1, 2, 3];
/// The most candidates that the network takes.
const ROWS: usize = 4500;

/// Sends one entry an event. Version 1 is tuned for resolution, and version 2 for response.
#[derive(Clone, Debug, Default, Deserialize, SonicModel)]
#[serde(default)]
#[sonic(config = "models/deepmet/config.pbtxt", version = "1")]
pub struct DeepMetProducer {
    /// Keeps electrons and muons from the network, and subtracts their momenta from its result.
    pub ignore_leptons: bool,
    /// Leaves out the candidates that the network has no room for, as CMSSW does. Otherwise an
    /// event with too many is a bad one.
    pub truncate: bool,
}

/// One collision.
#[derive(Clone, Debug, Deserialize)]
pub struct Event {
    /// The event's number.
    pub event: u64,
    /// The particle-flow candidates.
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
    /// The distance from the primary vertex along the beam, in cm.
    pub dz: f32,
    /// How likely the particle is not to be pile-up.
    pub puppi_weight: f32,
    /// -1, 0 or 1.
    pub charge: i32,
    /// The kind of particle.
    pub pdg_id: i32,
    /// How tightly the particle belongs to the primary vertex, from 0 to 3.
    pub from_pv: i16,
}

/// The missing transverse momentum, in GeV.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Met {
    /// The event's number.
    pub event: u64,
    /// The component along x.
    pub px: f32,
    /// The component along y.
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
        let entry = inputs.push();
        let rows = Rows {
            values: entry.input,
            categories: [entry.input_cat0, entry.input_cat1, entry.input_cat2],
            truncate: self.truncate,
        };
        let candidates = event.pf.iter().copied();
        let field = |index, name: &str| format!("pf[{index}].{name}");
        rows.fill(Some(event.event), candidates, self.ignore_leptons, field)
    }

    fn produce(&self, event: &Event, leptons: [f32; 2], outputs: &DeepMetOutputs) -> Result<Met> {
        let Momentum { px, py, pt, phi } = Momentum::new(outputs.output_bias_add()[0], leptons);
        let event = event.event;
        Ok(Met {
            event,
            px,
            py,
            pt,
            phi,
        })
    }
}

/// The missing transverse momentum alone, in GeV.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Momentum {
    /// The component along x.
    pub px: f32,
    /// The component along y.
    pub py: f32,
    /// The magnitude.
    pub pt: f32,
    /// The azimuth.
    pub phi: f32,
}

impl Momentum {
    pub(crate) fn new(output: [f32; 2], leptons: [f32; 2]) -> Self {
        let (px, py) = (output[0] * NORM - leptons[0], output[1] * NORM - leptons[1]);
        Self {
            px,
            py,
            pt: px.hypot(py),
            phi: py.atan2(px),
        }
    }
}

/// One entry of the model's inputs.
pub(crate) struct Rows<'a> {
    pub(crate) values: &'a mut [[f32; 8]; ROWS],
    pub(crate) categories: [&'a mut [[f32; 1]; ROWS]; 3],
    /// Whether candidates may be left out once the rows are full.
    pub(crate) truncate: bool,
}

impl Rows<'_> {
    /// Gives the summed px and py of the leptons that were left out. `field` names a candidate's
    /// field as the event has it.
    pub(crate) fn fill(
        self,
        event: Option<u64>,
        candidates: impl ExactSizeIterator<Item = Candidate> + Clone,
        ignore_leptons: bool,
        field: impl Fn(usize, &str) -> String,
    ) -> Result<[f32; 2]> {
        let [charges, pdg_ids, from_pvs] = self.categories;
        let (count, mut row, mut leptons) = (candidates.len(), 0, [0.0; 2]);
        let azimuths: Vec<_> = candidates.clone().map(|pf| pf.phi).collect();
        let directions = sines_and_cosines(&azimuths);
        for (index, pf) in candidates.enumerate() {
            if row == ROWS && self.truncate {
                let event = event.map_or(String::new(), |number| format!("event {number}: "));
                let dropped = count - index;
                tracing::warn!(
                    "{event}DeepMET takes {ROWS} candidates, so the last {dropped} are dropped"
                );
                break;
            }
            let (sin, cos) = directions[index];
            let (px, py) = (pf.pt * cos, pf.pt * sin);
            if ignore_leptons && matches!(pf.pdg_id.unsigned_abs(), 11 | 13) {
                leptons = [leptons[0] + px, leptons[1] + py];
                continue;
            }
            if row == ROWS {
                return Err(Error::event(format!(
                    "it has {count} candidates, but DeepMET takes {ROWS}. `--truncate` leaves out the rest, as CMSSW does"
                )));
            }
            let (pt, px, py) = (pf.pt / NORM, px / NORM, py / NORM);
            self.values[row] = [pf.dxy, pf.dz, pf.eta, pf.mass, pt, pf.puppi_weight, px, py];
            // `array::map` is not inlined here, and its call would take a quarter of the loop.
            for value in &mut self.values[row] {
                *value = plausible(*value);
            }
            let unknown = |name, value, known: &[i32]| {
                let field = field(index, name);
                Error::event(format!(
                    "field `{field}`: {value} is unknown to DeepMET, which has {known:?}"
                ))
            };
            let from_pv = pf.from_pv.into();
            charges[row] = position(CHARGES, pf.charge)
                .ok_or_else(|| unknown("charge", pf.charge, &CHARGES))?;
            pdg_ids[row] = position(PDG_IDS, pf.pdg_id)
                .ok_or_else(|| unknown("pdg_id", pf.pdg_id, &PDG_IDS))?;
            from_pvs[row] =
                position(FROM_PV, from_pv).ok_or_else(|| unknown("from_pv", from_pv, &FROM_PV))?;
            row += 1;
        }
        Ok(leptons)
    }
}

/// 0 for a value that is NaN or absurd, as the dz of up to 1% of CMS's events is.
fn plausible(value: f32) -> f32 {
    if value.abs() <= 1e6 { value } else { 0.0 }
}

/// Where `value` is among the `known` ones, which ascend. It counts, since the kinds of particle
/// come in no order and a search would mispredict its branches.
fn position<const N: usize>(known: [i32; N], value: i32) -> Option<[f32; 1]> {
    let smaller: u8 = known.iter().map(|&known| u8::from(known < value)).sum();
    (known.get(usize::from(smaller)) == Some(&value)).then_some([smaller.into()])
}
