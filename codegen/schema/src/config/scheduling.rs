//! Triton's rules on batching and instances. Breaking one leaves the signature as it is.

use std::collections::BTreeSet;

use super::rules::ONLY_TENSORRT;
use super::{BackendTraits, Config, datatype_of};
use crate::diagnostic::{Report, quoted, suggest};
use crate::value::{Entry, Message};
use crate::{Datatype, Side};

const KIND_CPU: i64 = 2;
const KIND_MODEL: i64 = 3;

pub(super) fn check(config: &Config, backend: BackendTraits, report: &mut Report) {
    let mut checker = Checker {
        config,
        backend,
        report,
    };
    let batching = config.root.message("dynamic_batching");
    checker.preferred_sizes(batching);
    checker.preferred_sizes(config.root.message("sequence_batching").message("oldest"));
    checker.priorities(batching);
    checker.ordering(batching);
    checker.batch_tensors();
    checker.instances();

    let cache = config.root.message("response_cache").set("enable");
    if let Some(cache) = cache.filter(|_| config.decoupled().is_some()) {
        let message = "a decoupled model cannot use the response cache";
        checker.refuse(cache, message, "remove `response_cache`");
    }
}

struct Checker<'a> {
    config: &'a Config,
    backend: BackendTraits,
    report: &'a mut Report,
}

impl Checker<'_> {
    fn refuse(&mut self, culprit: &Entry, message: &str, help: &str) {
        let error = self.config.error(&culprit.span, message);
        self.report.push(error.help(help));
    }

    fn preferred_sizes(&mut self, batching: &Message) {
        let max = self.config.max_batch_size();
        for size in batching.all("preferred_batch_size") {
            if !(1..=max).contains(&size.integer()) {
                let message = format!(
                    "a preferred batch size must be from 1 to `max_batch_size`, which is {max}"
                );
                let help = "remove this size, or raise `max_batch_size`";
                self.refuse(size, &message, help);
            }
        }
    }

    fn priorities(&mut self, batching: &Message) {
        let Some(levels) = batching.set("priority_levels") else {
            return;
        };
        let queues = batching.all("priority_queue_policy");
        let queues = queues.map(|queue| (queue, queue.message().get("key")));
        for (holder, level) in queues.chain([(levels, batching.get("default_priority_level"))]) {
            if !level.is_some_and(|level| (1..=levels.integer()).contains(&level.integer())) {
                let message = format!(
                    "`default_priority_level` and each queue's key must be from 1 to `priority_levels`, which is {}",
                    levels.integer()
                );
                let help =
                    "with `priority_levels`, set `default_priority_level` too; 1 is the highest";
                self.refuse(level.unwrap_or(holder), &message, help);
            }
        }
    }

    fn ordering(&mut self, batching: &Message) {
        let Some(ordering) = batching.set("preserve_ordering") else {
            return;
        };
        let delays = (batching.all("priority_queue_policy"))
            .map(|queue| queue.message().message("value"))
            .chain([batching.message("default_queue_policy")])
            .filter(|queue| queue.set("default_timeout_microseconds").is_some())
            .filter_map(|queue| queue.set("timeout_action"));
        let levels = batching.get("priority_levels");
        for reorders in delays.chain(levels.filter(|levels| levels.integer() > 1)) {
            let message = format!("this `{}` would reorder requests", reorders.field.name);
            let (source, kept) = (&self.config.source, ordering.span.clone());
            let error = self.config.error(&reorders.span, message);
            let error = error.labelled(source, kept, "but their order is to be kept");
            self.report.push(error.help("remove one of the two"));
        }
    }

    fn batch_tensors(&mut self) {
        let config = self.config;
        let names = |side| config.tensors(side).iter().map(|own| own.name).collect();
        let [inputs, outputs]: [BTreeSet<_>; 2] = [Side::Input, Side::Output].map(names);
        for derived in (config.root.all("batch_input")).chain(config.root.all("batch_output")) {
            let (kind, fields) = (derived.field.name, derived.message());
            if fields.all("source_input").count() != 1 {
                let message = format!("a `{kind}` needs exactly one `source_input`");
                let help = "name the input that it is worked out from";
                self.refuse(derived, &message, help);
            }
            for name in fields.all("source_input") {
                self.require(name, Side::Input, &inputs);
            }
            if kind == "batch_output" {
                for name in fields.all("target_name") {
                    self.require(name, Side::Output, &outputs);
                }
            } else if !matches!(datatype_of(fields), Some(Datatype::Int32 | Datatype::Fp32)) {
                let message = "a `batch_input` is `TYPE_INT32` or `TYPE_FP32`";
                let help = "set its `data_type` to the one that the network takes";
                self.refuse(derived.place_of("data_type"), message, help);
            }
        }
    }

    /// Refuses a name that none of the `known` tensors of a side has.
    fn require(&mut self, name: &Entry, side: Side, known: &BTreeSet<&str>) {
        let may_be_added = self.backend.completes_tensors && known.is_empty();
        if !known.contains(name.text()) && !may_be_added && !self.report.is_full() {
            let message = format!("the model has no {side} {}", quoted(name.text()));
            self.refuse(name, &message, &suggest(name.text(), known.iter().copied()));
        }
    }

    fn instances(&mut self) {
        let config = self.config;
        let is_unsaid = config.platform().is_empty() && config.backend().is_empty();
        let may_be_tensorrt =
            (self.backend.is_tensorrt).unwrap_or(config.is_tensorrt() || is_unsaid);
        for group in config.root.all("instance_group").map(Entry::message) {
            if let (Some(gpu), KIND_CPU | KIND_MODEL) = (group.get("gpus"), group.integer("kind")) {
                let message = "`KIND_CPU` and `KIND_MODEL` take no `gpus`";
                self.refuse(gpu, message, "remove `gpus`, or use `KIND_GPU`");
            }
            if let Some(profile) = group.get("profile").filter(|_| !may_be_tensorrt) {
                let message = "`profile` needs the platform `tensorrt_plan`";
                self.refuse(profile, message, ONLY_TENSORRT);
            }
        }
    }
}
