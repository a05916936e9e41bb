//! One model under review, and what has been found so far.

use std::path::Path;

use sonic_schema::{Config, Diagnostic, Entry, Message, Report};

use crate::folder::may_be_replaced;

pub(super) struct Review<'a> {
    pub(super) config: &'a Config,
    pub(super) root: &'a Message,
    /// The model's folder, or `None` if only the config can be judged.
    pub(super) folder: Option<&'a Path>,
    /// `None` for an ensemble, and for a backend whose rules are not known.
    pub(super) backend: Option<&'a str>,
    pub(super) report: Report,
    /// What was left unchecked, for the model's line.
    pub(super) notes: Vec<String>,
}

impl<'a> Review<'a> {
    pub(super) fn new(config: &'a Config, with_files: bool) -> Self {
        let folder = (with_files && !may_be_replaced(config)).then(|| config.folder());
        Self {
            config,
            root: config.root(),
            folder,
            backend: None,
            report: Report::default(),
            notes: Vec::from_iter(folder.is_none().then(|| "config only".to_owned())),
        }
    }

    /// Records a reason for Triton to refuse the model. There is no `place` if the config is silent.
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

    /// Refuses the response cache, if it is on, for a `model` such as "a sequence model".
    pub(super) fn refuse_cache(&mut self, model: &str) {
        if let Some(cache) = self.root.message("response_cache").set("enable") {
            let message = format!("{model} cannot use the response cache");
            self.refuse(cache, message, "remove `response_cache`");
        }
    }

    /// The value of one of the config's `parameters`, and where it is written.
    pub(super) fn parameter(&self, key: &str) -> Option<&'a Entry> {
        let pair = *self.root.map("parameters").get(key)?;
        Some(pair.place_of("value").place_of("string_value"))
    }
}
