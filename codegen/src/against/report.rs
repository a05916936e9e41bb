//! Prints the changes, for people or as JSON, and gives the verdict.

use std::io::{self, Write};

use serde_json::{Value, json};
use sonic_client::untyped::{Breaks, Change};
use sonic_text::{count, printable};

use crate::console;
use crate::error::{Error, Result};

pub(super) struct Outcome {
    pub(super) name: String,
    /// The error is why the model could not be compared.
    pub(super) changes: Result<Vec<Change>>,
}

impl Outcome {
    fn is_breaking(&self) -> bool {
        let mut changes = self.changes.iter().flatten();
        changes.any(|change| change.breaks.is_some())
    }

    fn write_lines(&self, out: &mut impl Write) -> io::Result<()> {
        let name = printable(&self.name);
        let Ok(changes) = &self.changes else {
            return writeln!(out, "FAILED    {name} (it cannot be compared)");
        };
        if changes.is_empty() {
            writeln!(out, "same      {name}")?;
        }
        for change in changes {
            let verdict = change.breaks.map_or("harmless", |_| "BREAKING");
            let (subject, summary) = (printable(&change.subject), printable(&change.summary));
            writeln!(out, "{verdict}  {name}: {subject}: {summary}")?;
        }
        Ok(())
    }

    fn to_json(&self) -> Value {
        let change = |change: &Change| {
            let breaks = change.breaks.map(|breaks| match breaks {
                Breaks::Requests => "requests",
                Breaks::Replies => "replies",
                Breaks::Results => "results",
            });
            json!({
                "subject": change.subject,
                "change": change.summary,
                "breaking": breaks.is_some(),
                "breaks": breaks,
                "refused_on_connecting": change.refusal.is_some(),
            })
        };
        let error = match &self.changes {
            Err(Error::Problems(problems)) => Some(&problems[0].message),
            _ => None,
        };
        let changes: Value = self.changes.iter().flatten().map(change).collect();
        json!({ "name": self.name, "breaking": self.is_breaking(), "error": error, "changes": changes })
    }
}

pub(super) fn print(outcomes: &[Outcome], as_json: bool, out: &mut impl Write) -> Result {
    let errors = outcomes.iter().filter_map(|own| own.changes.as_ref().err());
    let unknown = errors.inspect(|error| console::report(error)).count();
    let breaking = outcomes.iter().filter(|own| own.is_breaking()).count();
    let printing = if as_json {
        let models: Value = outcomes.iter().map(Outcome::to_json).collect();
        let ok = breaking + unknown == 0;
        writeln!(out, "{}", json!({ "ok": ok, "models": models }))
    } else {
        outcomes.iter().try_for_each(|own| own.write_lines(out))
    };
    // The exit status is the verdict on every model, even if nobody reads the lines.
    let models = count(outcomes.len(), "model");
    Err(Error::new(match (breaking, unknown) {
        (0, 0) => return Ok(printing?),
        (0, _) => format!("{unknown} of {models} could not be compared"),
        _ => format!("{breaking} of {models} would break old clients"),
    }))
}
