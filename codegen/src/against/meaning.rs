//! The changes that a client's own check of a server cannot see.

use std::collections::BTreeMap;
use std::path::Path;

use sonic_client::untyped::{Breaks, Change};
use sonic_repository::PREPROCESS_FILE;
use sonic_schema::{Dim, Model, Scores, Side, Source, Tensor};
use sonic_text::quoted;

use super::MODEL;
use super::edition::Edition;
use crate::error::{Error, Result};

const RESULTS: Option<Breaks> = Some(Breaks::Results);

/// A copy's folder may have any name, so only what both configs write counts.
pub(super) fn name(old: &Edition, new: &Edition) -> Option<Change> {
    let (was, now) = old.written_name.as_ref().zip(new.written_name.as_ref())?;
    let summary = format!("its name {} is now {}", quoted(was), quoted(now));
    (was != now).then(|| Change::new(MODEL, summary, Some(Breaks::Requests)))
}

/// A client may be pinned to any version, unless the flags tell to which.
pub(super) fn versions(old: &Edition, new: &Edition, used: Option<&str>) -> Vec<Change> {
    let (Some(was), Some(now)) = (&old.versions, &new.versions) else {
        return Vec::new();
    };
    let change =
        |version, summary, breaks| Change::new(&format!("version {version}"), summary, breaks);
    let gone = was.iter().filter(|own| !now.contains(own)).map(|&own| {
        let is_used = now.is_empty() || used.is_none_or(|used| used.parse() == Ok(own));
        change(
            own,
            "it is no longer served",
            is_used.then_some(Breaks::Requests),
        )
    });
    let added = now.iter().filter(|own| !was.contains(own));
    gone.chain(added.map(|&own| change(own, "it is new", None)))
        .collect()
}

/// Each tensor that both models have on one side, with its subject.
fn pairs<'a>(
    side: Side,
    was: &'a [Tensor],
    now: &'a [Tensor],
) -> impl Iterator<Item = (String, &'a Tensor, &'a Tensor)> {
    was.iter().filter_map(move |old| {
        let new = now.iter().find(|new| new.name == old.name)?;
        Some((format!("{side} `{}`", old.name), old, new))
    })
}

/// A client refuses a reply that breaks a link it relies on. And the network refuses inputs that break
/// a new one, though unless the old model `states_links`, it may always have.
pub(super) fn links(was: &Model, now: &Model, states_links: bool) -> Vec<Change> {
    let sides = [
        (Side::Input, &was.inputs, &now.inputs),
        (Side::Output, &was.outputs, &now.outputs),
    ];
    let mut changes = Vec::new();
    for (side, before, after) in sides {
        for (subject, old, new) in pairs(side, before, after) {
            let has_more = |one: (&Model, &Tensor), other: (&Model, &Tensor)| {
                (0..old.dims.len()).any(|axis| {
                    let others = linked_axes(other.0, other.1, axis);
                    let is_itself = |own| side == Side::Input && own == (&*old.name, axis);
                    let mut linked = linked_axes(one.0, one.1, axis).into_iter();
                    linked
                        .any(|own| !is_itself(own) && !others.contains(&own) && was_free(was, own))
                })
            };
            let breaks = match side {
                Side::Input => {
                    (states_links && has_more((now, new), (was, old))).then_some(Breaks::Requests)
                }
                Side::Output => has_more((was, old), (now, new)).then_some(Breaks::Replies),
            };
            let [before, after] =
                [old, new].map(|own| own.named_dims().unwrap_or_else(|| own.dims_text()));
            let summary = if old.dim_names != new.dim_names {
                format!("the linked dimensions {before} are now {after}")
            } else if breaks.is_some() {
                format!("{before} is linked to other inputs than it was")
            } else {
                continue;
            };
            changes.push(Change::new(&subject, summary, breaks));
        }
    }
    changes
}

/// Whether old clients choose the length of this axis of an input.
fn was_free(was: &Model, (input, axis): (&str, usize)) -> bool {
    let mut inputs = was.inputs.iter();
    inputs.any(|own| own.name == input && own.dims.get(axis) == Some(&Dim::Variable))
}

