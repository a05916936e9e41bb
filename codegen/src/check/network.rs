//! Compares a config with the ONNX network of each version that would be served.

use sonic_schema::{Config, Diagnostic};

use super::{Failure, Findings};
use crate::args::ReadingArgs;
use crate::console;
use crate::network::{self, Fit, Network};
use crate::repository::version_folders;

/// `config` is as it was written, since Triton completes a sparse one anew for each version.
pub(super) fn compare(config: &Config, reading: &ReadingArgs, findings: &mut Findings) {
    let has_versions = !version_folders(config.folder()).is_empty();
    // A file that is absent breaks one of Triton's own rules.
    let files = network::served(config, None).into_iter();
    for file in files.filter(|file| file.path.exists()) {
        let fit = Fit::new(config, &file, reading.max_batch_size);
        let Some(fit) = findings.take(Failure::Network, fit) else {
            continue;
        };
        match fit.decision {
            None => fit.warnings.iter().for_each(console::show),
            Some(decision) if decision.mixes_rows && has_versions => {
                findings.take(Failure::Batch, Err::<(), _>(false_batch(&fit.network)));
            }
            // The warnings of a sparse config are shown as it is completed.
            Some(_) => {}
        }
    }
}

fn false_batch(network: &Network) -> Diagnostic {
    let problem = format!(
        "Triton would take the first axis of {} for a batch, but its rows affect one another",
        network.shown()
    );
    Diagnostic::error(problem).help("save the whole config that `inspect --pbtxt` prints")
}
