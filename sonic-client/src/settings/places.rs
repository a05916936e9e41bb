//! Where each key was set, for the mistakes that only a model or a server can show.

use std::collections::BTreeMap;
use std::fmt;

use super::Settings;
use super::document::Place;
use super::secret::without_tokens;
use crate::Error;

/// Where in a file or a flag each key was last set. A model's table is under `model.NAME`.
#[derive(Clone, Default)]
pub(super) struct Places(pub(super) BTreeMap<String, Place>);

impl Places {
    pub(super) fn note(&mut self, key: &str, place: &Place) {
        self.0.insert(key.to_owned(), place.clone());
    }

    pub(super) fn forget_models(&mut self) {
        for key in ["model_version", "outputs", "converters"] {
            self.0.remove(key);
        }
    }
}

/// They are left out, since they make no difference to what the settings do.
impl fmt::Debug for Places {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Settings {
    /// The error for a setting that only a model or a server could check, with where it was set.
    #[doc(hidden)]
    pub fn invalid(&self, key: &str, problem: &str) -> Error {
        match self.places.0.get(key) {
            Some(place) => place.error(problem),
            None => Error::Settings(without_tokens(problem)),
        }
    }

    /// Whether a flag or an argument set `key`. Unlike a file, that can be for no other job.
    #[doc(hidden)]
    pub fn is_set_by_flag(&self, key: &str) -> bool {
        matches!(self.places.0.get(key), Some(Place::Flag(..)))
    }
}
