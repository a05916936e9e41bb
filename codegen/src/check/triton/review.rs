//! One model under review, and what has been found so far.

use std::path::Path;

use sonic_proto::numbered_datatype;
use sonic_proto::schema::DATA_TYPE;
use sonic_schema::{Config, Datatype, Diagnostic, Entry, Message, Report};

pub(super) struct Review<'a> {
    pub(super) config: &'a Config,
    pub(super) root: &'a Message,
    /// The model's folder, or `None` if only the config can be judged.
    pub(super) folder: Option<&'a Path>,
    pub(super) report: Report,
    /// What was left unchecked, for the model's line.
    pub(super) notes: Vec<String>,
}

impl<'a> Review<'a> {
    pub(super) fn new(config: &'a Config, with_files: bool) -> Self {
        let root = config.root();
        // An agent may decrypt or fetch the files, and hand Triton another folder.
        let mut agents = root.message("model_repository_agents").all("agents");
        let may_be_replaced = agents.any(|agent| agent.message().text("name") != "checksum");
        let folder = (with_files && !may_be_replaced).then(|| config.folder());
        let note = folder.is_none().then(|| "config only".to_owned());
        Self {
            config,
            root,
            folder,
            report: Report::default(),
            notes: note.into_iter().collect(),
        }
    }

    /// Records a reason for Triton to refuse the model. It has no place if the config is silent.
    pub(super) fn refuse<'e>(
        &mut self,
        place: impl Into<Option<&'e Entry>>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.add(place.into(), Diagnostic::error(message).help(help));
    }

    /// Records what Triton lets pass, but the author hardly meant.
    pub(super) fn warn(&mut self, place: &Entry, message: String, help: impl Into<String>) {
        self.add(Some(place), Diagnostic::warning(message).help(help));
    }

    fn add(&mut self, place: Option<&Entry>, problem: Diagnostic) {
        self.report.push(match place {
            Some(place) => problem.at(self.config.source(), place.span.clone()),
            None => problem,
        });
    }

    /// The value of one of the config's `parameters`, and where it is written.
    pub(super) fn parameter(&self, key: &str) -> Option<&'a Entry> {
        let pair = *self.root.map("parameters").get(key)?;
        Some(pair.place_of("value").place_of("string_value"))
    }
}

pub(super) fn datatype_of(fields: &Message) -> Option<Datatype> {
    numbered_datatype(fields.integer("data_type"))
}

/// The `data_type` among these fields, as a config spells it.
pub(super) fn type_name(fields: &Message) -> String {
    let number = fields.integer("data_type");
    let name = number.try_into().ok().and_then(|n| DATA_TYPE.name_of(n));
    name.map_or_else(|| number.to_string(), str::to_owned)
}

/// Whether one tensor could have both shapes, where -1 is any size.
pub(super) fn shapes_agree(a: &[i64], b: &[i64]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| a == b || a == -1 || b == -1)
}
