//! How a model is called: in sequences or not, and for one answer or any number.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::config::datatype_of;
use crate::diagnostic::{Report, quoted};
use crate::value::Entry;
use crate::{CONFIG_FILE, Config, Datatype, Diagnostic, OptionKey, Options, ParseOptions, Span};

/// The types that Triton allows a correlation id, by their names in a config less `TYPE_`.
const ID_TYPES: [(&str, Datatype); 5] = [
    ("UINT64", Datatype::Uint64),
    ("INT64", Datatype::Int64),
    ("UINT32", Datatype::Uint32),
    ("INT32", Datatype::Int32),
    ("STRING", Datatype::Bytes),
];

const CONTROL_SEQUENCE_CORRID: i64 = 3;

/// How a model is called. The default is a plain one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kind {
    /// The type of the correlation ids, if the model takes sequences.
    pub sequence: Option<Datatype>,
    /// Whether a request gets any number of responses.
    pub decoupled: bool,
}

impl Kind {
    /// The type of a correlation id unless a config or an option says otherwise.
    pub const DEFAULT_ID: &str = ID_TYPES[0].0;

    /// What the config says, with the options and, for an ensemble, the configs of its steps.
    /// `files` gets those configs.
    pub(super) fn new(
        config: &Config,
        options: &Options,
        files: &mut Vec<PathBuf>,
        report: &mut Report,
    ) -> Self {
        let mut kind = Self {
            sequence: (options.sequence.as_deref()).and_then(|name| report.check(id_type(name))),
            decoupled: options.decoupled,
        };
        kind.add(config);
        let mut seen = HashSet::from([config.name().to_owned()]);
        let mut steps = read_steps(config, &mut seen);
        while let Some(step) = steps.pop() {
            kind.add(&step);
            steps.extend(read_steps(&step, &mut seen));
            files.push(step.source().path().to_owned());
        }
        if let Some((what, reason)) = kind.description().zip(options.target.refusal_of_kinds()) {
            let message = format!("this is a {what} model, and {reason}");
            let error = config.error(&place(config), message);
            report.push(error.help("`--target rust` can call it"));
        }
        kind
    }

    /// What the config itself says.
    #[must_use]
    pub fn of(config: &Config) -> Self {
        let mut kind = Self::default();
        kind.add(config);
        kind
    }

    /// The words for any kind but the plain one, to put before "model".
    #[must_use]
    pub fn description(self) -> Option<&'static str> {
        match (self.sequence, self.decoupled) {
            (None, false) => None,
            (None, true) => Some("decoupled"),
            (Some(_), false) => Some("sequence"),
            (Some(_), true) => Some("decoupled sequence"),
        }
    }

    /// The value of [`Options::sequence`] that gives this kind.
    #[must_use]
    pub fn id_name(self) -> Option<&'static str> {
        let id = self.sequence?;
        let (name, _) = ID_TYPES.into_iter().find(|&(_, own)| own == id)?;
        Some(name)
    }

    fn add(&mut self, config: &Config) {
        self.decoupled |= config.decoupled().is_some();
        if let Some(batching) = sequence_batching(config) {
            let controls = (batching.message().all("control_input"))
                .flat_map(|input| input.message().all("control"))
                .map(Entry::message);
            let declared = controls
                .filter(|control| control.integer("kind") == CONTROL_SEQUENCE_CORRID)
                .find_map(datatype_of);
            self.sequence = declared.or(self.sequence).or(Some(Datatype::Uint64));
        }
    }
}

/// An iterative sequence is one request, which the server itself runs again and again.
fn sequence_batching(config: &Config) -> Option<&Entry> {
    let batching = config.root().get("sequence_batching");
    batching.filter(|batching| batching.message().set("iterative_sequence").is_none())
}

fn place(config: &Config) -> Span {
    let entry = (sequence_batching(config).or_else(|| config.decoupled()))
        .or_else(|| config.root().get("ensemble_scheduling"));
    entry.map_or(0..0, |entry| entry.span.clone())
}

fn id_type(name: &str) -> Result<Datatype, Diagnostic> {
    let bare = name.strip_prefix("TYPE_").unwrap_or(name);
    for (own, datatype) in ID_TYPES {
        if own.eq_ignore_ascii_case(bare) {
            return Ok(datatype);
        }
    }
    let names = ID_TYPES.map(|(name, _)| name).join(", ");
    let message = format!("a correlation id is one of {names}, not {}", quoted(name));
    Err(Diagnostic::error(message).caused_by(OptionKey::Sequence))
}

/// The configs of an ensemble's steps that are in its repository, but for those that were `seen`.
/// One that does not parse is passed over: the ensemble's own types do not depend on it.
fn read_steps(config: &Config, seen: &mut HashSet<String>) -> Vec<Config> {
    let steps = config.root().message("ensemble_scheduling").all("step");
    let names = steps.map(|step| step.message().text("model_name"));
    let is_one_folder = |name: &&str| Path::new(name).file_name().is_some_and(|own| own == *name);
    let path = |name| config.repository().join(name).join(CONFIG_FILE);
    (names.filter(is_one_folder))
        .filter(|&name| seen.insert(name.to_owned()))
        .filter_map(|name| Config::load(path(name), ParseOptions::LENIENT).ok())
        .collect()
}
