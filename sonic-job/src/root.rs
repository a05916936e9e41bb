//! ROOT files, which a job reads and writes only inside a host that has a library for them.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::read::{Source, Wanted};

/// How a ROOT file at a URL is recognised.
#[derive(Clone, Default)]
pub(crate) struct Remote {
    pub(crate) size: u64,
    /// Its first bytes. They hold its UUID, which only a copy shares.
    pub(crate) header: Vec<u8>,
}

impl Remote {
    /// A URL can lead back to this machine in more ways than could be listed.
    pub(crate) fn may_be(&self, local: &Path) -> bool {
        let mut start = vec![0; self.header.len()];
        let read = File::open(local).and_then(|mut file| file.read_exact(&mut start));
        read.is_ok() && start == self.header
    }
}

pub(crate) trait Root: Send + Sync {
    fn find(&self, url: &str) -> Result<Remote, String>;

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
pub(crate) fn python_command(job: &str) -> String {
    let (program, command) = job.split_at(job.find(' ').unwrap_or(job.len()));
    format!("python -m {}{command}", program.replace('-', "_"))
}
