//! Rules on single settings, many of which hold for one backend only.

use std::collections::HashSet;

use sonic_proto::schema::Kind;
use sonic_schema::Entry;
use sonic_text::{quoted, shown};

use super::data::inside;
use super::review::Review;
use crate::backend::{ONNX_RUNTIME, OPENVINO, PYTHON, PYTORCH, TENSORRT};

/// `model_file` is the name of the model's file in a version folder.
pub(super) fn check(review: &mut Review<'_>, model_file: &str) {
    check_tensors(review);
    check_batch_tensors(review);
    check_metrics(review);
    for group in review.root.all("instance_group") {
        check_instances(review, group);
    }
    let Some(backend) = review.backend else {
        return;
    };
    check_optional_inputs(review, backend);
    if backend == PYTHON {
        check_python(review, model_file);
    }
    let file = review.config.source().path();
    if backend == PYTORCH && !file.exists() {
        let message = format!("the backend `{backend}` cannot do without {}", shown(file));
        let help = "write one, with the model's inputs and outputs";
        review.refuse(None, message, help);
    }
}

fn check_tensors(review: &mut Review<'_>) {
    let root = review.root;
    let mut labelled = HashSet::new();
    let tensors = root.all("input").chain(root.all("output"));
    for tensor in tensors.map(Entry::message) {
        let name = quoted(tensor.text("name"));
        let rank = tensor.all("dims").count();
        if let Some(flag) = tensor.set("is_non_linear_format_io")
            && !matches!(rank, 0 | 3)
        {
            let message = format!("a non-linear format needs 3 `dims`, but {name} has {rank}");
            review.refuse(flag, message, "give channels, height and width in `dims`");
        }
        if let Some(labels) = tensor.set("label_filename")
            && !labelled.insert(tensor.text("name"))
        {
            let message = format!("output {name} has two label files");
            review.refuse(labels, message, "declare it once");
        }
    }
}

fn check_batch_tensors(review: &mut Review<'_>) {
    let root = review.root;
    for tensor in root.all("batch_input").chain(root.all("batch_output")) {
        check_kind(review, tensor);
    }
    for output in root.all("batch_output") {
        let mut seen = HashSet::new();
        for target in output.message().all("target_name") {
            if !seen.insert(target.text()) {
                let message = format!("this `batch_output` lists {} twice", quoted(target.text()));
                review.refuse(target, message, "remove one");
            }
        }
    }
}

/// The name of a message's `kind`. The text format lets any number stand for one.
fn check_kind(review: &mut Review<'_>, holder: &Entry) -> Option<&'static str> {
    let kind = holder.message().get("kind")?;
    let Kind::Enum(kinds) = kind.field.kind else {
        return None;
    };
    let number = kind.integer().try_into().ok();
    let name = number.and_then(|number| kinds.name_of(number));
    if name.is_none() {
        let message = format!("`{}` has no `kind` {}", holder.field.name, kind.integer());
        let help = format!("write a name, such as `{}`", kinds.values[0].0);
        review.refuse(kind, message, help);
    }
    name
}

fn check_instances(review: &mut Review<'_>, group: &Entry) {
    let only = match review.backend {
        Some(TENSORRT) => Some((TENSORRT, "KIND_GPU")),
        Some(OPENVINO) => Some((OPENVINO, "KIND_CPU")),
        _ => None,
    };
    if let Some((kind, (backend, only))) = check_kind(review, group).zip(only)
        && !["KIND_AUTO", only].contains(&kind)
    {
        let message = format!("the backend `{backend}` cannot run as `{kind}`");
        review.refuse(group.place_of("kind"), message, format!("use `{only}`"));
    }
    for gpu in group.message().all("gpus").filter(|gpu| gpu.integer() < 0) {
        let message = "a GPU's number cannot be negative";
        review.refuse(gpu, message, "leave `gpus` out to use every GPU");
    }
    for profile in group.message().all("profile") {
        let digits = profile.text().trim_ascii_start().trim_start_matches('+');
        if !digits.starts_with(|c: char| c.is_ascii_digit()) {
            let written = quoted(profile.text());
            let message = format!("a `profile` is a number from 0, not {written}");
            let help = "give its index in the TensorRT engine, as in \"0\"";
            review.refuse(profile, message, help);
        }
    }
}

/// ONNX Runtime takes the optional inputs that its network has a value for, so the network decides.
fn check_optional_inputs(review: &mut Review<'_>, backend: &str) {
    if matches!(backend, PYTHON | ONNX_RUNTIME) {
        return;
    }
    let inputs = review.root.all("input");
    for optional in inputs.filter_map(|input| input.message().set("optional")) {
        let message = format!("the backend `{backend}` takes no optional input");
        let help = "remove `optional`, and always send the input";
        review.refuse(optional, message, help);
    }
}

fn check_python(review: &mut Review<'_>, script: &str) {
    let (root, name) = (review.root, quoted(script));
    let place = root.set("default_model_filename");
    if script.strip_suffix(".py").is_none() {
        let message = format!("a Python model's file must end in `.py`, unlike {name}");
        let help = "name the script in `default_model_filename`";
        review.refuse(place.or(root.set("platform")), message, help);
    } else if script.matches('.').count() > 1 {
        let message = format!("Python cannot import {name}, as it has a second dot");
        review.refuse(place, message, "give the script another name");
    }
    let switch = review.parameter("FORCE_CPU_ONLY_INPUT_TENSORS");
    if let Some(switch) = switch.filter(|switch| !matches!(switch.text(), "yes" | "no")) {
        let written = quoted(switch.text());
        let message = format!("`FORCE_CPU_ONLY_INPUT_TENSORS` cannot be {written}");
        review.refuse(switch, message, "write \"yes\" or \"no\"");
    }
    // Any other path to an environment is on the server's machine.
    if let Some((folder, environment)) = review.folder.zip(review.parameter("EXECUTION_ENV_PATH"))
        && let Some(name) = environment.text().strip_prefix("$$TRITON_MODEL_DIRECTORY/")
        && let path = inside(folder, name)
        && !path.exists()
    {
        let message = format!("there is no Python environment {}", shown(&path));
        let help = "put it there, or remove `EXECUTION_ENV_PATH`";
        review.refuse(environment, message, help);
    }
}

/// `model_metrics` came after Triton 2.51.
fn check_metrics(review: &mut Review<'_>) {
    for control in review.root.message("model_metrics").all("metric_control") {
        for (holder, field) in [
            ("metric_identifier", "family"),
            ("histogram_options", "buckets"),
        ] {
            let written = control.message().message(holder);
            if written.set(field).is_none() && written.get("buckets").is_none() {
                let message = format!("this `metric_control` has no `{field}`");
                let help = format!("set it in `{holder}`");
                review.refuse(control.place_of(holder), message, help);
            }
        }
    }
}
