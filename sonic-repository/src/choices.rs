//! What the commands agree on when they find a model and type it.

use std::path::{Path, PathBuf};

use sonic_schema::{Config, Diagnostic, Diagnostics};
use sonic_text::shown;

use crate::network::Reading;
use crate::{Found, Loaded, models};

/// The name under which CMS taggers keep their features, beside the config.
pub const PREPROCESS_FILE: &str = "preprocess.json";

impl Found {
    /// Like [`at`](Self::at), for a command that takes no more than one model.
    ///
    /// # Errors
    ///
    /// As for [`at`](Self::at), or if `path` is a repository.
    pub fn one_at(path: &Path, reading: Reading, pinned: Option<i64>) -> Result<Self, Diagnostics> {
        match models(path).unwrap_or_default().first() {
            Some(first) if first != path => {
                let problem = format!("{} is a model repository", shown(path));
                let help = format!("name one model in it, such as {}", shown(first));
                Err(Diagnostic::error(problem).help(help).into())
            }
            _ => Self::at(path, reading, pinned),
        }
    }

    /// Like [`complete`](Self::complete), for a command whose calls batch as the config says.
    ///
    /// # Errors
    ///
    /// As for [`complete`](Self::complete), or if a whole config has another limit than is asked for.
    pub fn complete_as_asked(&self, reading: Reading) -> Result<Loaded, Diagnostics> {
        let written = self.config.max_batch_size();
        if self.networks.is_empty()
            && (reading.max_batch_size).is_some_and(|asked| i64::from(asked) != written)
        {
            let path = shown(self.config.source().path());
            let problem = format!("`--max-batch-size` cannot change {path}, which says {written}");
            let help = "the flag is for a config that is completed from a network. Edit this one";
            return Err(Diagnostic::error(problem).help(help).into());
        }
        self.complete(reading)
    }
}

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
