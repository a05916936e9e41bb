//! The figures of all rounds, their medians, and the ratios between them.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Value, json};

/// Figures by group and name.
#[derive(Default)]
pub(crate) struct Report {
    samples: BTreeMap<String, BTreeMap<String, Samples>>,
    ratios: BTreeMap<String, BTreeMap<String, Figure>>,
}

/// A figure of each round, in their order.
#[derive(Clone, Default)]
pub(crate) struct Samples(Vec<f64>);

/// A median or a ratio of medians, and the least and the most that a single round gave.
#[derive(Clone, Copy)]
struct Figure(f64, f64, f64);

impl Samples {
    pub(crate) fn median(&self) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
    }

    /// Combines the figures of each round.
    pub(crate) fn with(&self, other: &Self, combine: fn(f64, f64) -> f64) -> Self {
        let pairs = self.0.iter().zip(&other.0);
        Self(pairs.map(|(&own, &other)| combine(own, other)).collect())
    }

    fn around(&self, middle: f64) -> Figure {
        let extreme = |pick| self.0.iter().copied().reduce(pick).unwrap_or(middle);
        Figure(
            middle,
            extreme(f64::min as fn(_, _) -> _),
            extreme(f64::max),
        )
    }
}

impl Report {
    pub(crate) fn add(&mut self, group: &str, name: &str, sample: f64) {
        let group = self.samples.entry(group.to_owned()).or_default();
        group.entry(name.to_owned()).or_default().0.push(sample);
    }

    pub(crate) fn get(&self, group: &str, name: &str) -> Option<Samples> {
        self.samples.get(group)?.get(name).cloned()
    }

    /// Of the figures whose names begin so, the one with the least median.
    pub(crate) fn best(&self, group: &str, prefix: &str) -> Option<Samples> {
        let all = self.samples.get(group)?.iter();
        let named = all.filter_map(|(name, own)| name.starts_with(prefix).then_some(own));
        named
            .min_by(|a, b| a.median().total_cmp(&b.median()))
            .cloned()
    }

    pub(crate) fn add_ratio(&mut self, group: &str, name: &str, above: &Samples, below: &Samples) {
        let ratio = (above.with(below, |a, b| a / b)).around(above.median() / below.median());
        let group = self.ratios.entry(group.to_owned()).or_default();
        group.insert(name.to_owned(), ratio);
    }

    /// Each group, with its medians and then its ratios.
    fn figures(&self) -> impl Iterator<Item = (&String, Vec<(&String, Figure)>)> {
        self.samples.iter().map(|(group, all)| {
            let medians = all
                .iter()
                .map(|(name, own)| (name, own.around(own.median())));
            let ratios = self.ratios.get(group).into_iter().flatten();
            let ratios = ratios.map(|(name, own)| (name, *own));
            (group, medians.chain(ratios).collect())
        })
    }

    pub(crate) fn to_json(&self) -> Value {
        let mut all = json!({});
        for (group, figures) in self.figures() {
            for (name, Figure(middle, ..)) in figures {
                all[group][name] = json!((middle * 1000.0).round() / 1000.0);
            }
        }
        all
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Medians and ranges. A figure is in µs of CPU a request, unless its name says otherwise."
        )?;
        for (group, figures) in self.figures() {
            writeln!(f, "\n{group}")?;
            for (name, Figure(middle, least, most)) in figures {
                let digits = match middle {
                    ..1.0 => 3,
                    1.0..10.0 => 2,
                    _ => 1,
                };
                let range = format!("({least:.digits$} to {most:.digits$})");
                writeln!(f, "  {name:<44}{middle:>10.digits$}  {range}")?;
            }
        }
        Ok(())
    }
}
