//! Verifies the digests that a config lists for Triton's `checksum` agent.

use sonic_schema::Config;

use super::{Failure, Findings};
use crate::console::count;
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
            .take(Failure::Checksum, config.verify(checksum))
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
