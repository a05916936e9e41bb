//! ROOT files, which a job reads and writes only inside a host that has a library for them.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use sonic_client::BoxError;

use super::FormatError;
#[cfg(feature = "parquet")]
use super::arrow::{BatchReader, Tree};

/// Who reads and writes a job's ROOT files.
#[derive(Clone)]
pub(crate) enum RootAccess {
    Host(Arc<dyn Root>),
    /// The program has no host, so messages name the command that has one, and whose it is.
    Python {
        owner: &'static str,
        command: String,
    },
    /// The events are in memory, and so are the results.
    Unneeded,
}

impl RootAccess {
    /// The host, for the tree of this name or else the job's.
    pub(crate) fn host(&self, tree: Option<&str>) -> Option<Arc<dyn Root>> {
        match (self, tree) {
            (Self::Host(root), Some(tree)) => Some(root.for_tree(tree)),
            (Self::Host(root), None) => Some(Arc::clone(root)),
            _ => None,
        }
    }

    /// Why a ROOT file cannot be read with no host.
    pub(super) fn refusal(&self) -> FormatError {
        match self {
            Self::Python { owner, command } => FormatError::NeedsPython {
                owner,
                command: command.clone(),
            },
            _ => FormatError::Unsupported("a ROOT file"),
        }
    }
}

/// What a host does with ROOT files.
#[allow(
    clippy::missing_errors_doc,
    reason = "they are those of the host's library"
)]
pub trait Root: Send + Sync {
    /// The same, for the trees of another name.
    fn for_tree(&self, name: &str) -> Arc<dyn Root>;

    /// Finds the file at `url`.
    fn find(&self, url: &str) -> Result<Remote, BoxError>;

    /// Opens the job's tree in the file at a path or a URL.
    #[cfg(feature = "parquet")]
    fn open(&self, file: &Path) -> Result<Box<dyn Tree>, BoxError>;

    /// Fails if a friend tree cannot have these columns.
    #[cfg(feature = "parquet")]
    fn check(&self, columns: arrow_schema::Schema) -> Result<(), BoxError>;

    /// Writes a friend tree. The first `kept` columns of `results` are the input's.
    #[cfg(feature = "parquet")]
    fn write(&self, file: &Path, results: BatchReader, kept: usize) -> Result<(), BoxError>;
}

/// How a ROOT file at a URL is recognised.
#[derive(Clone, Debug)]
pub struct Remote {
    /// The file's size in bytes.
    pub size: u64,
    /// The file's first bytes, which hold a UUID that only a copy shares.
    pub header: Vec<u8>,
}

impl Remote {
    /// A URL can lead back to this machine in more ways than could be listed.
    pub(crate) fn may_be(&self, local: &Path) -> bool {
        let mut start = vec![0; self.header.len()];
        let read = File::open(local).and_then(|mut file| file.read_exact(&mut start));
        read.is_ok() && start == self.header
    }
}
