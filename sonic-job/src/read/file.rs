//! The files that a job is given, and its share of each.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use flate2::Crc;

use super::location::retrying;
use super::shard::Share;
use super::{BadFile, FormatError, Location, ReadError, Result, Shard, Source, Wanted};
use crate::endings;
use crate::event::Fit;
use crate::keep::Keep;

const ALL_EVENTS: Range<u64> = 0..u64::MAX;

pub(crate) struct InputFile {
    /// Of its partition keys, the source has only those that the job may use.
    pub(crate) source: Source,
    pub(crate) location: Location,
    /// One for each of the source's friends.
    pub(crate) friends: Vec<Location>,
    /// Why the file is skipped whole, if it is.
    pub(crate) unreadable: Option<String>,
    /// The events that are this job's, from 0.
    pub(super) events: Range<u64>,
    /// About where the job's events are in the file, for the progress bar.
    pub(super) bytes: Range<u64>,
    /// Exactly what is read for the job's events, if a shard can leave the rest of the file alone.
    pub(crate) parts: Option<Vec<Range<u64>>>,
    /// The types of the columns to keep, if they are known before any event.
    #[cfg(feature = "parquet")]
    pub(crate) kept_types: Vec<arrow_schema::FieldRef>,
    /// What an event that chooses its columns has made of the start of a text.
    pub(super) fit: OnceLock<Fit>,
}

/// Which of the inputs' events a job takes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    pub(crate) shard: Option<Shard>,
    pub(crate) limit: Option<u64>,
    pub(crate) skips_bad_files: bool,
}

impl InputFile {
    pub(crate) fn whole(location: Location) -> Self {
        Self {
            source: Source::default(),
            bytes: 0..location.size().unwrap_or(0),
            location,
            friends: Vec::new(),
            unreadable: None,
            events: ALL_EVENTS,
            parts: None,
            #[cfg(feature = "parquet")]
            kept_types: Vec::new(),
            fit: OnceLock::new(),
        }
    }

    pub(crate) fn of_sample(
        events: &'static [u8],
        shard: Option<Shard>,
    ) -> Result<Arc<[Self]>, ReadError> {
        match (Location::Sample(events), shard) {
            (sample, Some(_)) => Err(ReadError::Unshardable(sample)),
            (sample, None) => Ok([Self::whole(sample)].into()),
        }
    }

    /// Makes the checks that come before a job's first event. It uses up the start of a pipe.
    pub(crate) fn check(source: Source, wanted: &Arc<Wanted>) -> Result<(), ReadError> {
        let input = Self::all(vec![source], Extent::default(), wanted)?.remove(0);
        if !input.is_piped() {
            return Ok(());
        }
        let opened = input.open(wanted);
        let checked = opened.and_then(|mut reader| input.survey(&mut *reader, wanted));
        checked.map_err(|error| input.location.explain(error))
    }

    /// Opens each of the job's files, so that a mistake in the last does not wait for hours.
    pub(crate) fn all(
        sources: Vec<Source>,
        extent: Extent,
        wanted: &Arc<Wanted>,
    ) -> Result<Vec<Self>, ReadError> {
        let shares = match extent.shard {
            Some(shard) => shard.shares(&sizes(&sources, extent, wanted)?),
            None => vec![Some(Share::WHOLE); sources.len()],
        };
        let (mut inputs, mut left) = (Vec::new(), extent.limit);
        for (mut source, share) in sources.into_iter().zip(shares) {
            let Some(share) = share.filter(|_| left != Some(0)) else {
                continue;
            };
            source.keys.retain(|key| wanted.may_use_key(&key.name));
            let missing = Self::whole(Location::Missing(source.path.clone()));
            let mut input = Self { source, ..missing };
            let prepared = input.prepare(share, &mut left, wanted);
            match prepared.map_err(|error| input.blame(inputs.len(), error)) {
                Err(ReadError::Bad(bad)) if extent.skips_bad_files => {
                    input.unreadable = Some(bad.message);
                }
                prepared => prepared?,
            }
            inputs.push(input);
        }
        Ok(inputs)
    }

