//! Runs DeepMET and ParticleNet on the same events at once, over the same connections, and keeps
//! the events that have missing momentum and a b jet.
//!
//! ```sh
//! cargo run -p sonic-producers --example skim -- --set producer.min_b_score=0.05
//! ```

use std::process::ExitCode;

use futures_util::future::try_join;
use serde::{Deserialize, Serialize};
use sonic_producers::deepmet::{self, DeepMetProducer};
use sonic_runtime::job::{Job, Setup};
use sonic_runtime::{Producer, Result, SonicModel};
use sonic_server::LocalServer;

#[derive(Deserialize)]
#[serde(default)]
struct Cuts {
    min_met: f32,
    min_b_score: f32,
}

impl Default for Cuts {
    fn default() -> Self {
        Self {
            min_met: 20.0,
            min_b_score: 0.05,
        }
    }
}

#[derive(Deserialize)]
struct Event {
    particles: deepmet::Event,
    jets: Vec<BTagFeatures>,
}

#[derive(Serialize)]
struct Line {
    event: u64,
    met: f32,
    b_score: f32,
}

/// A filter: it gives an event's best b score, and drops the event if that is too low.
#[derive(SonicModel)]
#[sonic(
    config = "models/particlenet_AK4/config.pbtxt",
    preprocess = "models/particlenet_AK4/preprocess.json"
)]
struct BTagProducer {
    min_score: f32,
}

impl Producer for BTagProducer {
    type Event = Vec<BTagFeatures>;
    type State = ();
    type Product = f32;

    fn acquire(&self, jets: &Self::Event, inputs: &mut BTagInputs) -> Result<()> {
        inputs.extend_from_features(jets.iter().filter(|jet| !jet.pfcand_mask.is_empty()))
    }

    fn produce(&self, _: &Self::Event, (): (), outputs: &BTagOutputs) -> Result<f32> {
        let scores = outputs.softmax_scores().map(|jet| jet.b() + jet.bb());
        Ok(scores.fold(0.0, f32::max))
    }

    fn keep(&self, best_score: &f32) -> bool {
        *best_score >= self.min_score
    }
}

fn main() -> ExitCode {
    Job::new("skim")
        .sample(include_str!("../samples/skim.jsonl"))
        .models(sonic_producers::MODELS)
        .fallback(LocalServer::new)
        .run_in_parallel(async |setup: &Setup, cuts: Cuts| {
            let deepmet = setup.connect(DeepMetProducer::default()).await?;
            let min_score = cuts.min_b_score;
            let b_tag = setup.connect(BTagProducer { min_score }).await?;

            Ok(async move |event: &Event| {
                let (met, b_score) = try_join(
                    deepmet.process(&event.particles),
                    b_tag.process(&event.jets),
                )
                .await?;
                let keep = met.pt >= cuts.min_met && b_tag.producer().keep(&b_score);
                Ok(keep.then_some(Line {
                    event: met.event,
                    met: met.pt,
                    b_score,
                }))
            })
        })
}
