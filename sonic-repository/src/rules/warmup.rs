//! The rules on `model_warmup`. Triton runs each sample as a request, and gives up if one fails.

use std::collections::HashMap;

use sonic_schema::{Datatype, Entry, Message, datatype_of};
use sonic_text::{quoted, shown};

use super::data;
use super::review::Review;
use crate::fields::{shapes_agree, type_name};

/// A config that `may_be_completed` may get its `max_batch_size` from the backend.
pub(super) fn check(review: &mut Review<'_>, may_be_completed: bool) {
    if review.config.is_ensemble() {
        return;
    }
    let inputs = || review.root.all("input").map(Entry::message);
    let declared: HashMap<_, _> = inputs().map(|input| (input.text("name"), input)).collect();
    let required = inputs().filter(|input| input.set("optional").is_none());
    let required: Vec<_> = required.map(|input| input.text("name")).collect();
    let max_batch_size = review.config.max_batch_size();
    let limit_is_known = review.backend.is_some() && (max_batch_size > 0 || !may_be_completed);

    for sample in review.root.all("model_warmup") {
        // Triton skips a sample of no requests, however wrong it is.
        let Some(size) = sample.message().set("batch_size") else {
            let message = "Triton skips this warm-up, as it has no `batch_size`".to_owned();
            review.warn(sample, message, "set `batch_size: 1`");
            continue;
        };
        if limit_is_known && size.integer() > max_batch_size.max(1) {
            let message = format!(
                "this warm-up's batch is larger than `max_batch_size`, which is {max_batch_size}"
            );
            let help = format!("use at most {}", max_batch_size.max(1));
            review.refuse(size, message, help);
        }
        let given = sample.message().map("inputs");
        // Triton only counts the inputs, so an optional one makes up for a required one.
        let counted = given.keys().filter(|name| declared.contains_key(*name));
        if counted.count() < required.len()
            && let Some(missing) = required.iter().find(|name| !given.contains_key(*name))
        {
            let message = format!("this warm-up lacks the input {}", quoted(missing));
            let help = "list every input that is not optional under `inputs`";
            review.refuse(sample, message, help);
        }
        for (name, pair) in given {
            let (input, declared) = (pair.place_of("value"), declared.get(name).copied());
            check_input(review, name, input, declared);
        }
    }
}

/// An input that is not `declared` may be a control or a state, which only the backend can tell.
fn check_input(review: &mut Review<'_>, name: &str, input: &Entry, declared: Option<&Message>) {
    let fields = input.message();
    let subject = format!("the warm-up's input {}", quoted(name));
    let (dims, own_type) = (fields.integers("dims"), type_name(fields));
    let wanted = declared.map_or(Vec::new(), |input| input.integers("dims"));
    let help = "repeat the input's `dims`, with no batch axis, and with a size in place of each -1";
    if let Some(size) = fields.all("dims").find(|size| size.integer() < 0) {
        let message = format!("{subject} has a dimension of no fixed size");
        review.refuse(size, message, help);
    } else if !wanted.is_empty() && !shapes_agree(&dims, &wanted) {
        let message = format!("{subject} has the shape {dims:?}, but the model takes {wanted:?}");
        review.refuse(input.place_of("dims"), message, help);
    }
    let typed = declared.filter(|input| input.set("data_type").is_some());
    if let Some(wanted) = typed.map(type_name).filter(|wanted| *wanted != own_type) {
        let message = format!("{subject} is `{own_type}`, but the model takes `{wanted}`");
        let help = "give both the same `data_type`";
        review.refuse(input.place_of("data_type"), message, help);
    }

    if let Some(file) = fields.get("input_data_file") {
        let count = data::element_count(fields);
        if let Some(path) = data::check_file(review, "warmup", file, fields)
            && declared.and_then(datatype_of) == Some(Datatype::Bytes)
            && !data::holds_strings(&path, count).unwrap_or(false)
        {
            let path = shown(&path);
            let message = format!("{path} does not hold the tensor's strings, {count} in all");
            let help = "put each string's length before it, in 4 bytes, little-endian";
            review.refuse(file, message, help);
        }
    } else if fields.get("zero_data").is_none() && fields.get("random_data").is_none() {
        let help = "set `zero_data: true` or `random_data: true`, or name an `input_data_file`";
        review.refuse(input, format!("{subject} has no data"), help);
    }
}
