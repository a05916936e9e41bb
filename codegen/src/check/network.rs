//! Compares a config with the ONNX network of each version that would be served.

use sonic_schema::Severity;

use super::{Failure, Findings};
use crate::load::Loaded;
use crate::{console, network};

pub(super) fn compare(loaded: &Loaded, findings: &mut Findings) {
    // Completing a config compares it too.
    if !loaded.networks.is_empty() {
        findings
            .notes
            .push("config completed from the network".to_owned());
        return;
    }
    for file in network::served(&loaded.config) {
        let Some(network) = findings.take(Failure::Network, file.read()) else {
            continue;
        };
        for found in network::differences(&loaded.config, &network) {
            match found.severity {
                Severity::Error => _ = findings.take::<()>(Failure::Network, Err(found)),
                Severity::Warning => console::show(&found),
            }
        }
    }
}
