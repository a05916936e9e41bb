//! ROOT files, which a job reads and writes only inside a host that has a library for them.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use sonic_client::BoxError;

use super::{EventReader, Wanted};

/// Who reads and writes a job's ROOT files.
pub(crate) enum RootAccess {
    Host(Arc<dyn Root>),
    /// The program has no host, so messages name the command that has one.
    Python {
        command: String,
    },
    /// The events are in memory, and so are the results.
    Unneeded,
}

impl RootAccess {
    pub(crate) fn new(host: Option<Arc<dyn Root>>, job: &str) -> Self {
        let command = python_command(job);
        host.map_or(Self::Python { command }, Self::Host)
    }
}

/// What a host does with ROOT files.
pub(crate) trait Root: Send + Sync {
    fn find(&self, url: &str) -> Result<Remote, BoxError>;

    fn open(
        &self,
        name: &Path,
        size: u64,
        wanted: &Arc<Wanted>,
    ) -> Result<Box<dyn EventReader>, BoxError>;

    /// Fails if a friend tree cannot have these columns.
    #[cfg(feature = "parquet")]
    fn check(&self, columns: arrow_schema::Schema) -> Result<(), BoxError>;

    /// Writes a friend tree. The first `kept` columns of `results` are the input's.
    #[cfg(feature = "parquet")]
    fn write(
        &self,
        path: &Path,
        results: Box<dyn arrow_array::RecordBatchReader + Send>,
        kept: usize,
    ) -> Result<(), BoxError>;
}

/// How a ROOT file at a URL is recognised.
#[derive(Clone, Debug)]
pub(crate) struct Remote {
    pub(crate) size: u64,
    /// The file's first bytes, which hold a UUID that only a copy shares.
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

/// The command that runs the job of this name inside Python, whose modules have no `-`.
pub(crate) fn python_command(job: &str) -> String {
    let (program, command) = job.split_at(job.find(' ').unwrap_or(job.len()));
    format!("python -m {}{command}", program.replace('-', "_"))
}
