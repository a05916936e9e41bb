//! Verifies the digests that a config lists for Triton's `checksum` agent.

use std::fmt::Write;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use md5::{Digest, Md5};
use sonic_schema::{Checksum, Config, Diagnostic};

use super::{Failure, Findings};
use crate::console::{count, printable};
use crate::repository::version_folders;

pub(super) fn verify(config: &Config, findings: &mut Findings) {
    let checksums = config.checksums();
    // A client needs only the config, so it is often kept without its weights.
    let has_weights = !version_folders(config.folder()).is_empty();
    let (mut verified, mut absent) = (0, 0);
    for checksum in &checksums {
        if !has_weights
            && config
                .file(&checksum.file)
                .is_some_and(|path| !path.exists())
        {
            absent += 1;
        } else if findings
            .take(Failure::Checksum, verify_one(config, checksum))
            .is_some()
        {
            verified += 1;
        }
    }
    for (number, state) in [(verified, "verified"), (absent, "not verified")] {
        if number > 0 {
            findings
                .notes
                .push(format!("{} {state}", count(number, "checksum")));
        }
    }
}

fn verify_one(config: &Config, checksum: &Checksum) -> Result<(), Diagnostic> {
    let error = |message| Diagnostic::error(message).at(config.source(), checksum.span.clone());
    let file = printable(&checksum.file);
    if !checksum.algorithm.eq_ignore_ascii_case("MD5") {
        let problem = error(format!("the checksum of `{file}` is not an MD5 one"));
        return Err(problem.help("write its key as in `MD5:1/model.onnx`"));
    }
    let path = config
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
    let mut hex = String::new();
    for byte in hasher.finalize() {
        _ = write!(hex, "{byte:02x}");
    }
    Ok(hex)
}
