//! Compares a config with the ONNX network of each version that would be served.

use sonic_schema::Severity;

use super::Findings;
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
        let Some(network) = findings.take(file.read()) else {
            continue;
        };
        for found in network::differences(&loaded.config, &network) {
            match found.severity {
                Severity::Error => findings.problems.push(found),
                Severity::Warning => console::show(&found),
            }
        }
    }
}
