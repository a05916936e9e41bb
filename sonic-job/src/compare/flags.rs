//! The flags that compare servers and measure ranges.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};

/// A resumed job and a Dask task see only some events, so their figures would mislead.
#[derive(Args, Clone, Default)]
#[command(
    about = None,
    long_about = None,
    group(ArgGroup::new("second_side").args(["compare", "compare_version"]).multiple(true))
)]
#[group(conflicts_with_all = ["resume", "dask"])]
pub(crate) struct CompareFlags {
    /// Also send each event to this server, and report how its outputs differ
    #[arg(long, value_name = "ADDR")]
    pub(super) compare: Option<String>,

    /// Compare with this version of the model, on the job's servers or that of --compare
    #[arg(long, value_name = "V")]
    pub(super) compare_version: Option<String>,

    /// Fail if a compared value differs by more than this
    #[arg(long, value_name = "X", requires = "second_side", value_parser = tolerance, allow_negative_numbers = true)]
    pub(super) tolerance: Option<f64>,

    /// Draw the compared values against each other
    #[arg(long, value_name = "FILE.svg", requires = "second_side", group = "written", value_parser = svg_file)]
    pub(crate) plot: Option<PathBuf>,

    /// Report each tensor's range, and the fixed-point integer bits that would hold it
    #[arg(long)]
    pub(super) ranges: bool,
}

impl CompareFlags {
    pub(crate) fn is_on(&self) -> bool {
        self.compares() || self.ranges
    }

    pub(super) fn compares(&self) -> bool {
        self.compare.is_some() || self.compare_version.is_some()
    }
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    match text.parse() {
        Ok(number) if (0.0..f64::INFINITY).contains(&number) => Ok(number),
        _ => Err("expected a number that is 0 or more"),
    }
}

/// Parses the value of `--plot`.
#[expect(clippy::missing_errors_doc, reason = "clap shows the error")]
pub fn svg_file(text: &str) -> Result<PathBuf, &'static str> {
    match Path::new(text).extension() {
        Some(ending) if ending.eq_ignore_ascii_case("svg") => Ok(text.into()),
        _ => Err("the picture is an SVG, so its name must end in .svg"),
    }
}
