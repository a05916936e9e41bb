//! DeepMET on the columns of PFNano, the form of CMS's NanoAOD that has every candidate.

use std::hint::select_unpredictable;

use serde::Deserialize;
use sonic_runtime::{Error, Producer, Result, SonicModel};

use crate::deepmet::{Candidate, Momentum, Rows};

/// A few made-up events.
pub const SAMPLE: &str = include_str!("../samples/pfnano.jsonl");

/// Sends one entry an event. Version 1 is tuned for resolution, and version 2 for response.
#[derive(Clone, Debug, Default, Deserialize, SonicModel)]
#[serde(default)]
#[sonic(config = "models/deepmet/config.pbtxt", version = "1")]
#[non_exhaustive]
pub struct DeepMetPfNanoProducer {
    /// Keeps electrons and muons from the network, and subtracts their momenta from its result.
    pub ignore_leptons: bool,
    /// Leaves out the candidates that the network has no room for, as CMSSW does. Otherwise an
    /// event with too many is a bad one.
    pub truncate: bool,
}

/// One collision. Each list has a value for every candidate, as in a [`Candidate`].
#[derive(Clone, Debug, Default, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// The event's number, for warnings.
    pub event: Option<u64>,
    /// The transverse momentum, in GeV.
    #[serde(rename = "PFCands_pt")]
    pub pt: Vec<f32>,
    /// The pseudorapidity.
    #[serde(rename = "PFCands_eta")]
    pub eta: Vec<f32>,
    /// The azimuth.
    #[serde(rename = "PFCands_phi")]
    pub phi: Vec<f32>,
    /// The mass, in GeV.
    #[serde(rename = "PFCands_mass")]
    pub mass: Vec<f32>,
    /// The transverse distance from the primary vertex, in cm.
    #[serde(rename = "PFCands_d0")]
    pub d0: Vec<f32>,
    /// The uncertainty of `d0`, or -1 if the track's details were not stored.
    #[serde(rename = "PFCands_d0Err")]
    pub d0_error: Vec<f32>,
    /// The distance from the primary vertex along the beam, in cm.
    #[serde(rename = "PFCands_dz")]
    pub dz: Vec<f32>,
    /// How likely the particle is not to be pile-up.
    #[serde(rename = "PFCands_puppiWeight")]
    pub puppi_weight: Vec<f32>,
    /// -1, 0 or 1.
    #[serde(rename = "PFCands_charge")]
    pub charge: Vec<i32>,
    /// The kind of particle.
    #[serde(rename = "PFCands_pdgId")]
    pub pdg_id: Vec<i32>,
    /// How well the track fits the vertex that it was assigned to, from 0 to 7.
    #[serde(rename = "PFCands_pvAssocQuality")]
    pub vertex_quality: Vec<i32>,
}

impl Event {
    fn candidates(&self) -> Result<impl ExactSizeIterator<Item = Candidate> + Clone> {
        let count = self.pt.len();
        let lengths = [
            ("eta", self.eta.len()),
            ("phi", self.phi.len()),
            ("mass", self.mass.len()),
            ("d0", self.d0.len()),
            ("d0Err", self.d0_error.len()),
            ("dz", self.dz.len()),
            ("puppiWeight", self.puppi_weight.len()),
            ("charge", self.charge.len()),
            ("pdgId", self.pdg_id.len()),
            ("pvAssocQuality", self.vertex_quality.len()),
        ];
        if let Some((name, len)) = lengths.into_iter().find(|(_, len)| *len != count) {
            return Err(Error::event(format!(
                "the lists differ in length: `PFCands_pt` has {count} values, but `PFCands_{name}` has {len}"
            )));
        }
        Ok((0..count).map(|index| self.candidate(index)))
    }

    #[inline]
    #[expect(clippy::float_cmp, reason = "-1 is a marker, and not a measurement")]
    fn candidate(&self, index: usize) -> Candidate {
        // Without the track's details, the distances are placeholders.
        let has_track = self.d0_error[index] != -1.0;
        let distance = |values: &[f32]| select_unpredictable(has_track, values[index], 0.0);
        let (charge, puppi_weight) = (self.charge[index], self.puppi_weight[index]);
        Candidate {
            pt: self.pt[index],
            eta: self.eta[index],
            phi: self.phi[index],
            mass: self.mass[index],
            dxy: distance(&self.d0),
            dz: distance(&self.dz),
            puppi_weight,
            charge,
            pdg_id: self.pdg_id[index],
            from_pv: from_pv(charge, puppi_weight, self.vertex_quality[index]),
        }
    }
}

/// Estimates a candidate's `from_pv`, which PFNano does not store.
fn from_pv(charge: i32, puppi_weight: f32, vertex_quality: i32) -> i16 {
    let with_weight = 2 + i16::from(vertex_quality == 7);
    let without = i16::from(vertex_quality < 6);
    // Candidates come in no order, so branches would be mispredicted.
    let if_charged = select_unpredictable(puppi_weight > 0.0, with_weight, without);
    select_unpredictable(charge == 0, 3, if_charged)
}

impl Producer for DeepMetPfNanoProducer {
    type Event = Event;
    /// The summed px and py of the leptons that were left out.
    type State = [f32; 2];
    type Product = Momentum;

    fn acquire(&self, event: &Event, inputs: &mut DeepMetPfNanoInputs) -> Result<[f32; 2]> {
        let entry = inputs.push();
        let rows = Rows {
            values: entry.input,
            categories: [entry.input_cat0, entry.input_cat1, entry.input_cat2],
            truncate: self.truncate,
        };
        let field =
            |index, name: &str| format!("PFCands_{}[{index}]", name.replace("pdg_id", "pdgId"));
        rows.fill(event.event, event.candidates()?, self.ignore_leptons, field)
    }

    fn produce(
        &self,
        _: &Event,
        leptons: [f32; 2],
        outputs: &DeepMetPfNanoOutputs,
    ) -> Result<Momentum> {
        Ok(Momentum::new(outputs.output_bias_add()[0], leptons))
    }
}
