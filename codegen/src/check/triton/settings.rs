//! Rules on single settings, many of which hold for one backend only.

use std::collections::HashSet;

use sonic_proto::schema::Kind;
use sonic_schema::Entry;
use sonic_text::quoted;

use super::backend::{Backend, Engine};
use super::data::inside;
use super::review::Review;
use crate::console::shown;

pub(super) fn check(review: &mut Review<'_>, backend: &Backend<'_>) {
    check_tensors(review);
    check_batch_tensors(review);
    check_metrics(review);
    for group in review.root.all("instance_group") {
        check_instances(review, group, backend);
    }
    let Some(engine) = backend.engine else {
        return;
    };
    check_optional_inputs(review, engine);
    if engine == Engine::Python {
        check_python(review, backend.file);
    }
    let file = review.config.source().path();
    if engine == Engine::PyTorch && !file.exists() {
        let message = format!(
            "the backend `{}` cannot do without {}",
            engine.name(),
            shown(file)
        );
        review.refuse(
            None,
            message,
            "write one, with the model's inputs and outputs",
        );
    }
}

fn check_tensors(review: &mut Review<'_>) {
    let root = review.root;
    let mut labelled = HashSet::new();
    for tensor in root
        .all("input")
        .chain(root.all("output"))
        .map(Entry::message)
    {
        let name = quoted(tensor.text("name"));
        let rank = tensor.all("dims").count();
        if let Some(flag) = tensor
            .set("is_non_linear_format_io")
            .filter(|_| rank != 3 && rank != 0)
        {
            let message = format!("a non-linear format needs 3 `dims`, but {name} has {rank}");
            review.refuse(flag, message, "give channels, height and width in `dims`");
        }
        if let Some(labels) = tensor.set("label_filename")
            && !labelled.insert(tensor.text("name"))
        {
            review.refuse(
                labels,
                format!("output {name} has two label files"),
                "declare it once",
            );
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
    let name = kind
        .integer()
        .try_into()
        .ok()
        .and_then(|n| kinds.name_of(n));
    if name.is_none() {
        let message = format!("`{}` has no `kind` {}", holder.field.name, kind.integer());
        let help = format!("write a name, such as `{}`", kinds.values[0].0);
        review.refuse(kind, message, help);
    }
    name
}

fn check_instances(review: &mut Review<'_>, group: &Entry, backend: &Backend<'_>) {
    let only = match backend.engine {
        Some(engine @ Engine::TensorRt) => Some((engine, "KIND_GPU")),
        Some(engine @ Engine::OpenVino) => Some((engine, "KIND_CPU")),
        _ => None,
    };
    if let Some((kind, (engine, only))) = check_kind(review, group).zip(only)
        && !["KIND_AUTO", only].contains(&kind)
    {
        let message = format!("the backend `{}` cannot run as `{kind}`", engine.name());
        review.refuse(group.place_of("kind"), message, format!("use `{only}`"));
    }
    for gpu in group.message().all("gpus").filter(|gpu| gpu.integer() < 0) {
        review.refuse(
            gpu,
            "a GPU's number cannot be negative",
            "leave `gpus` out to use every GPU",
        );
    }
    for profile in group.message().all("profile") {
        let digits = profile.text().trim_ascii_start().trim_start_matches('+');
        if !digits.starts_with(|c: char| c.is_ascii_digit()) {
            let message = format!(
                "a `profile` is a number from 0, not {}",
                quoted(profile.text())
            );
            review.refuse(
                profile,
                message,
                "give its index in the TensorRT engine, as in \"0\"",
            );
        }
    }
}

/// ONNX Runtime takes those that its network has a value for, so the network decides.
fn check_optional_inputs(review: &mut Review<'_>, engine: Engine) {
    if matches!(engine, Engine::Python | Engine::OnnxRuntime) {
        return;
    }
    let inputs = review.root.all("input");
    for optional in inputs.filter_map(|input| input.message().set("optional")) {
        let message = format!("the backend `{}` takes no optional input", engine.name());
        review.refuse(
            optional,
            message,
            "remove `optional`, and always send the input",
        );
    }
}

fn check_python(review: &mut Review<'_>, script: &str) {
    if script.strip_suffix(".py").is_none() {
        let root = review.root;
        let place = root.set("default_model_filename").or(root.set("platform"));
        let message = format!(
            "a Python model's file must end in `.py`, unlike {}",
            quoted(script)
        );
        review.refuse(
            place,
            message,
            "name the script in `default_model_filename`",
        );
    } else if script.matches('.').count() > 1 {
        let message = format!(
            "Python cannot import {}, as it has a second dot",
            quoted(script)
        );
        let place = review.root.set("default_model_filename");
        review.refuse(place, message, "give the script another name");
    }
    let switch = review.parameter("FORCE_CPU_ONLY_INPUT_TENSORS");
    if let Some(switch) = switch.filter(|switch| !matches!(switch.text(), "yes" | "no")) {
        let message = format!(
            "`FORCE_CPU_ONLY_INPUT_TENSORS` cannot be {}",
            quoted(switch.text())
        );
        review.refuse(switch, message, "write \"yes\" or \"no\"");
    }
    // Any other path to an environment is on the server's machine.
    if let Some((folder, environment)) = review.folder.zip(review.parameter("EXECUTION_ENV_PATH"))
        && let Some(name) = environment.text().strip_prefix("$$TRITON_MODEL_DIRECTORY/")
        && !inside(folder, name).exists()
    {
        let message = format!(
            "there is no Python environment {}",
            shown(&inside(folder, name))
        );
        review.refuse(
            environment,
            message,
            "put it there, or remove `EXECUTION_ENV_PATH`",
        );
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
                review.refuse(
                    control.place_of(holder),
                    message,
                    format!("set it in `{holder}`"),
                );
            }
        }
    }
}
