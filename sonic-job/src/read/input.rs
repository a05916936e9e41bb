//! The files that a job is given, and its share of each.

use std::borrow::Cow;
use std::fs;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::Crc;

use super::{Shard, Wanted};
use crate::root::{Remote, Root};
use crate::url;

const ALL_EVENTS: Range<u64> = 0..u64::MAX;

#[derive(Clone)]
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
}

pub(crate) struct Input {
    pub(crate) location: Location,
    /// The events that are this job's, from 0.
    pub(super) events: Range<u64>,
    /// About where they are in the file, for the progress bar.
    pub(super) bytes: Range<u64>,
    /// Exactly what is read for them, if a shard can leave the rest of the file alone.
    pub(crate) parts: Option<Vec<Range<u64>>>,
    /// Those of the columns to keep, if they are known before its events.
    #[cfg(feature = "parquet")]
    pub(crate) kept_types: Vec<arrow_schema::DataType>,
}

impl Location {
    /// The files of `paths`, and then those of `list`.
    pub(crate) fn named(paths: &[PathBuf], list: Option<&Path>) -> Result<Vec<PathBuf>, String> {
        let listed = list.map(read_list).transpose()?.unwrap_or_default();
        Ok([paths, &listed].concat())
    }

    /// The files that are [named](Self::named).
    pub(crate) fn all(
        paths: &[PathBuf],
        list: Option<&Path>,
        root: Option<&dyn Root>,
    ) -> Result<Vec<Self>, String> {
        let paths = Self::named(paths, list)?;
        let unreadable = |path: &Path, error: io::Error| {
            let problem = url::scrub(&error.to_string(), path);
            format!("cannot read {}: {problem}", url::shown(path))
        };
        let locate = |path: &Path| match root.zip(url::of(path)) {
            Some((root, url)) => Ok(Self::Remote {
                url: url.into(),
                file: root.find(url).map_err(io::Error::other)?,
            }),
            None => Self::at(path),
        };
        (paths.iter())
            .map(|path| locate(path).map_err(|error| unreadable(path, error)))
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
        }
    }

    /// The message for a problem with this input.
    pub(super) fn explain(&self, problem: String) -> String {
        let problem = match self {
            Self::Remote { url, .. } => url::scrub(&problem, url),
            _ => problem,
        };
        format!("{}: {problem}", self.name())
    }

    pub(super) fn size(&self) -> Option<u64> {
        match self {
            Self::File { size, .. } => Some(*size),
            Self::Remote { file, .. } => Some(file.size),
            _ => None,
        }
    }
}

/// One path a line, without blank lines and `#` comments.
fn read_list(list: &Path) -> Result<Vec<PathBuf>, String> {
    const MAX_MIB: u32 = 256;
    let name = list.display();
    let text = if list == Path::new("-") {
        sonic_text::read(io::stdin(), MAX_MIB)
    } else {
        sonic_text::read_file(list, MAX_MIB)
    };
    let text = text.map_err(|error| format!("cannot read the list {name}: {error}"))?;
    let lines = text.lines().map(str::trim);
    let paths = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let paths: Vec<_> = paths.map(PathBuf::from).collect();
    if paths.is_empty() {
        return Err(format!("the list {name} names no file"));
    }
    Ok(paths)
}

impl Input {
    pub(crate) fn whole(location: Location) -> Self {
        Self {
            bytes: 0..location.size().unwrap_or(0),
            location,
            events: ALL_EVENTS,
            parts: None,
            #[cfg(feature = "parquet")]
            kept_types: Vec::new(),
        }
    }

    /// Opens each of the job's files, so that a mistake in the last does not wait for hours.
    pub(crate) fn all(
        locations: &[Location],
        shard: Option<Shard>,
        wanted: &Arc<Wanted>,
    ) -> Result<Arc<[Self]>, String> {
        let sizes = locations
            .iter()
            .map(|location| match (location.size(), shard) {
                (None, Some(_)) => Err(format!(
                    "--shard needs plain files, and {} is not one",
                    location.name()
                )),
                (size, _) => Ok(size.unwrap_or(0)),
            });
        let sizes: Vec<_> = sizes.collect::<Result<_, _>>()?;
        let portions = shard.unwrap_or(Shard::WHOLE).shares(&sizes);

        let mut inputs = Vec::new();
        for ((location, size), part) in locations.iter().zip(sizes).zip(portions) {
            let Some(part) = part else { continue };
            let named = |problem| location.explain(problem);
            let mut input = Self {
                bytes: part.of(size),
                ..Self::whole(location.clone())
            };
            if location.size().is_some() {
                let mut source = location.open(wanted).map_err(named)?;
                #[cfg(feature = "parquet")]
                source.kept_types().clone_into(&mut input.kept_types);
                if !part.is_whole() {
                    input.events =
                        part.of(source.skip(u64::MAX, &mut Crc::new()).map_err(named)?);
                    input.parts = source.bytes_of(&input.events);
                }
            }
            inputs.push(input);
        }
        Ok(inputs.into())
    }

    /// The events that a shard takes, if it does not take them all.
    pub(crate) fn own_events(&self) -> Option<Range<u64>> {
        (self.events != ALL_EVENTS).then(|| self.events.clone())
    }

    pub(crate) fn total_bytes(inputs: &[Self]) -> Option<u64> {
        let share = |input: &Self| {
            input
                .location
                .size()
                .map(|_| input.bytes.end - input.bytes.start)
        };
        inputs.iter().map(share).sum()
    }
}
