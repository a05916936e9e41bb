//! Runs one of the producers as a job.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Args, Parser};
use sonic_producers::deepmet::DeepMetProducer;
use sonic_producers::facile::FacileProducer;
use sonic_producers::jobs::{self, DEEPMET, FACILE, PARTICLENET, PFNANO};
use sonic_producers::particlenet::ParticleNetProducer;
use sonic_producers::pfnano::DeepMetPfNanoProducer;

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

fn main() -> ExitCode {
    match Command::parse() {
        Command::Deepmet(JobArgs { args }) => jobs::deepmet().args(args).run::<DeepMetProducer>(),
        Command::DeepmetPfnano(JobArgs { args }) => {
            jobs::pfnano().args(args).run::<DeepMetPfNanoProducer>()
        }
        Command::Facile(JobArgs { args }) => jobs::facile().args(args).run::<FacileProducer>(),
        Command::Particlenet(JobArgs { args }) => {
            jobs::particlenet().args(args).run::<ParticleNetProducer>()
        }
    }
}
