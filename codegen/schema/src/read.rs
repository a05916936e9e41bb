//! Reads the files of a model, up to a limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::{Diagnostic, Source};

/// The most bytes that a config, a label file or a `preprocess.json` may have.
pub const MAX_TEXT_BYTES: usize = (MAX_TEXT_MIB as usize) << 20;
const MAX_TEXT_MIB: u32 = 4;

impl Source {
    /// Reads a config, but never more than just past [`MAX_TEXT_BYTES`] of it.
    pub(crate) fn read(path: &Path) -> Result<Self, Diagnostic> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(cannot_read(path))?;
        Self::from_bytes(path, &bytes)
    }

    /// Reads a file beside a config, such as one of labels, all of which must be UTF-8.
    ///
    /// # Errors
    ///
    /// If it cannot be read, is too large or is not UTF-8.
    pub fn read_utf8(path: &Path) -> Result<Self, Diagnostic> {
        let text = sonic_text::read_file(path, MAX_TEXT_MIB).map_err(cannot_read(path))?;
        Ok(Self::new(path, &text))
    }

    /// Decodes a config. Bytes that are not UTF-8 become U+FFFD, because Triton lets a comment hold
    /// any. The parser reports them everywhere else.
    ///
    /// # Errors
    ///
    /// If there are too many bytes.
    pub fn from_bytes(path: &Path, bytes: &[u8]) -> Result<Self, Diagnostic> {
        check_size(path, bytes)?;
        Ok(Self::new(path, &String::from_utf8_lossy(bytes)))
    }

    /// What to tell the author of a config that started with a byte-order mark.
    #[must_use]
    pub fn byte_order_mark_warning(&self) -> Option<Diagnostic> {
        self.had_byte_order_mark.then(|| {
            Diagnostic::warning("Triton refuses a config that starts with a byte-order mark")
                .at(self, 0..0)
                .help("save it as UTF-8 without one")
        })
    }
}

pub(crate) fn check_size(path: &Path, bytes: &[u8]) -> Result<(), Diagnostic> {
    if bytes.len() <= MAX_TEXT_BYTES {
        return Ok(());
    }
    let message = format!("the file is larger than the limit of {MAX_TEXT_MIB} MiB");
    Err(Diagnostic::error(message).at(&Source::new(path, ""), 0..0))
}

fn cannot_read(path: &Path) -> impl FnOnce(io::Error) -> Diagnostic {
    move |error| Diagnostic::error(format!("cannot read {}: {error}", path.display()))
}
