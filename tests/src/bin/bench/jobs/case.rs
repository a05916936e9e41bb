//! The three jobs, and the files that they run on.

use std::path::Path;

use super::Part;
use crate::workplace::Workplace;

pub(super) struct Case {
    /// Also its name in the Python scripts.
    pub(super) name: &'static str,
    pub(super) recipe: &'static str,
    /// How many events its file has for each [`Part`].
    events: [u32; 4],
    /// How many of them show what tensors it sends, which repeat in the floors.
    pub(super) tensor_events: u32,
    /// The Python peer's ways to make the inputs.
    pub(super) peers: &'static [&'static str],
    /// Its model's name, and the sizes of batch among which ONNX Runtime has its best.
    pub(super) model: &'static str,
    pub(super) batches: &'static [u32],
}

pub(super) const DEEPMET: Case = Case {
    name: "deepmet",
    recipe: "recipes/deepmet.toml",
    events: [10_000, 50_000, 8_000, 1_000],
    tensor_events: 100,
    peers: &[],
    model: "deepmet",
    batches: &[1, 4],
};

pub(super) const MUON: Case = Case {
    name: "muon",
    recipe: "tests/src/bin/bench/muon.toml",
    events: [4_000_000, 10_000_000, 8_000_000, 200_000],
    tensor_events: 100_000,
    peers: &["numpy", "awkward"],
    model: "muon_id",
    batches: &[4096],
};

pub(super) const PARTICLENET: Case = Case {
    name: "particlenet",
    recipe: "recipes/particlenet.toml",
    events: [20_000, 50_000, 1_000, 2_000],
    tensor_events: 1_000,
    peers: &["numpy"],
    model: "particlenet_AK4",
    batches: &[2, 8],
};

/// A file of a case's events.
pub(super) struct Events {
    pub(super) file: String,
    pub(super) count: u32,
}

impl Case {
    pub(super) fn events_for(&self, part: Part) -> u32 {
        self.events[part as usize]
    }

    /// Makes the file from those in `source`, unless it is there. For DeepMET a `variant` is a
    /// number of columns that no job needs, and else of extra copies of each row in `JetPFCands`.
    pub(super) fn events(
        &self,
        (place, source): (&Workplace, &Path),
        count: u32,
        format: &str,
        variant: u32,
    ) -> Events {
        let file = format!("{}-{count}-{variant}.{format}", self.name);
        if !place.has(&file) {
            let mut script;
            if self.name == DEEPMET.name {
                script = place.script("bench_events.py");
                script.arg(source.join("pfnano.parquet"));
            } else {
                script = place.script("bench_collections.py");
                script.arg(self.name).arg(source.join("pfnano.root"));
            }
            place.run(script.args([&file, &count.to_string(), &variant.to_string()]));
        }
        Events { file, count }
    }
}
