//! An output that is a plain file: its format, and the names of the files beside it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use sonic_client::BoxError;

use super::apart::real;
use super::appender::{Appender, size};
use crate::error::{FileError, JobError, Obstacle, OutError, cannot_read};
use crate::keep::Keep;
use crate::read::{Root, RootAccess};
use crate::resume::{Fingerprint, Products, State};
use crate::{beside, endings};

#[derive(Clone)]
pub(super) struct Files {
    pub(super) out: PathBuf,
    /// Whether the output is Parquet, ROOT or CSV, and so is made from a spool at the job's end.
    pub(super) is_spooled: bool,
    /// What writes the output, if that is ROOT.
    pub(super) root: Option<Arc<dyn Root>>,
    /// What parts the cells, if the output is CSV or TSV.
    pub(super) delimiter: Option<u8>,
}

impl Files {
    /// `None` for a pipe or a device. Fails if the name promises a format that it would not have.
    pub(super) fn at(
        out: &Path,
        resume: bool,
        root: &RootAccess,
        tree: Option<&str>,
    ) -> Result<Option<Self>, OutError> {
        let (out, ending) = (out.to_owned(), out.extension().unwrap_or_default());
        // The first release wrote JSON Lines under most names, and such a job may be unfinished.
        let is_begun =
            || matches!(State::load(&out), Ok(Some(state)) if state.began_in_first_release());
        let is_spooled = endings::is_other_than_json(ending) && !(resume && is_begun());
        let delimiter = endings::delimiter(ending).filter(|_| is_spooled);
        let root = match (ending.to_str(), root) {
            _ if !is_spooled || delimiter.is_some() => None,
            (Some("parquet"), _) if cfg!(feature = "parquet") => None,
            (Some("parquet"), _) => return Err(OutError::NeedsParquet(out)),
            (Some("root"), RootAccess::Host(_)) => root.host(tree),
            (Some("root"), RootAccess::Python { owner, command }) => {
                return Err(OutError::NeedsPython(out, owner, command.clone()));
            }
            _ => return Err(OutError::Misnamed(out)),
        };
        let is_stream = fs::metadata(&out).is_ok_and(|it| !it.is_file() && !it.is_dir());
        if is_stream && is_spooled {
            return Err(OutError::CannotStream(out));
        }
        Ok((!is_stream).then_some(Self {
            out,
            is_spooled,
            root,
            delimiter,
        }))
    }

    /// The file that grows as the job runs.
    pub(super) fn growing(&self) -> PathBuf {
        if self.is_spooled {
            beside::of_state(&self.out, beside::SPOOL)
        } else {
            self.out.clone()
        }
    }

    /// The draft is beside the real output, since a rename is one step only within a file system.
    pub(super) fn draft(&self) -> PathBuf {
        beside::of_state(&real(&self.out), beside::DRAFT)
    }

    pub(super) fn all(&self) -> Vec<PathBuf> {
        let out = &self.out;
        let mut all = vec![
            out.clone(),
            beside::state(out),
            beside::of_state(out, beside::STATE_DRAFT),
        ];
        if self.is_spooled {
            all.extend([self.growing(), self.draft()]);
        }
        all
    }

    /// Checks that what `earlier` counts is still there. Gives the output, if it has been published.
    pub(super) fn check_written(
        &self,
        earlier: &State,
        growing: &mut Appender,
    ) -> Result<Option<Fingerprint>, JobError> {
        let checked = if self.is_spooled && size(&self.out) > 0 {
            match Fingerprint::of_file(&self.out) {
                Ok(file) if Some(file) == earlier.published => Ok(Some(file)),
                _ => Err(Obstacle::Replaced(self.out.clone())),
            }
        } else {
            let checked = growing.check_start(earlier.done.out);
            checked.map(|()| None).map_err(Obstacle::File)
        };
        checked.map_err(|why| why.against_resuming(&self.out))
    }

    /// The products in the first `bytes` of the file that grows.
    pub(super) fn products(&self, bytes: u64, keep: &[Keep]) -> Result<Products, FileError> {
        let (path, keep) = (self.growing(), keep.to_vec());
        let file = BufReader::new(File::open(&path).map_err(cannot_read(&path))?.take(bytes));
        let rows: Box<dyn Iterator<Item = Result<Value, BoxError>>> = match self.is_spooled {
            #[cfg(feature = "parquet")]
            true if self.delimiter.is_none() => Box::new(super::spool::products(file, keep.len())),
            _ => Box::new(file.lines().map(|line| Ok(serde_json::from_str(&line?)?))),
        };
        Ok(Box::new(rows.map(move |row| {
            let mut row = row.map_err(cannot_read(&path))?;
            if let Some(members) = row.as_object_mut() {
                members.retain(|name, _| keep.iter().all(|kept| kept.name != *name));
            }
            Ok(row)
        })))
    }
}
