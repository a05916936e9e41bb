//! ROOT files, which a job reads and writes only inside a host that has a library for them.

use std::path::Path;
use std::sync::Arc;

use super::read::{Source, Wanted};

pub(super) trait Root: Send + Sync {
    /// That of a file that is not on this machine.
    fn size(&self, url: &str) -> Result<u64, String>;

    fn open(&self, name: &Path, size: u64, wanted: &Arc<Wanted>)
    -> Result<Box<dyn Source>, String>;

    /// Fails if a friend tree cannot have these columns.
    #[cfg(feature = "parquet")]
    fn check(&self, columns: arrow_schema::Schema) -> Result<(), String>;

    /// Writes a friend tree. The first `kept` columns of `results` are the input's.
    #[cfg(feature = "parquet")]
    fn write(
        &self,
        path: &Path,
        results: Box<dyn arrow_array::RecordBatchReader + Send>,
        kept: usize,
    ) -> Result<(), String>;
}

/// The command that runs the job of this name inside Python, whose modules have no `-`.
pub(super) fn python_command(job: &str) -> String {
    let (program, command) = job.split_at(job.find(' ').unwrap_or(job.len()));
    format!("python -m {}{command}", program.replace('-', "_"))
}