/// The inputs' axes that have the name of a tensor's `axis`.
fn linked_axes<'a>(model: &'a Model, tensor: &Tensor, axis: usize) -> Vec<(&'a str, usize)> {
    let name = tensor.dim_names.get(axis).filter(|name| !name.is_empty());
    let linked = model.inputs.iter().flat_map(|input| {
        let names = input.dim_names.iter().enumerate();
        names.filter_map(move |(axis, own)| (Some(own) == name).then_some((&*input.name, axis)))
    });
    linked.collect()
}

/// A client has the old labels compiled in, so each has to keep its place.
pub(super) fn labels(was: &Model, now: &Model) -> Vec<Change> {
    fn texts(output: &Tensor) -> Vec<&str> {
        let labels = output.scores.iter().flat_map(Scores::labels);
        labels.map(|label| label.text.as_str()).collect()
    }
    let compare = |(subject, old, new): (String, _, _)| {
        let (old, new) = (texts(old), texts(new));
        let has_moved = |&at: &usize| !old[at].is_empty() && new.get(at) != Some(&old[at]);
        let Some(at) = (0..old.len()).find(has_moved) else {
            return (old != new).then(|| Change::new(&subject, "it has new labels", None));
        };
        let fate = match (new.iter().position(|&own| own == old[at]), new.get(at)) {
            (Some(place), _) => format!("is now at {place}"),
            (None, Some(other)) => format!("is now {}", quoted(other)),
            (None, None) => "is gone".to_owned(),
        };
        let summary = format!("the label {} at index {at} {fate}", quoted(old[at]));
        Some(Change::new(&subject, summary, RESULTS))
    };
    let outputs = pairs(Side::Output, &was.outputs, &now.outputs);
    outputs.filter_map(compare).collect()
}

/// A client has the old constants compiled in, so it would feed the new network other values than
/// that was trained on.
pub(super) fn features(
    (old, was): (&Edition, &Model),
    (new, now): (&Edition, &Model),
) -> Result<Vec<Change>> {
    let change = |summary: String, breaks| Change::new(PREPROCESS_FILE, summary, breaks);
    let (before, after) = match (old.preprocess_file(), new.preprocess_file()) {
        (None, None) => return Ok(Vec::new()),
        (None, Some(_)) => return Ok(vec![change("it is new".to_owned(), None)]),
        (Some(_), None) => return Ok(vec![change("it is gone".to_owned(), RESULTS)]),
        (Some(before), Some(after)) => (read(&before)?, read(&after)?),
    };
    if before.text() == after.text() {
        return Ok(Vec::new());
    }
    let (before, after) = (facts(old, was, &before)?, facts(new, now, &after)?);
    let compare = |(what, was): (&String, &String)| {
        let now = after.get(what).filter(|&now| now != was)?;
        Some(change(
            format!("{what} was {was}, and is now {now}"),
            RESULTS,
        ))
    };
    Ok(before.iter().filter_map(compare).collect())
}

fn read(path: &Path) -> Result<Source> {
    let text = sonic_text::read_file(path, 256).map_err(Error::cannot("read", path))?;
    Ok(Source::new(path, &text))
}

/// All that a `preprocess.json` decides, each under the words for it.
fn facts(edition: &Edition, model: &Model, file: &Source) -> Result<BTreeMap<String, String>> {
    const CONSTANTS: [&str; 6] = [
        "replace_inf_value",
        "median",
        "norm_factor",
        "lower_bound",
        "upper_bound",
        "pad",
    ];
    let model = (model.clone()).with_embedded(edition.config(), &[], Some(file))?;
    let preprocess = model.preprocess.unwrap_or_default();
    let mut facts = BTreeMap::new();
    for (tensor, input) in model.inputs.iter().zip(&preprocess.inputs) {
        let tensor = quoted(&tensor.name);
        let lengths = format!("{} to {}", input.min_length, input.max_length);
        facts.insert(format!("the length of {tensor}"), lengths);
        facts.insert(
            format!("the number of rows of {tensor}"),
            input.rows.len().to_string(),
        );
        for (row, (feature, normalisation)) in input.rows.iter().enumerate() {
            let feature = quoted(&preprocess.features[*feature].name);
            for (constant, value) in CONSTANTS.iter().zip(normalisation.constants()) {
                facts.insert(
                    format!("`{constant}` of {feature} in {tensor}"),
                    value.to_string(),
                );
            }
            facts.insert(format!("row {row} of {tensor}"), feature);
        }
    }
    Ok(facts)
}
