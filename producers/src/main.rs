//! Runs one of the producers as a job.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Args, Parser};
use sonic_producers::deepmet::{self, DeepMetProducer};
use sonic_producers::facile::{self, FacileProducer};
use sonic_producers::particlenet::{self, ParticleNetProducer};
use sonic_producers::pfnano::{self, DeepMetPfNanoProducer};
use sonic_runtime::job::Job;
use sonic_server::LocalServer;

const DEEPMET: &str = "Estimates each event's missing transverse momentum";
const PFNANO: &str = "Estimates the missing transverse momentum from the columns of a PFNano file";
const IGNORE_LEPTONS: &str =
    "Keep electrons and muons from the network, and subtract their momenta";
const FACILE: &str = "Estimates the energy in each calorimeter channel";
const PARTICLENET: &str = "Scores each jet's flavour";
const EXAMPLES: &str = "Examples:
  sonic-producers deepmet
  sonic-producers deepmet-pfnano nano.parquet --keep run,event --out met.parquet
  sonic-producers particlenet events.jsonl --server gpu1:8001 --out jets.jsonl
  sonic-producers facile --help";

/// Runs a CMS producer on events, and prints one JSON line for each
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, disable_help_subcommand = true)]
enum Command {
    #[command(about = DEEPMET)]
    Deepmet(JobArgs),
    #[command(about = PFNANO)]
    DeepmetPfnano(JobArgs),
    #[command(about = FACILE)]
    Facile(JobArgs),
    #[command(about = PARTICLENET)]
    Particlenet(JobArgs),
}

/// All that follows the subcommand, `--help` too, is the job's to parse.
#[derive(Args)]
#[command(disable_help_flag = true)]
struct JobArgs {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

impl JobArgs {
    fn job(self, name: &str, about: &str, sample: &'static str) -> Job {
        Job::new(format!("sonic-producers {name}"))
            .about(about)
            .args(self.args)
            .sample(sample)
            .models(sonic_producers::MODELS)
            .fallback(LocalServer::new)
    }
}

fn main() -> ExitCode {
    match Command::parse() {
        Command::Deepmet(args) => args
            .job("deepmet", DEEPMET, deepmet::SAMPLE)
            .switch("ignore-leptons", IGNORE_LEPTONS)
            .run::<DeepMetProducer>(),
        Command::DeepmetPfnano(args) => args
            .job("deepmet-pfnano", PFNANO, pfnano::SAMPLE)
            .switch("ignore-leptons", IGNORE_LEPTONS)
            .run::<DeepMetPfNanoProducer>(),
        Command::Facile(args) => args
            .job("facile", FACILE, facile::SAMPLE)
            .run::<FacileProducer>(),
        Command::Particlenet(args) => args
            .job("particlenet", PARTICLENET, particlenet::SAMPLE)
            .run::<ParticleNetProducer>(),
    }
}
