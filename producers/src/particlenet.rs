//! ParticleNet: the flavour of each jet, from its particles and secondary vertices.

use serde::{Deserialize, Serialize, Serializer};
use sonic_runtime::{Producer, Result, SonicModel};

/// A few made-up events.
pub const SAMPLE: &str = include_str!("../samples/particlenet.jsonl");

/// Sends one entry a jet. The features, and what is done to them, come from `preprocess.json`.
#[derive(Clone, Debug, Default, Deserialize, SonicModel)]
#[sonic(
    config = "models/particlenet_AK4/config.pbtxt",
    preprocess = "models/particlenet_AK4/preprocess.json"
)]
pub struct ParticleNetProducer;

/// One collision.
#[derive(Clone, Debug, Deserialize)]
pub struct Event {
    /// The event's number.
    pub event: u64,
    /// The raw features of each jet.
    pub jets: Vec<ParticleNetFeatures>,
}

/// The flavours of one event's jets.
#[derive(Clone, Debug, Serialize)]
pub struct Tags {
    /// The event's number.
    pub event: u64,
    /// The scores, in the order of the event's jets.
    pub jets: Vec<Scores>,
}

/// The probability of each of [`ParticleNetSoftmaxScores::LABELS`].
///
/// As in CMSSW, all are 0 for a jet with neither particles nor vertices.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scores(pub [f32; 8]);

impl Serialize for Scores {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(ParticleNetSoftmaxScores::LABELS.iter().zip(self.0))
    }
}

impl Producer for ParticleNetProducer {
    type Event = Event;
    type State = ();
    type Product = Tags;

    fn acquire(&self, event: &Event, inputs: &mut ParticleNetInputs) -> Result<()> {
        // Empty jets go too, so that their features are checked and the entries stay in step.
        inputs.extend_from_features(&event.jets)
    }

    fn produce(&self, event: &Event, (): (), outputs: &ParticleNetOutputs) -> Result<Tags> {
        let mut jets = Vec::with_capacity(event.jets.len());
        for (jet, &scores) in event.jets.iter().zip(outputs.softmax()) {
            let is_empty = jet.pfcand_mask.is_empty() && jet.sv_mask.is_empty();
            jets.push(Scores(if is_empty { [0.0; 8] } else { scores }));
        }
        let event = event.event;
        Ok(Tags { event, jets })
    }
}
