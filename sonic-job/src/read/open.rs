//! Opens an input in the format that its first bytes show.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::read::MultiGzDecoder;

use super::csv::CsvText;
use super::head::{self, Format};
use super::text::{JsonText, Pieces};
use super::{EventReader, FormatError, Location, Result, RootAccess, Wanted};
use crate::endings;

const GZIP: &[u8] = b"\x1f\x8b";
const PARQUET: &[u8] = b"PAR1";
const ARROW_FILE: &[u8] = b"ARROW1";
const ARROW_STREAM: &[u8] = b"\xff\xff\xff\xff";
const ROOT: &[u8] = b"root\0";
const LONGEST_MAGIC: u64 = 6;

/// What a file that starts with these bytes is, and what to do about it.
const UNREADABLE: &[(&[u8], &str)] = &[
    (
        PARQUET,
        "Parquet, which must be a plain file: not piped, and not gzipped",
    ),
    (
        ARROW_FILE,
        "an Arrow file, which must be a plain file; only an Arrow stream can be piped",
    ),
    (
        ROOT,
        "a ROOT file, which must be a plain file: not piped, and not gzipped",
    ),
    (GZIP, "gzipped twice; unpack it once"),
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
    (b"PK\x03\x04", "a zip archive, or NumPy's npz"),
    (b"\x93NUMPY", "NumPy's npy"),
    (b"\x89HDF", "HDF5"),
];

pub(super) type Bytes = Box<dyn Read + Send>;
type Opened = Result<Box<dyn EventReader>>;

/// A file that is read from its start to its end.
pub(crate) struct ByteStream {
    pub(super) reader: Bytes,
    /// Counts the bytes as they are on disk, for the progress bar.
    pub(super) bytes_read: Arc<AtomicU64>,
    pub(super) is_piped: bool,
}

impl Location {
    pub(super) fn open(&self, wanted: &Arc<Wanted>) -> Opened {
        let inner: Bytes = match self {
            Self::File { path, .. } | Self::Pipe(path) => Box::new(File::open(path)?),
            Self::Remote { url, file } => return open_root(url, file.size, wanted),
            Self::Stdin => Box::new(io::stdin()),
            Self::Sample(bytes) => Box::new(*bytes),
            Self::Array => Box::new(io::empty()),
        };
        let bytes_read = Arc::<AtomicU64>::default();
        let (mut magic, mut reader) = sniff(Counted(inner, Arc::clone(&bytes_read)))?;
        let is_gzipped = magic.starts_with(GZIP);
        let is_plain_file = matches!(self, Self::File { .. }) && !is_gzipped;
        if is_gzipped {
            (magic, reader) = sniff(Gunzip(MultiGzDecoder::new(reader)))?;
        }
        let is_piped = self.size().is_none();
        let stream = ByteStream {
            reader,
            bytes_read,
            is_piped,
        };
        let is = |start: &[u8]| magic.starts_with(start);
        if is(ARROW_STREAM) || (is_plain_file && (is(PARQUET) || is(ARROW_FILE))) {
            return self.open_columns(&magic, stream, wanted);
        }
        if let (Self::File { path, size }, true) = (self, is_plain_file && is(ROOT)) {
            return open_root(path, *size, wanted);
        }
        if let Some((_, what)) = UNREADABLE.iter().find(|(start, _)| is(start)) {
            return Err(FormatError::Unsupported(what));
        }
        self.open_text(stream, is_gzipped, wanted)
    }

    fn open_text(&self, mut stream: ByteStream, is_gzipped: bool, wanted: &Wanted) -> Opened {
        let path = match self {
            Self::File { path, .. } | Self::Pipe(path) => path,
            _ => Path::new(""),
        };
        let delimiter = endings::delimiter_within(path);
        let (mut reader, mut head) = (BufReader::new(stream.reader), Vec::new());
        let format = head::format(&mut reader, &mut head, &wanted.event, delimiter.is_some())?;
        if let Some(format) = endings::other_format(path)
            && head.iter().all(|&byte| head::is_blank(byte))
            && !is_gzipped
        {
            return Err(FormatError::Blank(format.to_owned()));
        }
        stream.reader = Box::new(Cursor::new(head).chain(reader));
        Ok(match format {
            Format::Json { events_are_lists } => {
                Pieces::of(JsonText::new(stream, events_are_lists))
            }
            Format::Table => Pieces::of(CsvText::new(stream, delimiter, wanted)?),
        })
    }

    #[cfg(feature = "parquet")]
    fn open_columns(&self, magic: &[u8], stream: ByteStream, wanted: &Wanted) -> Opened {
        use super::arrow::{Batches, ParquetFile};
        Ok(match self {
            Self::File { path, size } if magic.starts_with(PARQUET) => {
                Box::new(ParquetFile::open(path, *size, wanted)?)
            }
            Self::File { path, size } if magic == ARROW_FILE => {
                Box::new(Batches::of_file(path, *size, wanted)?)
            }
            _ => Box::new(Batches::of_stream(stream, wanted)?),
        })
    }

    #[cfg(not(feature = "parquet"))]
    #[expect(clippy::unused_self, reason = "the form with the feature uses it")]
    fn open_columns(&self, _: &[u8], _: ByteStream, _: &Wanted) -> Opened {
        Err(FormatError::NeedsFeature)
    }
}

#[cfg_attr(not(feature = "parquet"), expect(unused_variables))]
fn open_root(name: &Path, size: u64, wanted: &Arc<Wanted>) -> Opened {
    match &wanted.root {
        #[cfg(feature = "parquet")]
        RootAccess::Host(root) => {
            let tree = root.open(name).map_err(FormatError::Host)?;
            Ok(Box::new(super::arrow::RootFile::new(tree, size, wanted)?))
        }
        #[cfg(not(feature = "parquet"))]
        RootAccess::Host(_) => Err(FormatError::NeedsFeature),
        RootAccess::Python { owner, command } => Err(FormatError::NeedsPython {
            owner,
            command: command.clone(),
        }),
        RootAccess::Unneeded => Err(FormatError::Unsupported("a ROOT file")),
    }
}

/// The first bytes, and a reader that still has them.
fn sniff(mut reader: impl Read + Send + 'static) -> io::Result<(Vec<u8>, Bytes)> {
    let mut magic = Vec::new();
    (&mut reader).take(LONGEST_MAGIC).read_to_end(&mut magic)?;
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(reader))))
}

struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        self.1.fetch_add(len as u64, Ordering::Relaxed);
        Ok(len)
    }
}

/// Says that an error is about gzip, which the decoder's own do not.
struct Gunzip<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            let text = format!("the gzip data is cut short or damaged: {error}");
            io::Error::new(error.kind(), text)
        })
    }
}
