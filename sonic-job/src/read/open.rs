//! Opens an input in the format that its first bytes show.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::Crc;
use flate2::read::MultiGzDecoder;

#[cfg(feature = "parquet")]
use super::arrow::{Batches, FileTree, ParquetFile, Tree, TreeFile};
use super::csv::CsvText;
use super::head::{self, Format};
use super::text::{JsonText, Pieces};
use super::{EventReader, FormatError, InputFile, Key, Location, Piece, Result, Wanted};
use crate::endings;
use crate::event::Field;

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

/// What the first bytes of an input show.
enum Contents<'a> {
    Root(&'a Path),
    Parquet(&'a Path),
    ArrowFile(&'a Path),
    ArrowStream(ByteStream),
    Text {
        stream: ByteStream,
        is_gzipped: bool,
    },
}

impl InputFile {
    /// A file with no events has nothing to read, so it may lack any column.
    pub(super) fn open(&self, wanted: &Arc<Wanted>) -> Opened {
        let opened = self.open_for(wanted);
        let has_no_events = || {
            #[cfg(feature = "parquet")]
            if let Ok(tree) = self.joined(&wanted.root) {
                return tree.rows() == 0;
            }
            let reader = self.open_for(&Wanted::unbound(Field::of::<serde_json::Value>()));
            matches!(
                reader.and_then(|mut own| own.skip(1, &mut Crc::new())),
                Ok(0)
            )
        };
        match opened {
            Err(FormatError::Columns(_) | FormatError::Header(..))
                if !self.is_piped() && has_no_events() =>
            {
                Ok(Box::new(NoEvents))
            }
            opened => opened,
        }
    }

    fn open_for(&self, wanted: &Arc<Wanted>) -> Opened {
        let (tree, keys) = (self.source.tree.as_deref(), &self.source.keys);
        match self.location.contents()? {
            Contents::Root(_) if wanted.root.host(tree).is_none() => Err(wanted.root.refusal()),
            Contents::Text { .. } | Contents::ArrowStream(_) if !self.friends.is_empty() => {
                Err(FormatError::Unjoinable)
            }
            contents if tree.is_some() && !matches!(contents, Contents::Root(_)) => {
                Err(FormatError::NoTrees)
            }
            Contents::Text { stream, is_gzipped } => {
                self.location.open_text(stream, is_gzipped, keys, wanted)
            }
            contents => self.open_columns(contents, wanted),
        }
    }

    #[cfg(feature = "parquet")]
    fn open_columns(&self, contents: Contents<'_>, wanted: &Arc<Wanted>) -> Opened {
        let size = self.location.size().unwrap_or(0);
        let is_alone = self.friends.is_empty() && self.source.keys.is_empty();
        Ok(match contents {
            Contents::ArrowStream(stream) => Box::new(Batches::of_stream(stream, wanted)?),
            Contents::Parquet(path) if is_alone => Box::new(ParquetFile::open(path, size, wanted)?),
            Contents::ArrowFile(path) if is_alone => {
                Box::new(Batches::of_file(path, size, wanted)?)
            }
            _ if is_alone => {
                let tree = self
                    .location
                    .open_tree(self.source.tree.as_deref(), &wanted.root)?;
                Box::new(TreeFile::new(tree, size, wanted)?)
            }
            _ => Box::new(TreeFile::new(
                Box::new(self.joined(&wanted.root)?),
                size,
                wanted,
            )?),
        })
    }

    #[cfg(not(feature = "parquet"))]
    #[expect(clippy::unused_self, reason = "the form with the feature uses it")]
    fn open_columns(&self, _: Contents<'_>, _: &Arc<Wanted>) -> Opened {
        Err(FormatError::NeedsFeature)
    }
}

impl Location {
    fn contents(&self) -> Result<Contents<'_>> {
        let inner: Bytes = match self {
            Self::File { path, .. } | Self::Missing(path) | Self::Pipe(path) => {
                Box::new(File::open(path)?)
            }
            Self::Remote { url, .. } => return Ok(Contents::Root(url)),
            Self::Stdin => Box::new(io::stdin()),
            Self::Sample(bytes) => Box::new(*bytes),
            Self::Array => Box::new(io::empty()),
        };
        let bytes_read = Arc::<AtomicU64>::default();
        let (mut magic, mut reader) = sniff(Counted(inner, Arc::clone(&bytes_read)))?;
        match self {
            Self::File { path, .. } if magic.starts_with(ROOT) => return Ok(Contents::Root(path)),
            Self::File { path, .. } if magic.starts_with(PARQUET) => {
                return Ok(Contents::Parquet(path));
            }
            Self::File { path, .. } if magic == ARROW_FILE => return Ok(Contents::ArrowFile(path)),
            _ => {}
        }
        let is_gzipped = magic.starts_with(GZIP);
        if is_gzipped {
            (magic, reader) = sniff(Gunzip(MultiGzDecoder::new(reader)))?;
        }
        let stream = ByteStream {
            reader,
            bytes_read,
            is_piped: self.size().is_none(),
        };
        match UNREADABLE
            .iter()
            .find(|(start, _)| magic.starts_with(start))
        {
            Some((_, what)) => Err(FormatError::Unsupported(what)),
            None if magic.starts_with(ARROW_STREAM) => Ok(Contents::ArrowStream(stream)),
            None => Ok(Contents::Text { stream, is_gzipped }),
        }
    }

    /// Opens a file any of whose rows can be read next.
    #[cfg(feature = "parquet")]
    pub(super) fn open_tree(
        &self,
        tree: Option<&str>,
        root: &super::RootAccess,
    ) -> Result<Box<dyn Tree>> {
        if self.size().is_none() {
            return Err(FormatError::Unjoinable);
        }
        match (self.contents()?, root.host(tree)) {
            (Contents::Root(path), Some(host)) => host.open(path).map_err(FormatError::Host),
            (Contents::Root(_), None) => Err(root.refusal()),
            (Contents::Parquet(path), _) => Ok(Box::new(FileTree::of_parquet(path)?)),
            (Contents::ArrowFile(path), _) => Ok(Box::new(FileTree::of_arrow(path)?)),
            _ => Err(FormatError::Unjoinable),
        }
    }

    fn open_text(
        &self,
        mut stream: ByteStream,
        is_gzipped: bool,
        keys: &[Key],
        wanted: &Wanted,
    ) -> Opened {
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
                Pieces::of(JsonText::new(stream, events_are_lists, keys))
            }
            Format::Table => {
                let table = CsvText::new(stream, delimiter, keys, wanted)?;
                // Any line passes for a header, even a web server's "Not Found".
                let json = path.extension().and_then(OsStr::to_str);
                let json = json.filter(|own| own.contains("json"));
                if let Some(format) = json.or(endings::columnar_format(path)) {
                    return Err(FormatError::Misnamed(format.to_owned()));
                }
                Pieces::of(table)
            }
        })
    }
}

struct NoEvents;

impl EventReader for NoEvents {
    fn next(&mut self, _: u64, _: &mut Vec<u8>, _: &mut Crc) -> Result<Option<Piece>> {
        Ok(None)
    }

    fn position(&self) -> u64 {
        0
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
