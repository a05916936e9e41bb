//! Each producer's job, for the program and for the Python module.

use sonic_runtime::job::Job;
use sonic_server::LocalServer;

use crate::{MODELS, deepmet, facile, particlenet, pfnano};

/// What `deepmet` does.
pub const DEEPMET: &str = "Estimates each event's missing transverse momentum";
/// What `deepmet-pfnano` does.
pub const PFNANO: &str =
    "Estimates the missing transverse momentum from the columns of a PFNano file";
/// What `facile` does.
pub const FACILE: &str = "Estimates the energy in each calorimeter channel";
/// What `particlenet` does.
pub const PARTICLENET: &str = "Scores each jet's flavour";

fn job(command: &str, about: &str, sample: &'static str) -> Job {
    Job::new(format!("sonic-producers {command}"))
        .about(about)
        .sample(sample)
        .models(MODELS)
        .fallback(LocalServer::new)
}

fn with_deepmet_switches(job: Job) -> Job {
    let leptons = "Keep electrons and muons from the network, and subtract their momenta";
    let truncate = "Leave out the candidates after the 4,500th, and do not reject their event";
    let job = job.switch("ignore-leptons", leptons);
    job.switch("truncate", truncate)
}

/// The job of [`deepmet::DeepMetProducer`].
pub fn deepmet() -> Job {
    with_deepmet_switches(job("deepmet", DEEPMET, deepmet::SAMPLE))
}

/// The job of [`pfnano::DeepMetPfNanoProducer`].
pub fn pfnano() -> Job {
    with_deepmet_switches(job("deepmet-pfnano", PFNANO, pfnano::SAMPLE))
}

/// The job of [`facile::FacileProducer`].
pub fn facile() -> Job {
    job("facile", FACILE, facile::SAMPLE)
}

/// The job of [`particlenet::ParticleNetProducer`].
pub fn particlenet() -> Job {
    job("particlenet", PARTICLENET, particlenet::SAMPLE)
}
