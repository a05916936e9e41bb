//! The command line of `sonic bench`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use sonic_job::host::ModelFlags;
use sonic_job::host::tool::{ServerFlags, binding, svg_file};

use crate::made_up::MadeUp;

/// The highest concurrency, and so what the client's own limit is raised to.
pub(super) const MOST_IN_FLIGHT: u64 = 1 << 16;

const MOST_ENTRIES: u64 = 1 << 24;
const LONGEST: Duration = Duration::from_hours(24);

#[derive(Args)]
#[command(
    mut_group("made_up", |group| group.conflicts_with("events")),
    after_help = "Examples:\n  \
        sonic bench resnet --server gpu1:8001\n  \
        sonic bench resnet events.parquet --server gpu1:8001 --plot resnet.svg\n  \
        sonic bench resnet --server gpu1:8001 --batch 8 --rate 100,200,400 --duration 10"
)]
pub(crate) struct Bench {
    /// A file of events, whose first entries are sent again and again [default: made-up values]
    #[arg(index = 2)]
    pub(super) events: Option<PathBuf>,

    #[command(flatten)]
    pub(super) servers: ServerFlags,

    /// Fill an input from this column of the events; repeatable
    #[arg(long, value_name = "FIELD=COLUMN", value_parser = binding, requires = "events")]
    pub(super) column: Vec<(String, String)>,

    /// The entries in a request [default: 1, 16, 256 and 4096, as far as the model takes them]
    #[arg(long, value_name = "N,N", value_delimiter = ',', value_parser = up_to(MOST_ENTRIES))]
    pub(super) batch: Vec<usize>,

    /// The requests in flight, or with --rate their limit [default: 1,4,16,64, or with --rate 1024]
    #[arg(long, value_name = "N,N", value_delimiter = ',', value_parser = up_to(MOST_IN_FLIGHT))]
    pub(super) concurrency: Vec<usize>,

    /// Send so many requests a second, and count each one's latency from when it was due
    #[arg(long, value_name = "R,R", value_delimiter = ',', value_parser = rate)]
    pub(super) rate: Vec<f64>,

    /// How long each load is measured
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = seconds)]
    pub(super) duration: Duration,

    /// How long each load runs before it is measured
    #[arg(long, value_name = "SECONDS", default_value = "0.25", value_parser = seconds)]
    pub(super) warm_up: Duration,

    #[command(flatten)]
    pub(super) made_up: MadeUp,

    /// Print the figures as one line of JSON
    #[arg(long)]
    pub(super) json: bool,

    /// Draw latency against throughput
    #[arg(long, value_name = "FILE.svg", value_parser = svg_file)]
    pub(super) plot: Option<PathBuf>,

    /// Replace --plot if it exists
    #[arg(long, requires = "plot")]
    pub(super) overwrite: bool,

    #[command(flatten)]
    pub(super) model: ModelFlags,
}

fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

fn rate(text: &str) -> Result<f64, &'static str> {
    (text.parse().ok())
        .filter(|rate| (0.01..=1e6).contains(rate))
        .ok_or("expected a number from 0.01 to 1000000")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = |seconds| Duration::try_from_secs_f64(seconds).ok();
    (text.parse().ok().and_then(time))
        .filter(|time| *time <= LONGEST)
        .ok_or("expected a number of seconds, up to a day's")
}
