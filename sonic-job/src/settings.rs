//! A job's settings: its client's, and the keys of the same file that are the job's own.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::slice;

use sonic_client::settings::{Item, Layer, Value};
use sonic_client::{Cores, Result, Settings, SettingsFile, StandIns};

const MAX_THREADS: i128 = 4096;

/// What a job's identity calls the text of a recipe, and that of its flags.
pub(crate) const RECIPE_KEYS: [&str; 2] = ["recipe", "recipe_flags"];

#[derive(Clone, Default)]
pub(crate) struct JobSettings {
    /// The client's settings, and the producer's parameters.
    pub(crate) file: SettingsFile,
    /// The local fallback's repository.
    pub(crate) models: Option<PathBuf>,
    pub(crate) stand_ins: StandIns,
    /// Whether `on_error` is `skip`.
    pub(crate) skips_bad_events: bool,
    pub(crate) rejects: Option<PathBuf>,
    /// A column's name for each field that is bound to one, such as `pf.dxy`.
    pub(crate) columns: BTreeMap<String, String>,
    /// The columns to copy into each result, as `COLUMN` or `NAME=COLUMN`.
    pub(crate) keep: Vec<String>,
    /// Whether dropped and rejected events get a null result.
    pub(crate) aligned: bool,
    pub(crate) threads: Option<NonZero<usize>>,
    /// By what share a float may differ when a resumed job runs an event again.
    pub(crate) resume_tolerance: Option<f64>,
    /// The tree in ROOT files, which only a flag names.
    pub(crate) tree: Option<String>,
    /// The most events to run, which only a flag says.
    pub(crate) limit: Option<u64>,
    /// The text of a recipe's file, and of the flags that are laid over it.
    pub(crate) recipe: Vec<String>,
    /// Whether the results are the model's inputs, which only a flag says.
    pub(crate) writes_entries: bool,
    /// The top-level keys that a flag or an argument set. Unlike a file, those are for no other job.
    pub(crate) set_by_flag: BTreeSet<String>,
}

impl JobSettings {
    pub(crate) fn over(defaults: Settings) -> Self {
        Self {
            file: SettingsFile::over(defaults),
            ..Self::default()
        }
    }

    /// Lays a file or a flag on top.
    pub(crate) fn with(mut self, layer: &Layer) -> Result<Self> {
        self.file = self.file.with(layer)?;
        for item in &layer.0 {
            match item.key.as_str() {
                "models" => self.models = item.path()?,
                "allow_stand_in" if item.bool()? => self.stand_ins = StandIns::Allowed,
                "allow_stand_in" => self.stand_ins = StandIns::Refused,
                "on_error" => {
                    self.skips_bad_events = item.choice(&[("stop", false), ("skip", true)])?;
                }
                "rejects" => self.rejects = item.path()?,
                "columns" => self.bind_columns("", item)?,
                "keep" => self.keep = comma_separated(item)?,
                "aligned" => self.aligned = item.bool()?,
                "threads" => self.threads = NonZero::new(item.integer(1, MAX_THREADS)?),
                "resume_tolerance" => self.resume_tolerance = Some(share(item)?),
                _ => {}
            }
            if item.is_from_flag() {
                self.set_by_flag.insert(item.key.clone());
            }
        }
        Ok(self)
    }

    /// Lays `--set`, `--server` and `--model-version` on top, which were given in `folder`.
    pub(crate) fn with_flags(
        mut self,
        folder: &Path,
        set: &[String],
        servers: &[String],
        version: Option<&String>,
    ) -> Result<Self> {
        for assignment in set {
            self = self.with(&Layer::assignment("--set", folder, assignment)?)?;
        }
        let version = version.map(slice::from_ref).unwrap_or_default();
        self.with(&Layer::flag("--server", "servers", servers))?
            .with(&Layer::flag("--model-version", "model_version", version))
    }

    /// TOML reads an unquoted `pf.dxy` as a table within a table, which means the same here.
    fn bind_columns(&mut self, prefix: &str, table: &Item) -> Result<()> {
        for item in table.table()? {
            let field = format!("{prefix}{}", item.key);
            match item.value {
                Value::Table(_) => self.bind_columns(&format!("{field}."), item)?,
                Value::List(_) => _ = self.columns.insert(field, comma_separated(item)?.join(",")),
                _ => _ = self.columns.insert(field, item.text()?),
            }
        }
        Ok(())
    }

