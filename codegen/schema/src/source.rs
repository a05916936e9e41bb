//! The text of a file, and places in it.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Diagnostic;

/// The most bytes that a config, a label file or a `preprocess.json` may have.
pub const MAX_TEXT_BYTES: usize = (MAX_TEXT_MIB as usize) << 20;
const MAX_TEXT_MIB: u32 = 4;

/// A range of bytes in a [`Source`].
pub type Span = Range<usize>;

/// A file's text and the path that messages call it by. Clones share the text.
#[derive(Clone)]
pub struct Source(Arc<Inner>);

struct Inner {
    path: PathBuf,
    text: String,
    had_byte_order_mark: bool,
}

impl Source {
    /// Text that is already in memory. A byte-order mark is dropped.
    pub fn new(path: impl Into<PathBuf>, text: &str) -> Self {
        let unmarked = text.strip_prefix('\u{feff}');
        Self(Arc::new(Inner {
            path: path.into(),
            text: unmarked.unwrap_or(text).to_owned(),
            had_byte_order_mark: unmarked.is_some(),
        }))
    }

    /// Reads a config, but never more than [`MAX_TEXT_BYTES`] of it.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or as [`from_bytes`](Self::from_bytes).
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let bytes = read_just_past_limit(path).map_err(|error| cannot_read(path, &error))?;
        Self::from_bytes(path, &bytes)
    }

    /// Reads a file beside a config, such as one of labels, all of which must be UTF-8.
    pub(crate) fn read_utf8(path: &Path) -> Result<Self, Diagnostic> {
        let text = sonic_text::read_file(path, MAX_TEXT_MIB);
        Ok(Self::new(
            path,
            &text.map_err(|error| cannot_read(path, &error))?,
        ))
    }

    /// Decodes a config. Bytes that are not UTF-8 become U+FFFD, because Triton lets a comment hold
    /// any. The parser reports them everywhere else.
    ///
    /// # Errors
    ///
    /// If there are too many bytes.
    pub fn from_bytes(path: &Path, bytes: &[u8]) -> Result<Self, Diagnostic> {
        if bytes.len() > MAX_TEXT_BYTES {
            return Err(Self::too_large(path));
        }
        Ok(Self::new(path, &String::from_utf8_lossy(bytes)))
    }

    pub(crate) fn too_large(path: &Path) -> Diagnostic {
        Diagnostic::error("the file is larger than the limit of 4 MiB")
            .at(&Self::new(path, ""), 0..0)
    }

    /// The path, as it was given.
    #[must_use]
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// The text that spans refer to.
    #[must_use]
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// What to tell the author of a config that started with a byte-order mark.
    #[must_use]
    pub fn byte_order_mark_warning(&self) -> Option<Diagnostic> {
        self.0.had_byte_order_mark.then(|| {
            Diagnostic::warning("Triton refuses a config that starts with a byte-order mark")
                .at(self, 0..0)
                .help("save it as UTF-8 without one")
        })
    }

    /// The line and the column in characters of a byte offset, both counted from 1.
    #[must_use]
    pub fn line_and_column(&self, offset: usize) -> (usize, usize) {
        sonic_text::line_and_column(self.text(), offset)
    }

    /// Where `part`, which must be borrowed from this text, lies in it.
    pub(crate) fn span_of(&self, part: &str) -> Span {
        let start = part.as_ptr().addr() - self.text().as_ptr().addr();
        start..start + part.len()
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.path()).finish()
    }
}

fn cannot_read(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot read {}: {error}", path.display()))
}

fn read_just_past_limit(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let limit = MAX_TEXT_BYTES as u64 + 1;
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
