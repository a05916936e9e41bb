//! Triton's rules on batching and ensembles. Breaking one leaves the signature as it is.

use super::Config;
use crate::diagnostic::Report;

impl Config {
    pub(super) fn check_scheduling(&self, report: &mut Report) {
        self.check_dynamic_batching(report);
        self.check_ensemble(report);
    }

    fn check_dynamic_batching(&self, report: &mut Report) {
        let batching = self.root.message("dynamic_batching");
        let max = self.max_batch_size();
        for size in batching.all("preferred_batch_size") {
            if !(1..=max).contains(&size.integer()) {
                let message = format!(
                    "a preferred batch size must be from 1 to `max_batch_size`, which is {max}"
                );
                report.push(self.error(&size.span, message));
            }
        }

        let Some(levels) = batching.set("priority_levels") else {
            return;
        };
        let queues = batching
            .all("priority_queue_policy")
            .map(|queue| (queue, queue.message().get("key")));
        for (holder, level) in queues.chain([(levels, batching.get("default_priority_level"))]) {
            if !level.is_some_and(|level| (1..=levels.integer()).contains(&level.integer())) {
                let message = format!(
                    "`default_priority_level` and each queue's key must be from 1 to `priority_levels`, which is {}",
                    levels.integer()
                );
                report.push(self.error(&level.unwrap_or(holder).span, message));
            }
        }
    }

    fn check_ensemble(&self, report: &mut Report) {
        let platform = self.root.get("platform").filter(|p| p.text() == "ensemble");
        match (platform, self.root.get("ensemble_scheduling")) {
            (Some(platform), None) => {
                report.push(self.error(&platform.span, "an ensemble needs `ensemble_scheduling`"));
            }
            (None, Some(scheduling)) => {
                let message = "`ensemble_scheduling` needs `platform: \"ensemble\"`";
                report.push(self.error(&scheduling.span, message));
            }
            (Some(_), Some(scheduling)) => {
                if scheduling.message().get("step").is_none() {
                    report.push(
                        self.error(&scheduling.span, "an ensemble needs at least one `step`"),
                    );
                }
                for field in ["instance_group", "optimization", "model_warmup"] {
                    if let Some(entry) = self.root.get(field) {
                        let error =
                            self.error(&entry.span, format!("an ensemble cannot have `{field}`"));
                        report.push(error.help("set it in the configs of its steps"));
                    }
                }
            }
            (None, None) => {}
        }
    }
}
