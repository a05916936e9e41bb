//! The figures of all rounds, and their medians.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Value, json};

/// Sorted samples, by group and name.
#[derive(Default)]
pub(crate) struct Report(BTreeMap<String, BTreeMap<String, Vec<f64>>>);

impl Report {
    pub(crate) fn add(&mut self, group: &str, name: &str, sample: f64) {
        let samples = self
            .0
            .entry(group.to_owned())
            .or_default()
            .entry(name.to_owned())
            .or_default();
        samples.push(sample);
        samples.sort_by(f64::total_cmp);
    }

    pub(crate) fn median(&self, group: &str, name: &str) -> Option<f64> {
        Some(median(self.0.get(group)?.get(name)?))
    }

    pub(crate) fn to_json(&self) -> Value {
        let mut all = json!({});
        for (group, figures) in &self.0 {
            for (name, samples) in figures {
                all[group][name] = json!((median(samples) * 10.0).round() / 10.0);
            }
        }
        all
    }
}

fn median(sorted: &[f64]) -> f64 {
    f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Medians and ranges. A figure is in µs of CPU a request, unless its name says otherwise."
        )?;
        for (group, figures) in &self.0 {
            writeln!(f, "\n{group}")?;
            for (name, samples) in figures {
                let (least, most) = (samples[0], samples[samples.len() - 1]);
                let range = format!("({least:.1} to {most:.1})");
                write!(f, "  {name:<28}{:>10.1}  {range:<24}", median(samples))?;
                match self.median(group, "sonic") {
                    Some(ours) => writeln!(f, "{:5.2} × sonic", median(samples) / ours)?,
                    None => writeln!(f)?,
                }
            }
        }
        Ok(())
    }
}
