//! The rules between an ensemble and the models that its steps run.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use sonic_schema::{Diagnostic, Entry, Message, Side};
use sonic_text::{count, quoted, shown, suggest};

use super::ensemble::{Link, Step, Steps, tensor_names};
use super::review::Review;
use super::step_model::{Form, StepModel};
use crate::fields::shapes_agree;

/// What became of the model that a step names.
pub(super) enum Lookup<'a> {
    Absent,
    /// The model is an ensemble that leads back to this one.
    Circular,
    /// The path of the model's config, and the first reason for refusing it.
    Refused(PathBuf, &'a Diagnostic),
    Loaded(&'a StepModel),
}

/// One of the places where an ensemble's tensor is given a type and a shape.
struct Use<'a> {
    form: &'a Form,
    batching: &'a [bool],
    place: &'a Entry,
    /// The step's model, or `None` for the ensemble itself.
    model: Option<&'a str>,
}

/// Returns whether the ensemble is decoupled, which only its steps decide.
pub(super) fn check<'a>(
    review: &mut Review<'a>,
    steps: &Steps<'a>,
    look_up: impl Fn(&str) -> Lookup<'a>,
) -> bool {
    let own = own_forms(review.root);
    let max_batch_size = review.root.get("max_batch_size");
    let batching = &[review.config.max_batch_size() > 0];
    // Triton compares each use of a tensor with the first.
    let mut first_uses = HashMap::new();
    for (place, form) in &own {
        first_uses.entry(place.text()).or_insert(Use {
            form,
            batching,
            place,
            model: None,
        });
    }

    let find = |step| find_model(review, step, &look_up);
    let models: Vec<_> = steps.all.iter().map(find).collect();
    for (step, model) in steps.all.iter().zip(&models) {
        let Some(model) = model.filter(|_| !review.report.is_full()) else {
            continue;
        };
        check_version(review, step, model);
        let name = step.entry.message().text("model_name");
        if let Some(size) = max_batch_size
            && (1..size.integer()).contains(&model.max_batch_size)
        {
            let (own, name, most) = (size.integer(), quoted(name), model.max_batch_size);
            let message = format!("the ensemble takes batches of {own}, but {name} only of {most}");
            let help = "lower the ensemble's `max_batch_size`, or raise the model's";
            review.refuse(size, message, help);
        }
        check_required(review, step, model);
        for (side, links) in [(Side::Input, &step.inputs), (Side::Output, &step.outputs)] {
            for link in links {
                let Some(form) = find_form(review, name, model, side, link) else {
                    continue;
                };
                let this = Use {
                    form,
                    batching: model.batching(),
                    place: link.value,
                    model: Some(name),
                };
                match first_uses.get(link.value.text()) {
                    Some(first) => compare(review, first, &this),
                    None => _ = first_uses.insert(link.value.text(), this),
                }
            }
        }
    }

    let unknown = models.iter().filter(|model| model.is_none()).count();
    if review.folder.is_none() && unknown > 0 {
        let steps = count(unknown, "step");
        review.notes.push(format!("{steps} not compared"));
    }
    unknown == 0 && check_streams(review, steps, &models)
}

/// An ensemble's steps see its tensors after any `reshape`.
fn own_forms(root: &Message) -> Vec<(&Entry, Form)> {
    let tensors = root.all("input").chain(root.all("output"));
    let forms = tensors.map(|tensor| {
        let mut form = Form::new(tensor.message());
        if let Some(reshape) = tensor.message().get("reshape") {
            form.dims = Some(reshape.message().integers("shape"));
        }
        (tensor.place_of("name"), form)
    });
    forms.collect()
}

fn find_model<'a>(
    review: &mut Review<'_>,
    step: &Step<'_>,
    look_up: impl Fn(&str) -> Lookup<'a>,
) -> Option<&'a StepModel> {
    let place = step.entry.message().set("model_name")?;
    let name = quoted(place.text());
    let (message, help) = match look_up(place.text()) {
        Lookup::Loaded(model) => return Some(model),
        // The config beside one that is checked alone may be a template, or out of date.
        Lookup::Absent | Lookup::Refused(..) if review.folder.is_none() => return None,
        Lookup::Absent => (
            format!("the repository has no model {name}"),
            "if it is in another of the server's repositories, give `check` that one too"
                .to_owned(),
        ),
        Lookup::Circular => (
            format!("this step runs {name}, which leads back to this ensemble"),
            "an ensemble cannot contain itself".to_owned(),
        ),
        Lookup::Refused(config, reason) => (
            format!("this step needs {name}, which Triton would refuse"),
            format!("see {}: {}", shown(&config), reason.message),
        ),
    };
    review.refuse(place, message, help);
    None
}

fn check_version(review: &mut Review<'_>, step: &Step<'_>, model: &StepModel) {
    let fields = step.entry.message();
    let wanted = fields.integer("model_version");
    let loaded = match &model.versions {
        Some(loaded) if wanted != -1 && !loaded.contains(&wanted) => loaded,
        _ => return,
    };
    let name = quoted(fields.text("model_name"));
    let message = match fields.get("model_version") {
        Some(_) => format!("this step needs version {wanted} of {name}, which is not loaded"),
        None => {
            format!("a step with no `model_version` needs version 0 of {name}, which is not loaded")
        }
    };
    let help =
        format!("Triton loads the versions {loaded:?}; `model_version: -1` takes the latest");
    review.refuse(step.entry.place_of("model_version"), message, help);
}

