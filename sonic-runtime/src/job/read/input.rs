//! Opens an input in the format that its first bytes show.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::read::MultiGzDecoder;

use super::Format;
use super::text::JsonText;

const GZIP: &[u8] = b"\x1f\x8b";
const PARQUET: &[u8] = b"PAR1";
const UTF16: &str = "UTF-16 text; save it as UTF-8";

/// What a file that starts with these bytes is, and what to do about it.
const UNREADABLE: &[(&[u8], &str)] = &[
    (
        PARQUET,
        "Parquet, which must be a plain file: not piped, and not gzipped",
    ),
    (GZIP, "gzipped twice; unpack it once"),
    (b"\xff\xfe", UTF16),
    (b"\xfe\xff", UTF16),
    (b"{\0", UTF16),
    (b"\0{", UTF16),
    (
        b"\x28\xb5\x2f\xfd",
        "compressed with zstd; pipe it through `zstd -dc` to `-`",
    ),
    (
        b"\xfd7zX",
        "compressed with xz; pipe it through `xz -dc` to `-`",
    ),
    (
        b"BZh",
        "compressed with bzip2; pipe it through `bzip2 -dc` to `-`",
    ),
    (b"PK\x03\x04", "a zip archive; unpack it"),
    (b"root", "a ROOT file; convert it to Parquet or JSON Lines"),
];

pub(in crate::job) enum Input {
    File {
        path: PathBuf,
        size: u64,
    },
    /// A named pipe or a device, which can be read only once.
    Pipe(PathBuf),
    Stdin,
    Sample(&'static [u8]),
}

impl Input {
    /// Checks them all now, so that a mistake in the last name does not wait for hours.
    pub(in crate::job) fn all(
        paths: &[PathBuf],
        sample: Option<&'static [u8]>,
    ) -> Result<Arc<[Self]>, String> {
        if paths.is_empty() {
            let sample = sample.ok_or("name a file of events, or `-` for stdin")?;
            tracing::info!("no events are named, so this is the sample (`-` names stdin)");
            return Ok([Self::Sample(sample)].into());
        }
        let unreadable = |path: &Path, error| format!("cannot read {}: {error}", path.display());
        (paths.iter())
            .map(|path| Self::at(path).map_err(|error| unreadable(path, error)))
            .collect()
    }

    fn at(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stdin);
        }
        let (metadata, path) = (fs::metadata(path)?, path.to_owned());
        if metadata.is_dir() {
            Err(io::Error::other("it is a folder; name the files in it"))
        } else if metadata.is_file() {
            File::open(&path)?;
            let size = metadata.len();
            Ok(Self::File { path, size })
        } else {
            Ok(Self::Pipe(path))
        }
    }

    pub(in crate::job) fn total_bytes(inputs: &[Self]) -> Option<u64> {
        inputs.iter().map(Self::size).sum()
    }

    pub(in crate::job) fn name(&self) -> Cow<'_, str> {
        match self {
            Self::File { path, .. } | Self::Pipe(path) => path.to_string_lossy(),
            Self::Stdin => "stdin".into(),
            Self::Sample(_) => "sample".into(),
        }
    }

    pub(super) fn size(&self) -> Option<u64> {
        match self {
            Self::File { size, .. } => Some(*size),
            _ => None,
        }
    }

    pub(super) fn open(&self) -> Result<Box<dyn Format>, String> {
        self.open_format().map_err(|error| error.to_string())
    }

    fn open_format(&self) -> io::Result<Box<dyn Format>> {
        let inner: Box<dyn Read + Send> = match self {
            Self::File { path, .. } | Self::Pipe(path) => Box::new(File::open(path)?),
            Self::Stdin => Box::new(io::stdin()),
            Self::Sample(bytes) => Box::new(*bytes),
        };
        let count = Arc::<AtomicU64>::default();
        let (mut magic, mut reader) = sniff(Counted(inner, Arc::clone(&count)))?;
        if let (Self::File { path, size }, PARQUET) = (self, magic.as_slice()) {
            return open_parquet(path, *size);
        }
        if magic.starts_with(GZIP) {
            (magic, reader) = sniff(Gunzip(MultiGzDecoder::new(reader)))?;
        }
        if let Some((_, what)) = UNREADABLE
            .iter()
            .find(|(start, _)| magic.starts_with(start))
        {
            return Err(io::Error::other(format!("this is {what}")));
        }
        Ok(Box::new(JsonText::new(
            reader,
            count,
            self.size().is_none(),
        )))
    }
}

#[cfg(feature = "parquet")]
fn open_parquet(path: &Path, size: u64) -> io::Result<Box<dyn Format>> {
    let rows = super::parquet::Rows::new(File::open(path)?, size);
    Ok(Box::new(rows.map_err(io::Error::other)?))
}

#[cfg(not(feature = "parquet"))]
fn open_parquet(_: &Path, _: u64) -> io::Result<Box<dyn Format>> {
    Err(io::Error::other(
        "this is Parquet, which needs the `parquet` feature of sonic-runtime",
    ))
}

/// The first bytes, and a reader that still has them.
fn sniff(mut reader: impl Read + Send + 'static) -> io::Result<(Vec<u8>, Box<dyn Read + Send>)> {
    let mut magic = Vec::new();
    reader.by_ref().take(4).read_to_end(&mut magic)?;
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(reader))))
}

/// Counts the bytes of a file as it is on disk, for the progress bar.
struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        self.1.fetch_add(len as u64, Ordering::Relaxed);
        Ok(len)
    }
}

/// The decoder's errors do not say that they are about gzip.
struct Gunzip<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            let text = format!("the gzip data is cut short or damaged: {error}");
            io::Error::new(error.kind(), text)
        })
    }
}
