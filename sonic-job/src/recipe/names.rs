//! The names under which a recipe sees a file's columns, and which of those it may use.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use sonic_client::{Error, Result};
use sonic_text::{nearest, quoted};

use super::dotted::alias;
use crate::event::Problem;

pub(super) struct Names {
    /// The columns and prefixes that the recipe names.
    used: BTreeSet<String>,
    /// For each name that `--column` binds, the file's.
    bound: BTreeMap<String, String>,
}

/// `Jet_pt_raw` gives `Jet`, `Jet_pt` and itself.
pub(super) fn prefixes(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    let shorter = name.match_indices('_').map(|(end, _)| &name[..end]);
    shorter.chain([name])
}

/// `name` with `new` in place of `old`, if it is that column, one of that collection or its count.
fn replaced(name: &str, old: &str, new: &str) -> Option<String> {
    match name.strip_prefix(old) {
        Some(rest) if rest.is_empty() || rest.starts_with('_') => Some(format!("{new}{rest}")),
        _ => (name.strip_prefix('n') == Some(old)).then(|| format!("n{new}")),
    }
}

impl Names {
    pub(super) fn new(used: BTreeSet<String>, bindings: &BTreeMap<String, String>) -> Self {
        let bare = |(own, column): (&String, &String)| {
            let column = column.strip_suffix("_*").unwrap_or(column);
            (own.replace('.', "_"), column.to_owned())
        };
        let mut bound: BTreeMap<_, _> = bindings.iter().map(bare).collect();
        // A dot is for a member, as in `Jet.pt`, unless the recipe has that very name.
        for (own, column) in bindings.iter().filter(|own| own.0.contains('.')) {
            if used.contains(own) {
                bound.remove(&own.replace('.', "_"));
                bound.insert(own.clone(), column.clone());
            }
        }
        Self { used, bound }
    }

    /// Fails if a binding cannot change anything.
    pub(super) fn refuse_idle_bindings(&self) -> Result<()> {
        let has_effect = |own: &str| {
            let renames = |name: &String| replaced(name, own, "").is_some();
            self.is_used(own) || self.used.iter().any(renames)
        };
        let Some((own, column)) = self.bound.iter().find(|(own, _)| !has_effect(own)) else {
            return Ok(());
        };
        Err(Error::settings(format!(
            "cannot bind the column {}: the recipe does not use {}; {}",
            quoted(column),
            quoted(own),
            nearest(own, self.used.iter().map(String::as_str))
        )))
    }

    /// Fails if a file with these columns has nothing for a binding.
    pub(super) fn require_bound<'a>(
        &self,
        columns: &(impl Iterator<Item = &'a str> + Clone),
    ) -> Result<(), Problem> {
        let all = || columns.clone().flat_map(prefixes);
        let Some((own, column)) = (self.bound.iter()).find(|own| all().all(|name| name != own.1))
        else {
            return Ok(());
        };
        let help = if column.contains(',') {
            "a recipe makes a vector with a list, as in --input 'NAME=[a, b, c]'".to_owned()
        } else {
            nearest(column, all().collect::<BTreeSet<_>>())
        };
        Err(Problem::new(format!(
            "there is no column or collection {} for {}; {help}",
            quoted(column),
            quoted(own)
        )))
    }

    /// What the file calls a column that the recipe calls `name`. The longest binding counts.
    pub(super) fn in_file(&self, name: &str) -> String {
        let renamed = |own: &str| replaced(name, own, self.bound.get(own)?);
        let found = prefixes(name)
            .rev()
            .chain(name.strip_prefix('n'))
            .find_map(renamed);
        found.unwrap_or_else(|| name.to_owned())
    }

    /// All that the recipe calls a file's column. That is nothing if another has taken its name.
    pub(super) fn in_recipe(&self, column: &str) -> BTreeSet<String> {
        let renamed = (self.bound.iter()).filter_map(|(own, old)| replaced(column, old, own));
        let all = iter::once(column.to_owned()).chain(renamed);
        all.filter(|name| self.in_file(name) == column).collect()
    }

    /// Whether a column with the prefix `name` is bound.
    pub(super) fn binds_within(&self, name: &str) -> bool {
        let is_within = |own: &String| own != name && prefixes(own).any(|prefix| prefix == name);
        self.bound.keys().any(is_within)
    }

    pub(super) fn may_use(&self, column: &str) -> bool {
        self.may_use_as(column) || alias(column).is_some_and(|own| self.may_use_as(&own))
    }

    fn may_use_as(&self, column: &str) -> bool {
        if self.bound.is_empty() {
            return self.is_used(column);
        }
        self.in_recipe(column).iter().any(|name| self.is_used(name))
    }

    fn is_used(&self, name: &str) -> bool {
        prefixes(name).any(|prefix| self.used.contains(prefix))
    }
}
