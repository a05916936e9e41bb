//! The rules on how tensors flow through an ensemble, which need only its own config.

use std::collections::{HashMap, HashSet};

use sonic_schema::{Config, Entry, Message};
use sonic_text::{quoted, suggest};

use super::review::Review;

/// One of an ensemble's steps.
pub(super) struct Step<'a> {
    pub(super) entry: &'a Entry,
    pub(super) inputs: Vec<Link<'a>>,
    pub(super) outputs: Vec<Link<'a>>,
}

/// A pair of an `input_map` or an `output_map`.
pub(super) struct Link<'a> {
    /// The tensor's name in the step's model.
    pub(super) key: &'a Entry,
    /// The tensor's name in the ensemble.
    pub(super) value: &'a Entry,
}

/// The steps as written, and the order in which they can run.
pub(super) struct Steps<'a> {
    pub(super) all: Vec<Step<'a>>,
    pub(super) order: Vec<usize>,
}

/// For each tensor, the position of the step that writes it, and where the config says so.
type Writers<'a> = HashMap<&'a str, (usize, &'a Entry)>;

impl<'a> Step<'a> {
    fn new(entry: &'a Entry) -> Self {
        let link = |pair: &'a Entry| Link {
            key: pair.place_of("key"),
            value: pair.place_of("value"),
        };
        let links = |map| entry.message().map(map).into_values().map(link).collect();
        Self {
            entry,
            inputs: links("input_map"),
            outputs: links("output_map"),
        }
    }
}

pub(super) fn model_names(config: &Config) -> impl Iterator<Item = &str> {
    let steps = config.root().message("ensemble_scheduling").all("step");
    steps.map(|step| step.message().text("model_name"))
}

/// The names of the ensemble's own inputs or outputs.
pub(super) fn tensor_names<'a>(root: &'a Message, side: &'static str) -> Vec<&'a Entry> {
    let tensors = root.all(side).map(Entry::message);
    tensors.filter_map(|tensor| tensor.set("name")).collect()
}

/// Returns the steps, if the model is an ensemble that has some.
pub(super) fn check<'a>(review: &mut Review<'a>) -> Option<Steps<'a>> {
    let root = review.root;
    let platform = root.get("platform").filter(|own| own.text() == "ensemble");
    let Some(scheduling) = root.get("ensemble_scheduling") else {
        let message = "an ensemble needs `ensemble_scheduling`";
        review.refuse(platform?, message, "list its steps there");
        return None;
    };
    if platform.is_none() {
        let message = "`ensemble_scheduling` needs `platform: \"ensemble\"`";
        review.refuse(scheduling, message, "set that, and no `backend`");
    }
    for field in ["instance_group", "optimization", "model_warmup"] {
        if let Some(entry) = root.get(field) {
            let message = format!("an ensemble cannot have `{field}`");
            review.refuse(entry, message, "set it in the configs of its steps");
        }
    }

    let steps: Vec<_> = scheduling.message().all("step").map(Step::new).collect();
    if steps.is_empty() {
        let message = "an ensemble needs at least one `step`";
        review.refuse(scheduling, message, "each step runs one model");
        return None;
    }
    for step in &steps {
        for field in ["model_name", "input_map", "output_map"] {
            if step.entry.message().set(field).is_none() {
                let help = "a step names a model, and maps at least one input and one output of it";
                review.refuse(step.entry, format!("this step has no `{field}`"), help);
            }
        }
    }
    let writers = check_writers(review, &steps);
    check_readers(review, &steps, &writers);
    let order = check_order(review, &steps, &writers);
    Some(Steps { all: steps, order })
}

