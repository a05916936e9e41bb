//! Triton's rules on ensembles, as far as they do not depend on the steps' own configs.

use std::collections::{BTreeMap, HashSet};

use super::Config;
use crate::diagnostic::{Report, quoted};
use crate::value::Entry;

impl Config {
    pub(super) fn check_ensemble(&self, report: &mut Report) {
        let platform = self
            .root
            .get("platform")
            .filter(|platform| platform.text() == "ensemble");
        match (platform, self.root.get("ensemble_scheduling")) {
            (Some(platform), None) => {
                report.push(self.error(&platform.span, "an ensemble needs `ensemble_scheduling`"));
            }
            (None, Some(scheduling)) => {
                report.push(self.error(
                    &scheduling.span,
                    "`ensemble_scheduling` needs `platform: \"ensemble\"`",
                ));
            }
            (Some(_), Some(scheduling)) => {
                for field in ["backend", "instance_group", "optimization", "model_warmup"] {
                    if let Some(entry) = self.root.set(field) {
                        let error =
                            self.error(&entry.span, format!("an ensemble cannot have `{field}`"));
                        report.push(error.help("set it in the configs of its steps"));
                    }
                }
                self.check_steps(scheduling, report);
            }
            (None, None) => {}
        }
    }

    fn check_steps(&self, scheduling: &Entry, report: &mut Report) {
        if scheduling.message().get("step").is_none() {
            return report
                .push(self.error(&scheduling.span, "an ensemble needs at least one `step`"));
        }
        let names = |side| {
            self.root
                .all(side)
                .filter_map(|tensor| tensor.message().set("name"))
        };
        let (mut written, mut read): (Vec<_>, Vec<_>) = (names("input").collect(), Vec::new());
        for step in scheduling.message().all("step") {
            for field in ["model_name", "input_map", "output_map"] {
                if step.message().set(field).is_none() {
                    report.push(self.error(&step.span, format!("this step has no `{field}`")));
                }
            }
            read.extend(mapped_tensors(step, "input_map"));
            written.extend(mapped_tensors(step, "output_map"));
        }
        read.extend(names("output"));

        let mut complain = |name: &Entry, problem| {
            report.push(self.error(
                &name.span,
                format!("in this ensemble, {} {problem}", quoted(name.text())),
            ));
        };
        let readers: HashSet<_> = read.iter().map(|name| name.text()).collect();
        let mut writers = HashSet::new();
        for name in written {
            if !writers.insert(name.text()) {
                complain(name, "has more than one source");
            } else if !readers.contains(name.text()) {
                complain(name, "is neither read by a step nor an output");
            }
        }
        for name in read
            .into_iter()
            .filter(|name| !writers.contains(name.text()))
        {
            complain(name, "is neither written by a step nor an input");
        }
    }
}

/// The ensemble's names for a step's tensors. Of two with one key, the later counts.
fn mapped_tensors<'a>(step: &'a Entry, map: &'static str) -> impl Iterator<Item = &'a Entry> {
    let pairs = step.message().all(map).map(Entry::message);
    let by_key: BTreeMap<_, _> = pairs
        .map(|pair| (pair.text("key"), pair.get("value")))
        .collect();
    by_key.into_values().flatten()
}
