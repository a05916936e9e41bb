//! The one rule of what a client survives. It is applied to a server on every connection, and to a
//! new config by `sonic-codegen check --against`.

use sonic_proto::inference::ModelConfig;
use sonic_proto::inference::model_config::SchedulingChoice;
use sonic_proto::inference::model_sequence_batching::control;
use sonic_proto::{DESIGN_PARAMETER, ENGINE_PARAMETER, numbered_datatype};

use super::assume::assume_tensors;
use super::tensors::{Side, Tensors};
use super::{Breaks, Change, Plan, ServedModel, Target};
use crate::convert::Registry;
use crate::failure::{Failure, Fault, printable};
use crate::settled::Converters;
use crate::tensor::Signature;
use crate::{Datatype, Result, Settings};

/// Plans the requests to a server, or fails with every change that it is refused for, one a line.
pub(crate) fn compare(
    target: &Target,
    served: &mut ServedModel,
    registry: &Registry,
) -> Result<Plan, Failure> {
    let assumption = assume_tensors(&mut served.metadata, target, registry);
    let (mut plan, changes) = survey(target, served, registry);
    plan.is_assumed = assumption.is_some();
    plan.warnings.extend(assumption);
    if let Err(reason) = &served.server {
        let warning = format!("it does not say what it is, so tensors go as JSON: {reason}");
        plan.warnings.push(warning);
    }
    let line = |change: Change| Some(format!("{}: {}", change.subject, change.refusal?));
    let refusals: Vec<_> = changes.into_iter().filter_map(line).collect();
    if refusals.is_empty() {
        return Ok(plan);
    }
    let list = refusals.join("\n    ");
    let message = format!("the server's model differs from the config:\n    {list}");
    Err(Failure::new(Fault::Mismatch, message))
}

/// What a client with this `signature` would find changed, if its server went from `old` to `new`.
///
/// # Errors
///
/// If the signature's version is none.
pub fn changes(
    signature: &'static Signature,
    old: ModelConfig,
    new: ModelConfig,
) -> Result<Vec<Change>> {
    let settings = Settings::new();
    let target = Target::new(signature, &settings)?;
    let meet = |config| survey(&target, &ServedModel::of(config), &settings.registry);
    let ((before, known), (after, mut changes)) = (meet(old), meet(new));
    // What holds of the old config too, such as a converter that only its user has, is no change.
    changes.retain(|change| !known.contains(change));
    if before.converters != after.converters {
        let summary = format!("{} is now {}", before.converters, after.converters);
        changes.push(Change::new("arithmetic", summary, Some(Breaks::Results)));
    }
    Ok(changes)
}

/// The plan is of use only if no change is refused.
fn survey(target: &Target, served: &ServedModel, registry: &Registry) -> (Plan, Vec<Change>) {
    let signature = target.signature;
    let config = served.config.as_ref().ok();
    let limit = config.map_or(signature.max_batch_size, |config| {
        usize::try_from(config.max_batch_size).unwrap_or(0)
    });
    let mut tensors = Tensors {
        target,
        served,
        registry,
        changes: Vec::from_iter(batch_limit(signature, limit)),
        warnings: Vec::new(),
        converters: Converters::new(served.parameter(DESIGN_PARAMETER)),
    };
    let inputs = tensors.plan(Side::Input, 0..signature.inputs.len());
    let outputs = tensors.plan(Side::Output, target.outputs.iter().copied());
    let (mut changes, mut warnings) = (tensors.changes, tensors.warnings);
    if let Some(config) = config {
        changes.extend(responses(signature, config));
        changes.extend(sequences(signature, config));
    }
    warnings.extend(checksums(signature, served, &mut changes));
    let plan = Plan {
        engine: served.parameter(ENGINE_PARAMETER).map(printable),
        model: target.name.clone(),
        version: served.version.clone().unwrap_or_default(),
        batches: signature.batches(),
        max_entries: signature.max_batch_size.min(limit).max(1),
        decoupled: signature.decoupled,
        inputs,
        outputs,
        converters: tensors.converters,
        spares_inputs: served.spares_inputs(),
        is_assumed: false,
        warnings,
        no_index: served.no_index.clone(),
    };
    (plan, changes)
}