    pub(crate) fn cores(&self) -> Cores {
        self.threads.map_or_else(Cores::all, Cores::at_most)
    }

    /// The settings of the job's client.
    pub(crate) fn client(&self) -> Settings {
        (self.file.settings()).for_a_run(self.stand_ins, self.skips_bad_events)
    }

    /// The settings that decide the results of these models, in a form that depends on neither
    /// their order nor their source.
    pub(crate) fn deciding_values<'a>(
        &self,
        models: impl Iterator<Item = &'a str>,
    ) -> BTreeMap<String, String> {
        let mut values = self.client().tensor_keys(models);
        if let Some(producer) = self.file.producer() {
            flatten("producer".to_owned(), producer, &mut values);
        }
        for (field, column) in &self.columns {
            values.insert(format!("columns.{field}"), column.clone());
        }
        if !self.keep.is_empty() {
            values.insert("keep".to_owned(), self.keep.join(","));
        }
        if self.aligned {
            values.insert("aligned".to_owned(), "true".to_owned());
        }
        if self.writes_entries {
            values.insert("entries".to_owned(), "true".to_owned());
        }
        let keys = RECIPE_KEYS.map(str::to_owned);
        values.extend(keys.into_iter().zip(self.recipe.iter().cloned()));
        values.extend(
            self.limit
                .map(|limit| ("limit".to_owned(), limit.to_string())),
        );
        values.extend(self.tree.clone().map(|tree| ("tree".to_owned(), tree)));
        values
    }
}

fn flatten(path: String, item: &Item, into: &mut BTreeMap<String, String>) {
    match &item.value {
        Value::Table(items) => {
            for item in items {
                flatten(format!("{path}.{}", item.key), item, into);
            }
        }
        Value::List(items) => {
            for (index, item) in items.iter().enumerate() {
                flatten(format!("{path}[{index}]"), item, into);
            }
        }
        value => _ = into.insert(path, value.to_string()),
    }
}

fn share(item: &Item) -> Result<f64> {
    let share = match item.value {
        Value::Float(share) => Some(share),
        Value::Integer(share) => u32::try_from(share).ok().map(f64::from),
        _ => None,
    };
    (share.filter(|share| *share >= 0.0))
        .ok_or_else(|| item.expected("a share such as 0.01, or inf"))
}

fn comma_separated(item: &Item) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for element in item.list() {
        let text = element.text()?;
        let words = text.split(',').map(str::trim);
        names.extend(words.filter(|word| !word.is_empty()).map(str::to_owned));
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use sonic_client::settings::PROGRAM_KEYS;

    use super::*;

    fn file(text: &str) -> Result<JobSettings> {
        JobSettings::default().with(&Layer::parse(Path::new("site/job.toml"), text)?)
    }

    #[test]
    fn each_key_of_a_job_reaches_it() {
        let text = "
            models = 'repo'
            on_error = 'skip'
            rejects = 'bad'
            keep = ['run, lumi', 'event']
            aligned = true
            threads = 3
            columns = { pf = 'PFCands', 'pf.dxy' = 'PFCands_d0' }";
        let flag = Layer::assignment("--set", Path::new(""), "columns.pf.dz=PFCands_z0").unwrap();
        let job = file(text).unwrap().with(&flag).unwrap();
        assert_eq!(job.keep, ["run", "lumi", "event"]);
        assert_eq!((job.aligned, job.threads.unwrap().get()), (true, 3));
        assert_eq!(
            format!("{:?}", job.columns),
            r#"{"pf": "PFCands", "pf.dxy": "PFCands_d0", "pf.dz": "PFCands_z0"}"#
        );
        assert_eq!(
            (job.models, job.skips_bad_events, job.rejects),
            (Some("site/repo".into()), true, Some("site/bad".into()))
        );
    }

    #[test]
    fn each_key_that_the_client_passes_over_is_read_and_is_in_the_manual() {
        let manual = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/jobs.md");
        let manual = std::fs::read_to_string(manual).unwrap();
        for key in PROGRAM_KEYS {
            assert!(manual.contains(&format!("\n| `{key}` |")), "{key}");
            let error = file(&format!("{key} = -0.5")).err().expect(key).to_string();
            let start = format!("site/job.toml:1:{}: `{key}` ", key.len() + 4);
            assert!(error.starts_with(&start), "{error}");
        }
    }
}
