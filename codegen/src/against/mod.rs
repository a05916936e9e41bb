//! `sonic-codegen check --against`, which tells what new models would do to clients of the old.

mod edition;
mod meaning;
mod old;
mod report;

use std::io::Write;
use std::path::Path;

use sonic_client::untyped::{self, Breaks, Change, Signature};
use sonic_repository::is_repository;

use self::edition::Edition;
use self::old::Old;
use self::report::Outcome;
use crate::args::CheckArgs;
use crate::error::Result;
use crate::repository;

/// The subject of a change to a model as a whole.
const MODEL: &str = "model";

pub(crate) fn run(arguments: &CheckArgs, against: &Path, out: &mut impl Write) -> Result {
    let old = Old::at(against, arguments)?;
    let mut paths = Vec::new();
    for path in &arguments.models {
        paths.extend(sonic_repository::models(path)?);
    }
    let is_whole = arguments.models.iter().any(|path| is_repository(path));
    let is_alone = paths.len() == 1 && !is_whole;

    let mut outcomes = Vec::new();
    for path in &paths {
        let new = Edition::at(path, arguments);
        // In a repository the folder's name counts, even if the config writes another.
        let name = match &new {
            Ok(new) if !is_whole => new.config().name().to_owned(),
            _ => repository::name_of(path),
        };
        let changes = new.and_then(|new| match old.find(&name, is_alone, arguments)? {
            Some(old) => changes(&old, &new, arguments),
            None => Ok(vec![Change::new(MODEL, "it is new", None)]),
        });
        outcomes.push(Outcome { name, changes });
    }
    if is_whole {
        let mut gone = old.names(arguments)?;
        gone.retain(|name| outcomes.iter().all(|own| own.name != *name));
        outcomes.extend(gone.into_iter().map(|name| Outcome {
            name,
            changes: Ok(vec![Change::new(
                MODEL,
                "it is gone",
                Some(Breaks::Requests),
            )]),
        }));
    }
    report::print(&outcomes, arguments.json, out)
}

/// What the client's own rule finds, and then what no server shows a client.
fn changes(old: &Edition, new: &Edition, arguments: &CheckArgs) -> Result<Vec<Change>> {
    let mut changes = Vec::from_iter(meaning::name(old, new));
    changes.extend(meaning::versions(
        old,
        new,
        arguments.types.model_version.as_deref(),
    ));
    let (was, now) = match (
        old.typed(&arguments.types, true),
        new.typed(&arguments.types, false),
    ) {
        (Ok(was), Ok(now)) => (was, now),
        // A repository may hold models that only other clients can call.
        (Err(_), Err(_)) if old.config().to_wire() == new.config().to_wire() => return Ok(changes),
        (Err(problems), _) | (_, Err(problems)) => return Err(problems),
    };
    let knows_steps = !old.is_served();
    let (before, after) = (
        old.as_served(&was, knows_steps)?,
        new.as_served(&now, knows_steps)?,
    );
    changes.extend(untyped::changes(
        Signature::of(was.interface()),
        before,
        after,
    )?);
    changes.extend(meaning::links(&was, &now, old.states_links(&was)));
    if !old.is_served() {
        changes.extend(meaning::labels(&was, &now));
        changes.extend(meaning::features((old, &was), (new, &now))?);
    }
    Ok(changes)
}