    /// Finds the file and opens it. `left` is how many more events the job wants.
    fn prepare(
        &mut self,
        share: Share,
        left: &mut Option<u64>,
        wanted: &Arc<Wanted>,
    ) -> Result<(), ReadError> {
        self.location = Location::of(&self.source.path, &wanted.root)?;
        for friend in &self.source.friends {
            self.friends.push(Location::of(&friend.path, &wanted.root)?);
        }
        let Some(size) = self.location.size() else {
            return Ok(());
        };
        self.bytes = share.of(size);
        let inspected = retrying(self.is_remote(), |_| self.inspect(share, *left, wanted));
        let events = inspected.map_err(|error| self.location.explain(error))?;
        *left = left.map(|left| left.saturating_sub(events));
        Ok(())
    }

    /// Gives how many events the job has in the file, counted only as far as `limit`.
    fn inspect(&mut self, share: Share, limit: Option<u64>, wanted: &Arc<Wanted>) -> Result<u64> {
        let mut reader = self.open(wanted)?;
        reader.check_friends()?;
        #[cfg(feature = "parquet")]
        reader.kept_types().clone_into(&mut self.kept_types);
        if reader.is_text() && wanted.event.chooser().is_some() {
            let promised = endings::columnar_format(&self.source.path);
            match (self.survey(&mut *reader, wanted), promised) {
                (Err(FormatError::Columns(_)), Some(format)) => {
                    return Err(FormatError::Misnamed(format.to_owned()));
                }
                (surveyed, _) => surveyed?,
            }
            reader = self.open(wanted)?;
        }
        if share.is_whole() {
            // A file that breaks off is reported when the job gets there.
            return Ok((reader.skip(limit.unwrap_or(0), &mut Crc::new())).unwrap_or(0));
        }
        self.events = share.of(reader.skip(u64::MAX, &mut Crc::new())?);
        self.parts = reader.bytes_of(&self.events);
        Ok(self.events.end - self.events.start)
    }

    /// Makes an error that of a bad file, if it is one that a job could go on after. `position` is
    /// that of this input.
    pub(super) fn blame(&self, position: usize, error: ReadError) -> ReadError {
        let is_named = matches!(self.location, Location::File { .. } | Location::Missing(_));
        if (is_named || self.is_remote()) && error.is_of_a_bad_file() {
            return ReadError::Bad(self.as_bad(position, error.to_string()));
        }
        error
    }

    pub(super) fn explain(&self, position: usize, error: FormatError) -> ReadError {
        self.blame(position, self.location.explain(error))
    }

    pub(crate) fn as_bad(&self, input: usize, message: String) -> BadFile {
        BadFile {
            input,
            listed: self.source.listed(),
            message,
            events: 0,
            first: self.events.start,
        }
    }

    /// Whether the types of the kept columns are known before any event, as those of text are not.
    pub(crate) fn states_kept_types(&self, keep: &[Keep]) -> bool {
        #[cfg(feature = "parquet")]
        return self.kept_types.len() == keep.len();
        #[cfg(not(feature = "parquet"))]
        keep.is_empty()
    }

    /// The file and its friends.
    pub(crate) fn locations(&self) -> impl Iterator<Item = &Location> {
        [&self.location].into_iter().chain(&self.friends)
    }

    pub(super) fn is_remote(&self) -> bool {
        (self.locations()).any(|location| matches!(location, Location::Remote { .. }))
    }

    /// Whether the input can be read only once, and may have to be waited for.
    pub(crate) fn is_piped(&self) -> bool {
        self.location.size().is_none()
    }

    /// The events that a shard takes, if it does not take them all.
    pub(crate) fn own_events(&self) -> Option<Range<u64>> {
        (self.events != ALL_EVENTS).then(|| self.events.clone())
    }

    /// The job's share of the file, unless that is a pipe.
    pub(crate) fn own_bytes(&self) -> Option<u64> {
        (!self.is_piped()).then(|| self.bytes.end - self.bytes.start)
    }
}

/// A file that only one shard missed would move that shard's cuts, so none is skipped here.
fn sizes(sources: &[Source], extent: Extent, wanted: &Wanted) -> Result<Vec<u64>, ReadError> {
    let size = |source: &Source| match Location::of(&source.path, &wanted.root) {
        Ok(location) => location.size().ok_or(ReadError::Unshardable(location)),
        Err(error) if extent.skips_bad_files => Err(ReadError::Unsized(error.into())),
        Err(error) => Err(error),
    };
    sources.iter().map(size).collect()
}
