//! Compares a config with the ONNX network of each version that would be served.

use sonic_schema::Config;

use super::{Failure, Findings};
use crate::args::ReadingArgs;
use crate::console;
use crate::network::{self, Fit};

/// `config` is as it was written, since Triton completes a sparse one anew for each version.
pub(super) fn compare(config: &Config, reading: &ReadingArgs, findings: &mut Findings) {
    // A file that is absent breaks one of Triton's own rules.
    let files = network::served(config, None).into_iter();
    for file in files.filter(|file| file.path.exists()) {
        let fit = Fit::new(config, &file, reading.max_batch_size);
        // Those of a sparse config are shown as it is completed.
        if let Some(fit) = findings.take(Failure::Network, fit)
            && fit.decision.is_none()
        {
            fit.warnings.iter().for_each(console::show);
        }
    }
}
