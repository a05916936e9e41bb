//! What a load test prints and draws.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use sonic_client::BoxError;
use sonic_client::untyped::Model;
use sonic_text::{count, quoted, shown};

use super::advice::Advice;
use super::entries::Entries;
use super::flags::Bench;
use super::plot;
use super::point::Point;
use crate::console;
use crate::tool::print;

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}", shown(.0))]
struct PlotError(PathBuf, #[source] BoxError);

/// What `--json` prints.
#[derive(Serialize)]
pub(super) struct Report<'a> {
    pub(super) model: &'a str,
    pub(super) version: Option<String>,
    pub(super) servers: Vec<String>,
    pub(super) points: &'a [Point],
    pub(super) warnings: Vec<String>,
    pub(super) interrupted: bool,
    pub(super) settings: Option<Advice<'a>>,
}

impl Bench {
    pub(super) fn introduce(
        &self,
        model: &Model,
        servers: &[String],
        from: &Entries,
    ) -> Result<(), BoxError> {
        let values = match self.events {
            Some(_) => format!(
                "the events' entries ({}, in {})",
                from.len(),
                count(from.shapes(), "shape")
            ),
            None => "made-up values".to_owned(),
        };
        let (name, servers) = (quoted(model.name()), servers.join(", "));
        console::say(&format!("note: loading {name} on {servers} with {values}"));
        if !self.json {
            print(&Point::headings(!self.rate.is_empty()))?;
        }
        Ok(())
    }

    /// Prints a load's row at once, so that a long sweep can be watched.
    pub(super) fn show(&self, point: &Point, earlier: &[Point]) -> Result<(), BoxError> {
        if !self.json {
            print(&point.to_string())?;
        }
        if let Some(error) = &point.first_error
            && earlier.last().is_none_or(|last| last.failed == 0)
        {
            console::say(&format!("warning: a request failed: {error}"));
        }
        Ok(())
    }

    pub(super) fn conclude(&self, report: &Report<'_>) -> Result<(), BoxError> {
        let is_measured = report.points.iter().any(|point| point.answered > 0);
        if self.json {
            print(&serde_json::to_string(report)?)?;
        } else if let Some(advice) = &report.settings {
            print(&format!("\n{advice}"))?;
        } else if is_measured {
            print("\nNo settings are advised, since a cache answered or no load was sustained.")?;
        }
        if let Some(path) = self.plot.as_ref().filter(|_| is_measured) {
            let drawn = plot::draw(report.model, report.points);
            let saved = drawn.and_then(|svg| Ok(self.create(path)?.write_all(svg.as_bytes())?));
            saved.map_err(|why| PlotError(path.clone(), why))?;
        }
        Ok(())
    }

    /// A file may have appeared since the check, a whole sweep ago.
    fn create(&self, path: &Path) -> io::Result<File> {
        if self.overwrite {
            File::create(path)
        } else {
            File::create_new(path)
        }
    }
}
