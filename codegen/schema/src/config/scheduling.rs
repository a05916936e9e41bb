//! Triton's rules on batching and instances. Breaking one leaves the signature as it is.

use std::collections::HashSet;

use sonic_proto::schema::DATA_TYPE;

use super::{Config, Side};
use crate::diagnostic::{Report, quoted};
use crate::value::{Entry, Message};

const KIND_CPU: i64 = 2;
const KIND_MODEL: i64 = 3;

impl Config {
    pub(super) fn check_scheduling(&self, report: &mut Report) {
        let batching = self.root.message("dynamic_batching");
        self.check_preferred_sizes(batching, report);
        self.check_priorities(batching, report);
        self.check_ordering(batching, report);
        self.check_batch_tensors(report);
        self.check_instances(report);

        let is_decoupled = self
            .root
            .message("model_transaction_policy")
            .set("decoupled")
            .is_some();
        if let Some(cache) = self
            .root
            .message("response_cache")
            .set("enable")
            .filter(|_| is_decoupled)
        {
            report.push(self.error(
                &cache.span,
                "a decoupled model cannot use the response cache",
            ));
        }
    }

    fn check_preferred_sizes(&self, batching: &Message, report: &mut Report) {
        let max = self.max_batch_size();
        for size in batching.all("preferred_batch_size") {
            if !(1..=max).contains(&size.integer()) {
                let message = format!(
                    "a preferred batch size must be from 1 to `max_batch_size`, which is {max}"
                );
                report.push(self.error(&size.span, message));
            }
        }
    }

    fn check_priorities(&self, batching: &Message, report: &mut Report) {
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

    fn check_ordering(&self, batching: &Message, report: &mut Report) {
        let Some(ordering) = batching.set("preserve_ordering") else {
            return;
        };
        let queues = batching
            .all("priority_queue_policy")
            .map(|queue| queue.message().message("value"));
        let delays = queues
            .chain([batching.message("default_queue_policy")])
            .filter(|queue| queue.set("default_timeout_microseconds").is_some())
            .filter_map(|queue| queue.set("timeout_action"));
        for reorders in delays.chain(
            batching
                .get("priority_levels")
                .filter(|levels| levels.integer() > 1),
        ) {
            let error = self.error(
                &reorders.span,
                format!("this `{}` would reorder requests", reorders.field.name),
            );
            report.push(error.labelled(
                &self.source,
                ordering.span.clone(),
                "but their order is to be kept",
            ));
        }
    }

    fn check_batch_tensors(&self, report: &mut Report) {
        let names = |side| {
            self.tensors(side)
                .iter()
                .map(|tensor| tensor.name)
                .collect::<HashSet<_>>()
        };
        let (inputs, outputs) = (names(Side::Input), names(Side::Output));
        for derived in self
            .root
            .all("batch_input")
            .chain(self.root.all("batch_output"))
        {
            let (kind, fields) = (derived.field.name, derived.message());
            if fields.all("source_input").count() != 1 {
                report.push(self.error(
                    &derived.span,
                    format!("a `{kind}` needs exactly one `source_input`"),
                ));
            }
            let sources = fields
                .all("source_input")
                .map(|name| (name, Side::Input, &inputs));
            let targets = fields.all("target_name").filter(|_| kind == "batch_output");
            for (name, side, known) in
                sources.chain(targets.map(|name| (name, Side::Output, &outputs)))
            {
                if !known.contains(name.text()) {
                    report.push(self.error(
                        &name.span,
                        format!("the model has no {side} {}", quoted(name.text())),
                    ));
                }
            }
            let datatype = fields
                .integer("data_type")
                .try_into()
                .ok()
                .and_then(|number| DATA_TYPE.name_of(number));
            if kind == "batch_input" && !matches!(datatype, Some("TYPE_INT32" | "TYPE_FP32")) {
                let place = fields.get("data_type").unwrap_or(derived);
                report.push(self.error(
                    &place.span,
                    "a `batch_input` is `TYPE_INT32` or `TYPE_FP32`",
                ));
            }
        }
    }

    fn check_instances(&self, report: &mut Report) {
        let may_be_tensorrt =
            self.is_tensorrt() || (self.platform().is_empty() && self.backend().is_empty());
        for group in self.root.all("instance_group").map(Entry::message) {
            if let (Some(gpu), KIND_CPU | KIND_MODEL) = (group.get("gpus"), group.integer("kind")) {
                report.push(self.error(&gpu.span, "`KIND_CPU` and `KIND_MODEL` take no `gpus`"));
            }
            if let Some(profile) = group.get("profile").filter(|_| !may_be_tensorrt) {
                report.push(self.error(
                    &profile.span,
                    "`profile` needs the platform `tensorrt_plan`",
                ));
            }
        }
    }
}
