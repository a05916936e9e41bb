//! The text of a file, and places in it.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Diagnostic;

/// The most bytes that a config, a label file or a `preprocess.json` may have.
pub const MAX_TEXT_BYTES: usize = 4 << 20;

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

    /// Reads a file, but never more than [`MAX_TEXT_BYTES`] of it.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or as [`from_bytes`](Self::from_bytes).
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let bytes = read_just_past_limit(path).map_err(|error| {
            Diagnostic::error(format!("cannot read {}: {error}", path.display()))
        })?;
        Self::from_bytes(path, &bytes)
    }

    /// Decodes a file's bytes. Stray ones become U+FFFD, as Triton lets a comment hold anything.
    ///
    /// # Errors
    ///
    /// If they are too many, or are UTF-16.
    pub fn from_bytes(path: &Path, bytes: &[u8]) -> Result<Self, Diagnostic> {
        if bytes.len() > MAX_TEXT_BYTES {
            return Err(Self::too_large(path));
        }
        if let [0xff, 0xfe, ..]
        | [0xfe, 0xff, ..]
        | [1..=0xff, 0, _, 0, ..]
        | [0, 1..=0xff, 0, ..] = bytes
        {
            return Err(Diagnostic::error("the file is UTF-16, not UTF-8")
                .at(&Self::new(path, ""), 0..0)
                .help("save it as UTF-8; Windows PowerShell's `>` writes UTF-16"));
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
        let before = &self.text()[..self.text().floor_char_boundary(offset)];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let line = before.matches('\n').count() + 1;
        (line, before[line_start..].chars().count() + 1)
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

fn read_just_past_limit(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let limit = MAX_TEXT_BYTES as u64 + 1;
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
