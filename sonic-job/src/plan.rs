//! Which inputs go to which output, settled before any server is contacted.

use std::path::PathBuf;
use std::slice;
use std::sync::Arc;

use sonic_client::{BoxError, StandIns};

use crate::Job;
use crate::error::OutError;
use crate::event::Field;
use crate::flags::Flags;
use crate::read::{self, Extent, FIRST_INPUTS, InputFile, Location, Source, Wanted};
use crate::settings::JobSettings;
use crate::write::{self, BadFileList, Outlet};

pub(crate) struct Plan {
    pub(crate) wanted: Arc<Wanted>,
    pub(crate) parts: Vec<Part>,
    /// The whole job's first inputs, from which an output that is one of several learns its columns.
    pub(crate) whole_job: Vec<Source>,
    /// `None` for a cluster's task, whose submitter keeps the list.
    pub(crate) bad_files: Option<BadFileList>,
}

/// An output with its inputs.
pub(crate) struct Part {
    pub(crate) inputs: Arc<[InputFile]>,
    pub(crate) outlet: Outlet,
}

impl Plan {
    /// Checks every output, and opens every input. The sample, patterns to keep and a friend tree
    /// adjust `settings`.
    pub(crate) fn new(
        job: &Job,
        flags: &Flags,
        settings: &mut JobSettings,
        event: Field,
    ) -> Result<Self, BoxError> {
        let (root, sample) = (job.root_access(), flags.sample(job, settings)?);
        if sample.is_some() && settings.stand_ins == StandIns::Refused {
            settings.stand_ins = StandIns::UnlessSubstituted;
        }
        let sources = match &flags.task {
            Some(task) => vec![task.source.clone()],
            None => flags.sources(&root)?,
        };
        let whole_job = match (&flags.task, flags.name_of_each(), flags.shard) {
            (Some(task), ..) => task.whole_job.clone(),
            (_, Some(_), _) => read::representatives(&sources, &root).collect(),
            (.., Some(_)) => sources.iter().take(FIRST_INPUTS).cloned().collect(),
            _ => Vec::new(),
        };
        if sample.is_none() {
            let first = if whole_job.is_empty() {
                &sources
            } else {
                &whole_job
            };
            settings.keep = read::expand_keep(&settings.keep, first, &root)?;
        }
        let planner = Planner {
            flags,
            settings,
            whole_job: &whole_job,
            wanted: Wanted::new(event, settings, root)?,
            other_inputs: flags.other_inputs(job, settings),
        };
        let (parts, bad_files) = planner.parts(sources, sample)?;
        let wanted = planner.wanted;
        settings.aligned |= parts.iter().any(|part| part.outlet.must_be_aligned());
        Ok(Self {
            wanted,
            parts,
            whole_job,
            bad_files,
        })
    }

    pub(crate) fn inputs(&self) -> impl Iterator<Item = &InputFile> {
        self.parts.iter().flat_map(|part| part.inputs.iter())
    }
}

struct Planner<'a> {
    flags: &'a Flags,
    settings: &'a JobSettings,
    #[cfg_attr(not(feature = "parquet"), expect(dead_code))]
    whole_job: &'a [Source],
    wanted: Arc<Wanted>,
    other_inputs: Vec<Location>,
}

impl Planner<'_> {
    fn parts(
        &self,
        mut sources: Vec<Source>,
        sample: Option<&'static [u8]>,
    ) -> Result<(Vec<Part>, Option<BadFileList>), BoxError> {
        let (flags, root) = (self.flags, &self.wanted.root);
        let extent = Extent {
            shard: flags.shard,
            limit: flags.limit,
            skips_bad_files: flags.skips_bad_files(),
        };
        if let Some(task) = &flags.task {
            return Ok((self.each(sources, vec![task.out.clone()], extent)?, None));
        }
        if let Some(name) = flags.name_of_each() {
            if sample.is_some() {
                return Err(OutError::Nameless.into());
            }
            let mut outs = write::outputs(&sources, name, root)?;
            if let Some(own) = flags.shard.map(|shard| shard.whole_files(sources.len())) {
                (sources, outs) = (sources[own.clone()].to_vec(), outs[own].to_vec());
            }
            let parts = self.each(
                sources,
                outs,
                Extent {
                    shard: None,
                    ..extent
                },
            )?;
            return Ok((parts, Some(BadFileList::of(Some(name), flags.shard))));
        }
        let outlet = self.outlet(flags.out.clone(), &sources)?;
        write::check_not_searched(flags.out.as_slice(), &sources)?;
        outlet.check_not_at_urls(&sources, root)?;
        let inputs = match sample {
            Some(sample) => InputFile::of_sample(sample, flags.shard)?,
            None => self.inputs(sources, extent, &outlet)?.into(),
        };
        let list = outlet.bad_files.clone();
        Ok((vec![Part { inputs, outlet }], Some(list)))
    }

    fn each(
        &self,
        sources: Vec<Source>,
        outs: Vec<PathBuf>,
        extent: Extent,
    ) -> Result<Vec<Part>, BoxError> {
        let outlet = |(out, source)| self.outlet(Some(out), slice::from_ref(source));
        let outlets: Vec<_> = outs
            .into_iter()
            .zip(&sources)
            .map(outlet)
            .collect::<Result<_, _>>()?;
        let Some(first) = outlets.first() else {
            return Ok(Vec::new());
        };
        let keep = self
            .wanted
            .keep
            .iter()
            .filter(|_| first.has_types() && !first.must_be_aligned());
        let is_in_a_path = |name: &&String| sources.iter().any(|own| own.passes_on_key(name));
        if let Some(name) = keep.map(|own| &own.name).find(is_in_a_path) {
            return Err(OutError::KeyTwice(name.clone()).into());
        }
        let inputs = self.inputs(sources, extent, first)?.into_iter();
        let part = |(input, outlet)| Part {
            inputs: Arc::from([input]),
            outlet,
        };
        Ok(inputs.zip(outlets).map(part).collect())
    }

    #[cfg_attr(not(feature = "parquet"), expect(unused_mut, unused_variables))]
    fn inputs(
        &self,
        sources: Vec<Source>,
        extent: Extent,
        outlet: &Outlet,
    ) -> Result<Vec<InputFile>, BoxError> {
        let mut inputs = InputFile::all(sources, extent, &self.wanted)?;
        #[cfg(feature = "parquet")]
        if outlet.has_types() {
            let is_alone = self.flags.task.is_none() && self.flags.shard.is_none();
            crate::kept_types::settle(&mut inputs, is_alone, self.whole_job, &self.wanted)?;
        }
        Ok(inputs)
    }

    fn outlet(&self, out: Option<PathBuf>, sources: &[Source]) -> Result<Outlet, BoxError> {
        let local = sources
            .iter()
            .flat_map(Source::paths)
            .flat_map(Location::at);
        let read: Vec<_> = local.chain(self.other_inputs.iter().cloned()).collect();
        let tree = sources.first().and_then(|first| first.tree.as_deref());
        Ok(Outlet::new(
            out,
            tree,
            self.flags,
            self.settings,
            &self.wanted,
            &read,
        )?)
    }
}
