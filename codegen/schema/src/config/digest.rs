//! Compares a file with the digest that its config lists, as Triton's `checksum` agent does.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use md5::{Digest, Md5};
use sonic_text::printable;

use super::{Checksum, Config};
use crate::Diagnostic;

impl Config {
    /// Reads the file of one of this config's [`checksums`](Self::checksums).
    ///
    /// # Errors
    ///
    /// If the file cannot be read or has another digest, or the algorithm is not MD5.
    pub fn verify(&self, checksum: &Checksum) -> Result<(), Diagnostic> {
        let error = |message| Diagnostic::error(message).at(self.source(), checksum.span.clone());
        let file = printable(&checksum.file);
        if !checksum.algorithm.eq_ignore_ascii_case("MD5") {
            let problem = error(format!("the checksum of `{file}` is not an MD5 one"));
            return Err(problem.help("write its key as in `MD5:1/model.onnx`"));
        }
        let path = self
            .file(&checksum.file)
            .ok_or_else(|| error(format!("`{file}` is outside the model's folder")))?;
        let digest = md5(&path).map_err(|cause| error(format!("cannot read `{file}`: {cause}")))?;
        if digest.eq_ignore_ascii_case(&checksum.digest) {
            return Ok(());
        }
        Err(error(format!(
            "`{file}` has the MD5 checksum {digest}, not the one that is listed"
        )))
    }
}

fn md5(path: &Path) -> io::Result<String> {
    // A device or a pipe may never end.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    let mut hasher = Md5::new();
    while let chunk @ [_, ..] = file.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
    let digest = u128::from_be_bytes(hasher.finalize().into());
    Ok(format!("{digest:032x}"))
}