fn batch_limit(signature: &Signature, theirs: usize) -> Option<Change> {
    const SUBJECT: &str = "max_batch_size";
    let ours = signature.max_batch_size;
    let fits = |&dim: &i64| usize::try_from(dim).is_ok_and(|dim| dim <= theirs);
    let mut first_dims = signature.inputs.iter().filter_map(|spec| spec.dims.first());
    // Entries of a batch are independent, and those of another axis need not be.
    let breaks = match (ours, theirs) {
        _ if ours == theirs => return None,
        (0, _) if !first_dims.all(fits) => Some(Breaks::Requests),
        (0, _) | (_, 0) => Some(Breaks::Results),
        // A step of a sequence has one entry.
        _ if ours < theirs || signature.sequence.is_some() => None,
        _ => {
            let summary = format!("{ours} is now {theirs}, and only a client that splits goes on");
            return Some(Change::new(SUBJECT, summary, Some(Breaks::Requests)));
        }
    };
    Some(Change::of_value(SUBJECT, (ours, theirs), breaks))
}

/// A stream suits any model.
fn responses(ours: &Signature, config: &ModelConfig) -> Option<Change> {
    let policy = config.model_transaction_policy.as_ref();
    match (ours.decoupled, policy.is_some_and(|own| own.decoupled)) {
        (false, true) => Some(Change::refused(
            "kind",
            "the model is now decoupled",
            Breaks::Requests,
            "the server's model is decoupled, but the config does not say so; \
             `#[sonic(decoupled)]` does",
        )),
        (true, false) => Some(Change::new("kind", "it is no longer decoupled", None)),
        _ => None,
    }
}

/// An ensemble's config does not show its steps' sequences.
fn sequences(ours: &Signature, config: &ModelConfig) -> Option<Change> {
    let batching = match &config.scheduling_choice {
        Some(SchedulingChoice::EnsembleScheduling(_)) => return None,
        Some(SchedulingChoice::SequenceBatching(own)) if own.iterative_sequence => return None,
        Some(SchedulingChoice::SequenceBatching(own)) => Some(own),
        _ => None,
    };
    match (ours.sequence, batching) {
        (None, None) => None,
        (Some(_), None) => Some(Change::refused(
            "kind",
            "the model no longer keeps a sequence's state",
            Breaks::Results,
            "the config is of a sequence model, but the server's keeps no state",
        )),
        (None, Some(_)) => Some(Change::refused(
            "kind",
            "the model now takes sequences",
            Breaks::Requests,
            "the server's model takes sequences, but the config does not say so",
        )),
        (Some(was), Some(batching)) => {
            let mut controls = batching.control_input.iter().flat_map(|own| &own.control);
            let id = controls.find(|own| own.kind() == control::Kind::ControlSequenceCorrid)?;
            let now = numbered_datatype(id.data_type).filter(|&now| now != was)?;
            let subject = "correlation id";
            Some(if was == Datatype::Bytes || now == Datatype::Bytes {
                Change::of_value(subject, (was, now), Some(Breaks::Requests))
            } else {
                // Triton cuts an id down to the model's type, so two sequences could get one.
                let breaks = (now.size() < was.size()).then_some(Breaks::Results);
                Change::new(subject, format!("{was} is now {now}"), breaks)
            })
        }
    }
}

/// Compares the keys that both sides list, and gives a warning of what stays unverified.
fn checksums(ours: &Signature, served: &ServedModel, changes: &mut Vec<Change>) -> Option<String> {
    if let Err(reason) = &served.config {
        let has_none = ours.checksums.is_empty();
        let weights = if has_none { "" } else { ", its weights" };
        return Some(format!(
            "its config cannot be read, so its batch limit{weights} and which inputs are \
             optional are unverified: {reason}"
        ));
    }
    let listed = served.checksums();
    let mut unverified = Vec::new();
    for &(key, was) in ours.checksums {
        let subject = format!("checksum `{key}`");
        match listed.get(key) {
            None => {
                unverified.push(key);
                changes.push(Change::new(&subject, "it is no longer listed", None));
            }
            Some(now) if now.eq_ignore_ascii_case(was) => {}
            Some(now) => changes.push(Change::of_value(
                &subject,
                (was, now),
                Some(Breaks::Results),
            )),
        }
    }
    let keys = unverified.join("`, `");
    (!unverified.is_empty())
        .then(|| format!("its weights are unverified: it lists no checksum `{keys}`"))
}
