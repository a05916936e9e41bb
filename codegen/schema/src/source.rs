//! The text of a file, and places in it.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A range of bytes in a [`Source`].
pub type Span = Range<usize>;

/// A file's text and the path that messages call it by. Clones share the text.
#[derive(Clone)]
pub struct Source {
    path: Arc<Path>,
    text: Arc<str>,
    pub(crate) had_byte_order_mark: bool,
}

impl Source {
    /// Text that is already in memory. A byte-order mark is dropped.
    pub fn new(path: impl Into<PathBuf>, text: &str) -> Self {
        let unmarked = text.strip_prefix('\u{feff}');
        Self {
            path: path.into().into(),
            text: unmarked.unwrap_or(text).into(),
            had_byte_order_mark: unmarked.is_some(),
        }
    }

    /// The path, as it was given.
    #[must_use]
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The text that spans refer to.
    #[must_use]
    pub fn text(&self) -> &str {
        &self.text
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
