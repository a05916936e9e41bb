//! Refuses the settings that apply to nothing in a job, and that no other job can be meant by.

use sonic_client::Result;
use sonic_text::{closest, suggest};

use crate::Setup;

impl Setup {
    /// Looks at the settings once every model has been connected.
    pub(crate) async fn refuse_unused_settings(&self) -> Result<()> {
        let settings = &self.settings;
        settings.refuse_idle_flags(self.comparer.has_own_server())?;
        let models: Vec<_> = self.signatures().iter().map(|model| model.name).collect();
        let is_unused = |table: &&str| !models.contains(table);
        for table in settings.model_tables().filter(is_unused) {
            let key = format!("model.{table}");
            let problem = format!("[{key}] is for no model of this job");
            if settings.is_set_by_flag(&key) {
                let hint = suggest(table, models.iter().copied());
                return Err(settings.invalid(&key, &format!("{problem}; {hint}")));
            }
            if let Some(meant) = self.meant_by(table, &models).await {
                let hint = format!("did you mean `{meant}`? If not, add an empty [model.{meant}]");
                return Err(settings.invalid(&key, &format!("{problem}; {hint}")));
            }
            tracing::info!("{problem}");
        }
        Ok(())
    }

    /// The model that a file's `table` is a slip for. One file may serve several jobs, so that must
    /// be a model with no table, whose name is alike, while no model is known to have the table's.
    async fn meant_by(&self, table: &str, models: &[&'static str]) -> Option<&'static str> {
        let lacks_table = |name: &&str| self.settings.model_tables().all(|other| other != *name);
        let candidates = models.iter().copied().filter(lacks_table);
        // Tables go by the config's name, and not by the one on the servers.
        let is_renamed = |name: &&str| self.settings.model_name(name).as_deref() == Some(table);
        if let Some(renamed) = candidates.clone().find(is_renamed) {
            return Some(renamed);
        }
        let alike = closest(table, candidates)?;
        (!self.knows_model(table).await).then_some(alike)
    }

    async fn knows_model(&self, name: &str) -> bool {
        if (self.repository.as_ref()).is_some_and(|folder| folder.join(name).is_dir()) {
            return true;
        }
        for server in self.client.servers().await.unwrap_or_default() {
            let index = server.index().await.unwrap_or_default();
            if index.iter().any(|model| model.name == name) {
                return true;
            }
        }
        false
    }
}
