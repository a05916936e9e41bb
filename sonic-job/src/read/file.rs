//! The files that a job is given, and its share of each.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use flate2::Crc;
use sonic_client::BoxError;

use super::{FormatError, ReadError, Remote, Root, Shard, Wanted};
use crate::event::Fit;
use crate::url;

const ALL_EVENTS: Range<u64> = 0..u64::MAX;

#[derive(Clone, Debug)]
pub(crate) enum Location {
    File {
        path: PathBuf,
        size: u64,
    },
    /// A ROOT file at a URL, which only [`name`](Self::name) may show.
    Remote {
        url: PathBuf,
        file: Remote,
    },
    /// A named pipe or a device, which can be read only once.
    Pipe(PathBuf),
    Stdin,
    Sample(&'static [u8]),
    /// A host's array, whose reader is open already.
    Array,
}

pub(crate) struct InputFile {
    pub(crate) location: Location,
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

impl Location {
    /// The files of `paths`, and then those of `list`.
    pub(crate) fn named(paths: &[PathBuf], list: Option<&Path>) -> Result<Vec<PathBuf>, ReadError> {
        let listed = list.map(read_list).transpose()?.unwrap_or_default();
        Ok([paths, &listed].concat())
    }

    /// The files that are [named](Self::named).
    pub(crate) fn all(
        paths: &[PathBuf],
        list: Option<&Path>,
        root: Option<&dyn Root>,
    ) -> Result<Vec<Self>, ReadError> {
        let locate = |path: &Path| -> Result<Self, BoxError> {
            let Some((root, url)) = root.zip(url::of(path)) else {
                return Ok(Self::at(path)?);
            };
            let (file, url) = (root.find(url)?, url.into());
            Ok(Self::Remote { url, file })
        };
        (Self::named(paths, list)?.into_iter())
            .map(|path| locate(&path).map_err(|error| ReadError::Unreachable(path, error)))
            .collect()
    }

    pub(crate) fn at(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stdin);
        }
        let (metadata, path) = (fs::metadata(path)?, path.to_owned());
        if metadata.is_dir() {
            Err(io::Error::other("it is a folder; name the files in it"))
        } else if metadata.is_file() {
            let size = metadata.len();
            Ok(Self::File { path, size })
        } else {
            Ok(Self::Pipe(path))
        }
    }

    pub(crate) fn name(&self) -> Cow<'_, str> {
        match self {
            Self::File { path, .. } | Self::Remote { url: path, .. } | Self::Pipe(path) => {
                url::shown(path)
            }
            Self::Stdin => "stdin".into(),
            Self::Sample(_) => "sample".into(),
            Self::Array => "the array".into(),
        }
    }

    pub(super) fn explain(&self, error: FormatError) -> ReadError {
        ReadError::Contents(self.clone(), error.into())
    }

    /// The message of `error`, in which a library may have quoted the URL.
    pub(super) fn scrub(&self, error: &FormatError) -> String {
        match self {
            Self::Remote { url, .. } => url::scrub(&error.to_string(), url),
            _ => error.to_string(),
        }
    }

    pub(super) fn size(&self) -> Option<u64> {
        match self {
            Self::File { size, .. } => Some(*size),
            Self::Remote { file, .. } => Some(file.size),
            Self::Array => Some(0),
            _ => None,
        }
    }
}

/// One path a line, without blank lines and `#` comments.
fn read_list(list: &Path) -> Result<Vec<PathBuf>, ReadError> {
    const MAX_MIB: u32 = 256;
    let text = if list == Path::new("-") {
        sonic_text::read(io::stdin(), MAX_MIB)
    } else {
        sonic_text::read_file(list, MAX_MIB)
    };
    let text = text.map_err(|error| ReadError::List(list.into(), error))?;
    let lines = text.lines().map(str::trim);
    let paths = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let paths: Vec<_> = paths.map(PathBuf::from).collect();
    if paths.is_empty() {
        return Err(ReadError::EmptyList(list.into()));
    }
    Ok(paths)
}

impl InputFile {
    pub(crate) fn whole(location: Location) -> Self {
        Self {
            bytes: 0..location.size().unwrap_or(0),
            location,
            events: ALL_EVENTS,
            parts: None,
            #[cfg(feature = "parquet")]
            kept_types: Vec::new(),
            fit: OnceLock::new(),
        }
    }

    /// Makes the checks that come before a job's first event. It uses up the start of a pipe.
    pub(crate) fn check(location: Location, wanted: &Arc<Wanted>) -> Result<(), ReadError> {
        let input = Self::whole(location);
        let opened = input.location.open(wanted);
        let checked = opened.and_then(|mut reader| input.survey(&mut *reader, wanted));
        checked.map_err(|error| input.location.explain(error))
    }

    /// Opens each of the job's files, so that a mistake in the last does not wait for hours.
    pub(crate) fn all(
        locations: &[Location],
        shard: Option<Shard>,
        wanted: &Arc<Wanted>,
    ) -> Result<Arc<[Self]>, ReadError> {
        let size = |location: &Location| match (location.size(), shard) {
            (None, Some(_)) => Err(ReadError::Unshardable(location.clone())),
            (size, _) => Ok(size.unwrap_or(0)),
        };
        let sizes: Vec<_> = locations.iter().map(size).collect::<Result<_, _>>()?;
        let portions = shard.unwrap_or(Shard::WHOLE).shares(&sizes);

        let mut inputs = Vec::new();
        for ((location, size), part) in locations.iter().zip(sizes).zip(portions) {
            let Some(part) = part else { continue };
            let named = |error| location.explain(error);
            let mut input = Self {
                bytes: part.of(size),
                ..Self::whole(location.clone())
            };
            if location.size().is_some() {
                let mut reader = location.open(wanted).map_err(named)?;
                #[cfg(feature = "parquet")]
                reader.kept_types().clone_into(&mut input.kept_types);
                if reader.is_text() && wanted.event.chooser().is_some() {
                    input.survey(&mut *reader, wanted).map_err(named)?;
                    reader = location.open(wanted).map_err(named)?;
                }
                if !part.is_whole() {
                    let events = reader.skip(u64::MAX, &mut Crc::new()).map_err(named)?;
                    input.events = part.of(events);
                    input.parts = reader.bytes_of(&input.events);
                }
            }
            inputs.push(input);
        }
        Ok(inputs.into())
    }

    /// Whether the input can be read only once, and may have to be waited for.
    pub(crate) fn is_piped(&self) -> bool {
        self.location.size().is_none()
    }

    /// The events that a shard takes, if it does not take them all.
    pub(crate) fn own_events(&self) -> Option<Range<u64>> {
        (self.events != ALL_EVENTS).then(|| self.events.clone())
    }

    pub(crate) fn total_bytes(inputs: &[Self]) -> Option<u64> {
        let share = |input: &Self| input.bytes.end - input.bytes.start;
        let is_known = inputs.iter().all(|input| input.location.size().is_some());
        is_known.then(|| inputs.iter().map(share).sum())
    }
}
