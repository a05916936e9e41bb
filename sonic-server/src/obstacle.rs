//! Tells beforehand whether the engine at hand can run a model.

use sonic_repository::Loaded;

use crate::config::check_servable;
use crate::model::files_of;
use crate::trial::measure;

/// Why the engine at hand cannot run one of the model's networks, with the cure.
///
/// A file that is absent or is no network is not the engine's fault, and is passed over. So is a
/// kind of model that needs Triton anyway.
#[must_use]
pub fn obstacle(model: &Loaded) -> Option<String> {
    model.folder.as_ref()?;
    check_servable(&model.config).ok()?;
    if model.networks.is_empty() {
        let files = files_of(&model.config, model.pinned).ok()?;
        let mut networks = files.iter().filter_map(|file| file.read_locally().ok());
        networks.find_map(|network| measure(&network).err())
    } else {
        (model.networks.iter()).find_map(|network| measure(network).err())
    }
}
