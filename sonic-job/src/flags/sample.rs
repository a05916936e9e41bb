//! Whether a command that names no events means the sample.
//!
//! An empty `$(cat list)` or a forgotten `-` also names none. So unless `--sample` asks for it, the
//! sample runs only for a command that shows no sign of being meant for real events.

use super::Flags;
use crate::Job;
use crate::settings::JobSettings;

const NAME_THEM: &str = "name a file of events, or `-` for stdin";
const OR_ASK: &str = "--sample runs the built-in sample";

/// Why a command that names no events cannot run.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoEvents {
    #[error("this job has no sample: {NAME_THEM}")]
    NoSample,
    #[error("the command names a model but no events: {NAME_THEM}")]
    OnlyAModel,
    #[error("the command has {0} but no events: {NAME_THEM}; {OR_ASK}")]
    Flag(&'static str),
    #[error("the command has a setting of `{0}` but no events: {NAME_THEM}; {OR_ASK}")]
    Key(&'static str),
}

impl Flags {
    /// The sample, if it is what the job is to run with these `settings`.
    pub(crate) fn sample(
        &self,
        job: &Job,
        settings: &JobSettings,
    ) -> Result<Option<&'static [u8]>, NoEvents> {
        if !self.events.is_empty() || self.files_from.is_some() {
            return Ok(None);
        }
        if job.takes_a_model {
            return Err(NoEvents::OnlyAModel);
        }
        let sample = job.sample.ok_or(NoEvents::NoSample)?;
        if !self.sample {
            if let Some(sign) = self.sign_of_real_events(job, settings) {
                return Err(sign);
            }
            tracing::info!("no events are named, so this is the sample (`-` names stdin)");
        }
        Ok(Some(sample))
    }

    /// Finds what shows that real events were meant. A file counts only for what it adds to the
    /// program's own settings.
    fn sign_of_real_events(&self, job: &Job, now: &JobSettings) -> Option<NoEvents> {
        let defaults = |_| JobSettings::over(job.defaults.clone());
        let own = self.own_settings(job).unwrap_or_else(defaults);
        let (client, own_client) = (now.client(), own.client());
        let names_servers = client.servers() != own_client.servers();
        let flags = [
            ("--server", !self.server.is_empty()),
            ("--out", self.out.is_some()),
            ("--shard", self.shard.is_some()),
            ("--friend", !self.friend.is_empty()),
            ("--limit", self.limit.is_some()),
            ("--on-file-error", self.on_file_error.is_some()),
            ("--column", !self.column.is_empty()),
            ("--tree", self.tree.is_some()),
            ("--compare or --ranges", self.compare.is_on()),
            ("a setting of servers", names_servers),
        ];
        if let Some((flag, _)) = flags.into_iter().find(|(_, is_given)| *is_given) {
            return Some(NoEvents::Flag(flag));
        }
        let version = adds(&client.model_version(), &own_client.model_version());
        let own_models = own.models.or(job.models.clone());
        let keys = [
            ("model_version", version),
            ("models", adds(&now.models, &own_models)),
            ("on_error", now.skips_bad_events && !own.skips_bad_events),
            ("rejects", adds(&now.rejects, &own.rejects)),
            ("columns", adds(&now.columns, &own.columns)),
            ("keep", adds(&now.keep, &own.keep)),
            ("aligned", now.aligned && !own.aligned),
        ];
        let by_flag = |key| now.set_by_flag.contains(key) || client.is_set_by_flag(key);
        let (key, _) = (keys.into_iter()).find(|&(key, by_file)| by_file || by_flag(key))?;
        Some(NoEvents::Key(key))
    }
}

/// Whether a key is set, and to something other than the program's `own` value.
fn adds<T: Default + PartialEq>(now: &T, own: &T) -> bool {
    *now != T::default() && now != own
}
