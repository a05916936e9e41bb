//! What can be told of a call on a host's arrays before any server is asked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use arrow_array::RecordBatchIterator;
use arrow_schema::Schema;
use sonic_client::settings::Layer;

use super::error::Result;
use super::program::Program;
use super::rehearsal::{Outline, Rehearsal};
use super::tick::{Tick, ticking};
use super::{HostError, Hosted};
use crate::columnar::SHAPED;
use crate::flags::Flags;
use crate::keep;
use crate::read::arrow::{BatchReader, Batches, host_columns};
use crate::read::{EventReader, RootAccess, Wanted};
use crate::settings::JobSettings;
use crate::tabulate::Columns;

/// A producer with settings that have been checked.
#[derive(Clone)]
pub struct Prepared {
    pub(super) hosted: Hosted,
    pub(super) program: Arc<dyn Program>,
    pub(super) settings: JobSettings,
    /// Any patterns to keep are as they were written.
    wanted: Arc<Wanted>,
    rehearsal: Arc<OnceLock<Rehearsal>>,
}

impl Prepared {
    /// Lays a settings file, and then assignments such as `timeout=30`, over the job's defaults.
    ///
    /// # Errors
    ///
    /// If a key or a value is wrong.
    pub fn new(hosted: Hosted, config: Option<PathBuf>, assignments: &[String]) -> Result<Self> {
        let mut job = hosted.job(Vec::new());
        let mut flags = Flags::of(&job).map_err(HostError::other)?;
        flags.config = config;
        let mut settings = flags.settings(&job)?;
        for assignment in assignments {
            let argument = Layer::assignment("the argument", Path::new(""), assignment)?;
            settings = settings.with(&argument)?;
        }
        let program = hosted.program_under(&mut job, &flags, &settings)?;
        let wanted = Wanted::new(program.event(), &settings, RootAccess::Unneeded)
            .map_err(HostError::settings)?;
        program.check(&settings.file)?;
        Ok(Self {
            hosted,
            program,
            settings,
            wanted,
            rehearsal: Arc::default(),
        })
    }

    /// The columns that the events need, and those to keep.
    #[must_use]
    pub fn columns(&self) -> Vec<String> {
        let mut columns = self.wanted.event.columns("");
        for keep in &self.wanted.keep {
            if !columns.contains(&keep.column) {
                columns.push(keep.column.clone());
            }
        }
        columns
    }

    /// The columns among `names` that a call could need.
    #[must_use]
    pub fn candidates(&self, names: &[String]) -> Vec<String> {
        self.wanted.candidates(names)
    }

    /// For each column of records of which only some members can be needed, those members.
    #[must_use]
    pub fn members(&self) -> BTreeMap<String, Vec<String>> {
        let (mut all, mut whole) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for field in self.wanted.event.members() {
            match field.possible_columns("") {
                members if members.is_empty() => whole.push(field.column("")),
                members => all.entry(field.column("")).or_default().extend(members),
            }
        }
        let is_kept = |name: &String| {
            (self.wanted.keep.iter()).any(|own| own.column == *name || own.matches(name))
        };
        all.retain(|name, _| !whole.contains(name) && !is_kept(name));
        all
    }

    /// What is wanted of an array with these columns.
    fn wanted(&self, names: &[String]) -> Result<Arc<Wanted>> {
        if !self.settings.keep.iter().any(|own| keep::is_pattern(own)) {
            return Ok(Arc::clone(&self.wanted));
        }
        let mut settings = self.settings.clone();
        settings.keep = keep::expand(&settings.keep, names).map_err(HostError::settings)?;
        Wanted::new(self.program.event(), &settings, RootAccess::Unneeded)
            .map_err(HostError::settings)
    }

    /// Checks the columns of an array, and begins those of its results.
    pub(super) fn open(
        &self,
        names: &[String],
        events: BatchReader,
        types: Option<&Schema>,
    ) -> Result<(Outline, Batches, Columns)> {
        let given = events.schema();
        let outline = Outline {
            columns: host_columns(names, types.unwrap_or(&given).fields()),
            wanted: self.wanted(names)?,
            given,
        };
        let batches = Batches::of_host("array", &outline.columns, &outline.wanted, |_| Ok(events));
        let batches = batches.map_err(HostError::settings)?;
        let mut columns = Columns::new(&outline.wanted.keep);
        (columns.include_kept(batches.kept_types())).map_err(HostError::settings)?;
        Ok((outline, batches, columns))
    }

    /// Fills in the types that `columns` lacks, with no server.
    pub(super) fn rehearse(
        &self,
        columns: &mut Columns,
        array: Option<&Outline>,
        tick: Tick<'_>,
    ) -> Result<()> {
        let rehearsal = if let Some(made) = self.rehearsal.get() {
            made
        } else {
            let stage = self.program.rehearsal(&self.settings.file)?;
            let sample = self.hosted.job(Vec::new()).sample;
            self.rehearsal.get_or_init(|| Rehearsal::new(stage, sample))
        };
        let cores = self.settings.cores();
        ticking(&cores, tick, rehearsal.teach(columns, array, &cores))
    }

    /// A stream of no rows with the types that [`Runner::call`](super::Runner::call) would give for these arguments, if
    /// those can be told with no server.
    ///
    /// # Errors
    ///
    /// If a column is missing or does not fit.
    pub fn result_types(
        &self,
        names: &[String],
        events: BatchReader,
        types: Option<&Schema>,
        tick: Tick<'_>,
    ) -> Result<Option<BatchReader>> {
        let (outline, _, mut columns) = self.open(names, events, types)?;
        self.rehearse(&mut columns, Some(&outline), tick)?;
        let is_known = !columns.has_unknown_types() && !self.chooses_outputs();
        let no_rows = RecordBatchIterator::new([], columns.schema().into());
        Ok(is_known.then(|| Box::new(no_rows) as BatchReader))
    }

    /// Whether the settings leave outputs out, which only a connected model resolves.
    pub(super) fn chooses_outputs(&self) -> bool {
        let keys =
            (self.settings.client()).tensor_keys([self.program.signature().name].into_iter());
        keys.keys().any(|key| key.ends_with("outputs"))
    }

    /// All that a call reads of the columns `names`, if the candidates have these `types`: the way
    /// to each column, and on to a member if only that is needed.
    ///
    /// # Errors
    ///
    /// If the columns do not fit a recipe.
    pub fn reads(&self, names: &[String], types: &Schema) -> Result<Vec<Vec<String>>> {
        let whole = |name: &String| vec![name.clone()];
        let Some(chooser) = self.wanted.event.chooser() else {
            return Ok(self.candidates(names).iter().map(whole).collect());
        };
        let types = SHAPED.fields(types.fields()).map_err(HostError::settings)?;
        let chosen = chooser.choose(&host_columns(names, &types));
        let (mut paths, _) = chosen.map_err(HostError::settings)?;
        paths.extend(
            self.wanted(names)?
                .keep
                .iter()
                .map(|keep| whole(&keep.column)),
        );
        Ok(paths)
    }
}