/// Finds the step that each tensor waits for. The ensemble's inputs wait for none.
fn check_writers<'a>(review: &mut Review<'_>, steps: &[Step<'a>]) -> Writers<'a> {
    let mut writers = HashMap::new();
    for (index, step) in steps.iter().enumerate() {
        for Link { value, .. } in &step.outputs {
            if writers.insert(value.text(), (index, *value)).is_some() {
                let help = "give each output of a step its own name in the ensemble";
                refuse_tensor(review, value, "written twice", help);
            }
        }
    }
    for input in tensor_names(review.root, "input") {
        if let Some((_, value)) = writers.remove(input.text()) {
            let name = quoted(value.text());
            let message = format!("this step writes {name}, which is an input of the ensemble");
            let help = "Triton loads it, but the tensor then has two sources";
            review.warn(value, message, help);
        }
    }
    writers
}

/// Checks that every tensor comes from somewhere, and goes somewhere.
fn check_readers(review: &mut Review<'_>, steps: &[Step<'_>], writers: &Writers<'_>) {
    let [inputs, outputs] = ["input", "output"].map(|side| tensor_names(review.root, side));
    let read = steps.iter().flat_map(|step| &step.inputs);
    let read: Vec<_> = read.map(|link| link.value).collect();
    let written = steps.iter().flat_map(|step| &step.outputs);
    let written: Vec<_> = written.map(|link| link.value).collect();
    let (mapped, wanted) = (texts(&read, &written), texts(&read, &outputs));

    for &input in &inputs {
        if !mapped.contains(input.text()) || !wanted.contains(input.text()) {
            let name = quoted(input.text());
            let message = format!("no step reads the ensemble's input {name}");
            let help = "make it a `value` in an `input_map`, or remove it";
            review.refuse(input, message, help);
        }
    }
    for &tensor in &written {
        if writers.contains_key(tensor.text()) && !wanted.contains(tensor.text()) {
            let help = "leave it out of the `output_map` if nothing needs it";
            refuse_tensor(review, tensor, "neither read by a step nor an output", help);
        }
    }
    let available = texts(&inputs, &written);
    for tensor in read.iter().chain(&outputs) {
        if !available.contains(tensor.text()) && !review.report.is_full() {
            let names = inputs.iter().chain(&written).map(|name| name.text());
            let help = suggest(tensor.text(), names);
            let state = "neither written by a step nor an input";
            refuse_tensor(review, tensor, state, &help);
        }
    }
}

fn refuse_tensor(review: &mut Review<'_>, tensor: &Entry, state: &str, help: &str) {
    let message = format!("the tensor {} is {state}", quoted(tensor.text()));
    review.refuse(tensor, message, help);
}

fn texts<'a>(first: &[&'a Entry], second: &[&'a Entry]) -> HashSet<&'a str> {
    first.iter().chain(second).map(|name| name.text()).collect()
}

/// Sorts the steps so that each comes after the steps that it waits for, and reports a cycle.
fn check_order(review: &mut Review<'_>, steps: &[Step<'_>], writers: &Writers<'_>) -> Vec<usize> {
    let awaited = |step: usize| {
        let tensors = steps[step].inputs.iter().map(|link| link.value);
        tensors.filter_map(|tensor| Some((tensor, writers.get(tensor.text())?.0)))
    };
    let mut waiting = Vec::new();
    let mut followers = vec![Vec::new(); steps.len()];
    for step in 0..steps.len() {
        waiting.push(awaited(step).count());
        for (_, writer) in awaited(step) {
            followers[writer].push(step);
        }
    }
    let mut ready: Vec<_> = (0..steps.len()).filter(|&own| waiting[own] == 0).collect();
    let mut order = Vec::new();
    while let Some(step) = ready.pop() {
        order.push(step);
        for &follower in &followers[step] {
            waiting[follower] -= 1;
            if waiting[follower] == 0 {
                ready.push(follower);
            }
        }
    }

    // A step that is left waits for another that is left, so going back from one ends in a cycle.
    let mut seen = HashSet::new();
    let blocker = |step| awaited(step).find(|&(_, writer)| waiting[writer] > 0);
    let mut stuck = waiting.iter().position(|&count| count > 0);
    while let Some((tensor, writer)) = stuck.and_then(blocker) {
        stuck = seen.insert(writer).then_some(writer);
        if stuck.is_none() {
            let help = "an ensemble cannot loop; a Python model can";
            refuse_tensor(review, tensor, "needed to compute itself", help);
        }
    }
    order
}
