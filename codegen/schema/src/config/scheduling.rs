//! Triton's rules on batching and instances. Breaking one leaves the signature as it is.

use std::collections::BTreeSet;

use sonic_proto::schema::DATA_TYPE;

use super::rules::ONLY_TENSORRT;
use super::{BackendTraits, Config, Side};
use crate::diagnostic::{Report, quoted, suggest};
use crate::value::{Entry, Message};

const KIND_CPU: i64 = 2;
const KIND_MODEL: i64 = 3;

impl Config {
    pub(super) fn check_scheduling(&self, backend: BackendTraits, report: &mut Report) {
        let batching = self.root.message("dynamic_batching");
        self.check_preferred_sizes(batching, report);
        self.check_preferred_sizes(
            self.root.message("sequence_batching").message("oldest"),
            report,
        );
        self.check_priorities(batching, report);
        self.check_ordering(batching, report);
        self.check_batch_tensors(backend, report);
        self.check_instances(backend, report);

        if let Some(cache) = self
            .root
            .message("response_cache")
            .set("enable")
            .filter(|_| self.decoupled().is_some())
        {
            let error = self.error(
                &cache.span,
                "a decoupled model cannot use the response cache",
            );
            report.push(error.help("remove `response_cache`"));
        }
    }

    fn check_preferred_sizes(&self, batching: &Message, report: &mut Report) {
        let max = self.max_batch_size();
        for size in batching.all("preferred_batch_size") {
            if !(1..=max).contains(&size.integer()) {
                let message = format!(
                    "a preferred batch size must be from 1 to `max_batch_size`, which is {max}"
                );
                let help = "remove this size, or raise `max_batch_size`";
                report.push(self.error(&size.span, message).help(help));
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
                let help =
                    "with `priority_levels`, set `default_priority_level` too; 1 is the highest";
                report.push(
                    self.error(&level.unwrap_or(holder).span, message)
                        .help(help),
                );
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
            let error = self
                .error(
                    &reorders.span,
                    format!("this `{}` would reorder requests", reorders.field.name),
                )
                .help("remove one of the two");
            report.push(error.labelled(
                &self.source,
                ordering.span.clone(),
                "but their order is to be kept",
            ));
        }
    }

    fn check_batch_tensors(&self, backend: BackendTraits, report: &mut Report) {
        let names = |side| {
            self.tensors(side)
                .iter()
                .map(|tensor| tensor.name)
                .collect::<BTreeSet<_>>()
        };
        let (inputs, outputs) = (names(Side::Input), names(Side::Output));
        for derived in self
            .root
            .all("batch_input")
            .chain(self.root.all("batch_output"))
        {
            let (kind, fields) = (derived.field.name, derived.message());
            if fields.all("source_input").count() != 1 {
                report.push(
                    self.error(
                        &derived.span,
                        format!("a `{kind}` needs exactly one `source_input`"),
                    )
                    .help("name the input that it is worked out from"),
                );
            }
            let sources = fields
                .all("source_input")
                .map(|name| (name, Side::Input, &inputs));
            let targets = fields.all("target_name").filter(|_| kind == "batch_output");
            for (name, side, known) in
                sources.chain(targets.map(|name| (name, Side::Output, &outputs)))
            {
                let may_be_added = backend.completes_tensors && known.is_empty();
                if !known.contains(name.text()) && !may_be_added && !report.is_full() {
                    report.push(
                        self.error(
                            &name.span,
                            format!("the model has no {side} {}", quoted(name.text())),
                        )
                        .help(suggest(name.text(), known.iter().copied())),
                    );
                }
            }
            let datatype = fields
                .integer("data_type")
                .try_into()
                .ok()
                .and_then(|number| DATA_TYPE.name_of(number));
            if kind == "batch_input" && !matches!(datatype, Some("TYPE_INT32" | "TYPE_FP32")) {
                let place = fields.get("data_type").unwrap_or(derived);
                report.push(
                    self.error(
                        &place.span,
                        "a `batch_input` is `TYPE_INT32` or `TYPE_FP32`",
                    )
                    .help("set its `data_type` to the one that the network takes"),
                );
            }
        }
    }

    fn check_instances(&self, backend: BackendTraits, report: &mut Report) {
        let may_be_tensorrt = backend.is_tensorrt.unwrap_or(
            self.is_tensorrt() || (self.platform().is_empty() && self.backend().is_empty()),
        );
        for group in self.root.all("instance_group").map(Entry::message) {
            if let (Some(gpu), KIND_CPU | KIND_MODEL) = (group.get("gpus"), group.integer("kind")) {
                report.push(
                    self.error(&gpu.span, "`KIND_CPU` and `KIND_MODEL` take no `gpus`")
                        .help("remove `gpus`, or use `KIND_GPU`"),
                );
            }
            if let Some(profile) = group.get("profile").filter(|_| !may_be_tensorrt) {
                report.push(
                    self.error(
                        &profile.span,
                        "`profile` needs the platform `tensorrt_plan`",
                    )
                    .help(ONLY_TENSORRT),
                );
            }
        }
    }
}
