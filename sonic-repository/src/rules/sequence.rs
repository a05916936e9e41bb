//! The rules on `sequence_batching`.

use std::collections::HashSet;

use sonic_schema::{Entry, Kind, datatype_of};
use sonic_text::quoted;

use super::data;
use super::review::Review;
use crate::fields::{FLAG_VALUES, shapes_agree, type_name};

/// The kinds of control, in the order of their numbers.
const CONTROLS: [&str; 4] = [
    "CONTROL_SEQUENCE_START",
    "CONTROL_SEQUENCE_READY",
    "CONTROL_SEQUENCE_END",
    CORRELATION_ID,
];
const CORRELATION_ID: &str = "CONTROL_SEQUENCE_CORRID";

pub(super) fn check(review: &mut Review<'_>) {
    let Some(batching) = review.root.get("sequence_batching").map(Entry::message) else {
        return;
    };
    review.refuse_cache("a sequence model");
    if let Some(strategy) = review.parameter("TRITON_BATCH_STRATEGY_PATH") {
        let message = "a sequence model cannot have a batching strategy of its own";
        review.refuse(strategy, message, "remove this parameter");
    }
    let share = batching.message("direct").get("minimum_slot_utilization");
    if let Some(share) = share.filter(|share| share.float() < 0.0 || share.float() > 1.0) {
        let message = "`minimum_slot_utilization` must be from 0 to 1";
        let help = "it is a fraction of the batch, not a percentage";
        review.refuse(share, message, help);
    }
    check_controls(review, batching.all("control_input"));

    let mut initialised = HashSet::new();
    for state in batching.all("state") {
        let mut initial_states = state.message().all("initial_state");
        let Some(initial) = initial_states.next() else {
            continue;
        };
        let input = state.message().text("input_name");
        let name = quoted(input);
        for second in initial_states {
            let message = format!("the state {name} has more than one `initial_state`");
            review.refuse(second, message, "keep one");
        }
        if !initialised.insert(input) {
            let message = format!("two states have the `input_name` {name}");
            review.refuse(state.place_of("input_name"), message, "give each its own");
        }
        check_initial_state(review, &name, state, initial);
    }
}

fn check_controls<'a>(review: &mut Review<'_>, inputs: impl Iterator<Item = &'a Entry>) {
    let (mut names, mut kinds) = (HashSet::new(), HashSet::new());
    for input in inputs {
        let name = input.message().text("name");
        if name.is_empty() {
            let help = "name the tensor that the model reads it from";
            review.refuse(input, "this `control_input` has no `name`", help);
        } else if !names.insert(name) {
            let message = format!("two control inputs are named {}", quoted(name));
            review.refuse(input.place_of("name"), message, "give each its own name");
        }
        for control in input.message().all("control") {
            let number = usize::try_from(control.message().integer("kind"));
            let Some(&kind) = number.ok().and_then(|number| CONTROLS.get(number)) else {
                continue;
            };
            if !kinds.insert(kind) {
                let help = format!(
                    "each kind comes once, and a control with no `kind` is `{}`",
                    CONTROLS[0]
                );
                let message = format!("there are two controls of the kind `{kind}`");
                review.refuse(control.place_of("kind"), message, help);
            }
            check_control(review, control, kind);
        }
    }
}

fn check_control(review: &mut Review<'_>, control: &Entry, kind: &str) {
    let fields = control.message();
    let lists = FLAG_VALUES.iter().filter_map(|(list, _)| fields.get(list));
    let lists: Vec<_> = lists.collect();
    let help = "give the values for false and true once, as in `int32_false_true: [ 0, 1 ]`";
    let (place, message, help) = match (kind, lists.as_slice()) {
        (CORRELATION_ID, []) => {
            let sequences = Kind {
                sequence: datatype_of(fields),
                decoupled: false,
            };
            if sequences.id_name().is_some() {
                return;
            }
            let message = format!("a correlation id cannot be `{}`", type_name(fields));
            let help = "set `data_type` to an integer of 32 or 64 bits, or to `TYPE_STRING`";
            (control.place_of("data_type"), message, help)
        }
        (CORRELATION_ID, [list, ..]) => {
            let message = format!("a correlation id takes no `{}`", list.field.name);
            (*list, message, "give it a `data_type` instead")
        }
        (_, []) => {
            let message = format!("`{kind}` has no values for false and true");
            (control, message, help)
        }
        (_, [list]) if fields.all(list.field.name).count() == 2 => return,
        (_, [list]) => {
            let message = format!("`{}` needs exactly two values", list.field.name);
            (*list, message, help)
        }
        (_, [.., last]) => {
            let message = format!("`{kind}` has values of more than one type");
            (*last, message, help)
        }
    };
    review.refuse(place, message, help);
}

fn check_initial_state(review: &mut Review<'_>, name: &str, state: &Entry, initial: &Entry) {
    let (state, fields) = (state.message(), initial.message());
    let subject = format!("the `initial_state` of {name}");
    if fields.set("name").is_none() {
        let message = format!("{subject} has no `name`");
        review.refuse(initial, message, "any name will do");
    }
    let (own, wanted) = (type_name(fields), type_name(state));
    if own != wanted {
        let message = format!("{subject} is `{own}`, but the state is `{wanted}`");
        let help = "give both the same `data_type`";
        review.refuse(initial.place_of("data_type"), message, help);
    }
    let (own, wanted) = (fields.integers("dims"), state.integers("dims"));
    let help = "repeat the state's `dims`, with a size in place of each -1";
    if let Some(size) = fields.all("dims").find(|size| size.integer() < 0) {
        let message = format!("{subject} has a dimension of no fixed size");
        review.refuse(size, message, help);
    } else if !shapes_agree(&own, &wanted) {
        let message = format!("{subject} has the shape {own:?}, but the state has {wanted:?}");
        review.refuse(initial.place_of("dims"), message, help);
    }
    if let Some(file) = fields.get("data_file") {
        data::check_file(review, "initial_state", file, fields);
    } else if fields.get("zero_data").is_none() {
        let help = "set `zero_data: true`, or name a `data_file`";
        review.refuse(initial, format!("{subject} has no data"), help);
    }
}
