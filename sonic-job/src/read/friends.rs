//! `--friend`: which file goes with which input, and the joining of their columns.

use std::path::PathBuf;
#[cfg(feature = "parquet")]
use std::sync::Arc;

#[cfg(feature = "parquet")]
use super::arrow::{Joined, Member, Tree};
use super::naming::split_tree;
use super::source::{Friend, is_for_each_input};
#[cfg(feature = "parquet")]
use super::{FormatError, InputFile, Result};
use super::{Location, ReadError, RootAccess, Source};
#[cfg(feature = "parquet")]
use crate::event::Problem;

/// Gives each source its friends. A name without `{}` has the rows of all of them, end to end.
pub(crate) fn befriend(
    sources: &mut [Source],
    names: &[PathBuf],
    root: &RootAccess,
) -> Result<(), ReadError> {
    let is_shared = |name: &PathBuf| sources.len() > 1 && !is_for_each_input(name);
    let (shared, mut starts) = (names.iter().map(is_shared).collect::<Vec<_>>(), vec![0]);
    for source in sources.iter().filter(|_| shared.contains(&true)) {
        let rows = Location::of(&source.path, root)?.count_rows(source.tree.as_deref(), root)?;
        starts.push(starts[starts.len() - 1] + rows);
    }
    for (name, is_shared) in names.iter().zip(shared) {
        let (path, tree) = split_tree(name);
        if is_shared {
            let location = Location::of(path, root)?;
            let rows = location.count_rows(tree.or(sources[0].tree.as_deref()), root)?;
            if rows != starts[sources.len()] {
                return Err(ReadError::FriendOfAll(
                    location,
                    rows,
                    starts[sources.len()],
                ));
            }
        }
        for (index, source) in sources.iter_mut().enumerate() {
            let tree = tree.or(source.tree.as_deref()).map(str::to_owned);
            let path = if is_for_each_input(path) {
                source.fill(path)
            } else {
                path.into()
            };
            let first_row = is_shared.then(|| starts[index]);
            source.friends.push(Friend {
                path,
                tree,
                first_row,
            });
        }
    }
    Ok(())
}

impl Location {
    #[cfg(feature = "parquet")]
    fn count_rows(&self, tree: Option<&str>, root: &RootAccess) -> Result<u64, ReadError> {
        let tree = self.open_tree(tree, root);
        Ok(tree.map_err(|error| self.explain(error))?.rows())
    }

    #[cfg(not(feature = "parquet"))]
    fn count_rows(&self, _: Option<&str>, _: &RootAccess) -> Result<u64, ReadError> {
        Err(self.explain(super::FormatError::Unjoinable))
    }
}

#[cfg(feature = "parquet")]
impl InputFile {
    /// The file's columns, with those of its friends and its partition keys.
    pub(super) fn joined(&self, root: &RootAccess) -> Result<Joined> {
        let own: Arc<dyn Tree> = self
            .location
            .open_tree(self.source.tree.as_deref(), root)?
            .into();
        let rows = own.rows();
        let mut members = vec![Member {
            tree: own,
            friend: None,
            first_row: 0,
        }];
        for (friend, location) in self.source.friends.iter().zip(&self.friends) {
            let tree = location.open_tree(friend.tree.as_deref(), root);
            let tree = tree.map_err(|error| FormatError::in_friend(location, error))?;
            if friend.first_row.is_none() && tree.rows() != rows {
                return Err(FormatError::Columns(Problem::new(format!(
                    "it has {rows} events, but its friend {} has {}; \
                     a job writes a row for every event with --aligned",
                    location.name(),
                    tree.rows()
                ))));
            }
            members.push(Member {
                tree: tree.into(),
                friend: Some(location.clone()),
                first_row: friend.first_row.unwrap_or(0),
            });
        }
        Ok(Joined::new(members, &self.source.keys))
    }
}