fn check_required(review: &mut Review<'_>, step: &Step<'_>, model: &StepModel) {
    let mapped: HashSet<_> = step.inputs.iter().map(|link| link.key.text()).collect();
    let place = step.entry.place_of("model_name");
    for input in &model.required {
        if !mapped.contains(input.as_str()) {
            let (name, input) = (quoted(place.text()), quoted(input));
            let message = format!("this step gives {name} no input {input}");
            let help = "every input that is not optional needs a `key` in the `input_map`";
            review.refuse(place, message, help);
        }
    }
}

fn find_form<'a>(
    review: &mut Review<'_>,
    name: &str,
    model: &'a StepModel,
    side: Side,
    link: &Link<'_>,
) -> Option<&'a Form> {
    let forms = match side {
        Side::Input => &model.inputs,
        Side::Output => &model.outputs,
    };
    let key = link.key.text();
    let form = forms.get(key);
    if form.is_none() && !review.report.is_full() {
        let (name, tensor) = (quoted(name), quoted(key));
        let message = format!("the config of {name} has no {side} {tensor}");
        if !model.is_open {
            let help = suggest(key, forms.keys().map(String::as_str));
            review.refuse(link.key, message, help);
        } else if !forms.is_empty() {
            let help = "Triton refuses the ensemble unless the model's backend adds it";
            review.warn(link.key, message, help);
        }
    }
    form
}

fn compare(review: &mut Review<'_>, first: &Use<'_>, this: &Use<'_>) {
    let data_types = (&this.form.data_type, &first.form.data_type);
    let (here, there) = match (data_types, (&this.form.dims, &first.form.dims)) {
        ((Some(here), Some(there)), _) if here != there => {
            (format!("`{here}`"), format!("`{there}`"))
        }
        (_, (Some(here), Some(there))) => {
            let heres = full_shapes(here, this.batching);
            let theres = full_shapes(there, first.batching);
            // A model that does not batch may take the batch axis as its first dimension.
            let agrees = |here: &Vec<_>| theres.iter().any(|there| shapes_agree(here, there));
            if shapes_agree(here, there) || heres.iter().any(agrees) {
                return;
            }
            (format!("{:?}", heres[0]), format!("{:?}", theres[0]))
        }
        _ => return,
    };
    let name = quoted(this.place.text());
    let [ours, theirs] = [this, first].map(|own| own.model.map_or("the ensemble".into(), quoted));
    let message = format!("the tensor {name} is {here} for {ours}, but {there} for {theirs}");
    let source = review.config.source();
    let error = Diagnostic::error(message)
        .at(source, this.place.span.clone())
        .labelled(source, first.place.span.clone(), format!("{there} here"))
        .help("an ensemble passes tensors on unchanged, so make the configs agree");
    review.report.push(error);
}

fn full_shapes(dims: &[i64], batching: &[bool]) -> Vec<Vec<i64>> {
    let full = |&batches: &bool| [batches.then_some(-1).as_slice(), dims].concat();
    batching.iter().map(full).collect()
}

/// Each decoupled step starts a stream of responses, and Triton cannot pair up tensors from two.
/// Returns whether there is any stream.
fn check_streams(
    review: &mut Review<'_>,
    steps: &Steps<'_>,
    models: &[Option<&StepModel>],
) -> bool {
    let help = "after a decoupled step, use only what comes from that step";
    // The decoupled step that each tensor comes from, or `None` if it comes once a request.
    let mut streams = HashMap::new();
    for input in tensor_names(review.root, "input") {
        streams.insert(input.text(), None);
    }
    for &index in &steps.order {
        let step = &steps.all[index];
        let (stream, odd) = common_stream(&streams, step.inputs.iter().map(|link| link.value));
        if let Some(odd) = odd {
            let message = "this step mixes tensors from a decoupled model with others";
            review.refuse(odd, message, help);
        }
        let is_decoupled = models[index].is_some_and(|model| model.is_decoupled);
        let stream = is_decoupled.then_some(index).or(stream);
        for link in &step.outputs {
            streams.entry(link.value.text()).or_insert(stream);
        }
    }
    if let (_, Some(odd)) = common_stream(&streams, tensor_names(review.root, "output")) {
        let message = "the ensemble's outputs mix tensors from a decoupled model with others";
        review.refuse(odd, message, help);
    }

    let is_decoupled = streams.values().any(Option::is_some);
    // An ensemble that says so itself has been refused already.
    if is_decoupled && review.config.decoupled().is_none() {
        review.refuse_cache("an ensemble with a decoupled step");
    }
    is_decoupled
}

/// The stream of the first of these tensors, and a tensor that is of another.
fn common_stream<'a>(
    streams: &HashMap<&str, Option<usize>>,
    tensors: impl IntoIterator<Item = &'a Entry>,
) -> (Option<usize>, Option<&'a Entry>) {
    let tensors = tensors.into_iter();
    let mut known = tensors.filter_map(|tensor| Some((*streams.get(tensor.text())?, tensor)));
    let first = known.next().and_then(|(stream, _)| stream);
    let odd = known.find(|&(stream, _)| stream != first);
    (first, odd.map(|(_, tensor)| tensor))
}
