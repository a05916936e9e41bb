//! What the commands agree on when they type a model that has been found.

use std::path::PathBuf;

use sonic_schema::Config;

use crate::Loaded;

/// The name under which CMS taggers keep their features, beside the config.
pub const PREPROCESS_FILE: &str = "preprocess.json";

impl Loaded {
    /// The model's own `preprocess.json`, if it has one.
    #[must_use]
    pub fn preprocess_file(&self) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(PREPROCESS_FILE)).filter(|path| path.is_file())
    }
}

/// The names that `--outputs` lists, if it is given. Commas separate names, unless they are part
/// of one.
#[must_use]
pub fn output_names(config: &Config, lists: &[String]) -> Option<Vec<String>> {
    let declared = config.outputs();
    let names = lists.iter().flat_map(|list| {
        let is_one_name = declared.iter().any(|output| output.name == list);
        list.split(move |c| c == ',' && !is_one_name)
    });
    (!lists.is_empty()).then(|| names.map(str::to_owned).collect())
}
