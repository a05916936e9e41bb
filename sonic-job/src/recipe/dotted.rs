//! Makes a collection of the parts of a split object, so that a recipe reads Delphes's `Jet.PT` as
//! it does NanoAOD's `Jet_pt`.

use std::collections::{HashMap, HashSet};

use sonic_schema::recipe::Kind;

type Column = (String, Kind);

/// The name with `_` for each dot, unless it has none or is a path.
pub(super) fn alias(column: &str) -> Option<String> {
    (column.contains('.') && !column.contains('/')).then(|| column.replace('.', "_"))
}

/// The columns and their aliases, and the column of each alias.
pub(super) fn with_aliases(columns: &[Column]) -> (Vec<Column>, HashMap<String, String>) {
    let mut taken: HashSet<_> = columns.iter().map(|(name, _)| name.clone()).collect();
    let (mut aliases, mut originals) = (Vec::new(), HashMap::new());
    for (name, kind) in columns {
        if let Some(alias) = alias(name).filter(|own| taken.insert(own.clone())) {
            originals.insert(alias.clone(), name.clone());
            aliases.push((alias, kind.clone()));
        }
    }
    // The branch of the whole object would hide the collection of its name.
    let paths = columns.iter().filter_map(|(name, _)| name.split_once('/'));
    let split =
        paths.filter(|(whole, part)| part.split_once('.').is_some_and(|own| own.0 == *whole));
    let split: HashSet<_> = split.map(|(whole, _)| whole).collect();
    let is_list = |(_, kind): &Column| matches!(kind, Kind::List(..));
    let own = columns
        .iter()
        .filter(|own| is_list(own) || !split.contains(&*own.0));
    // A collection's first column tells whether it is a list, and Delphes has a number `Jet_size`.
    let (lists, others): (Vec<_>, Vec<_>) = aliases.into_iter().partition(is_list);
    (
        lists
            .into_iter()
            .chain(own.cloned())
            .chain(others)
            .collect(),
        originals,
    )
}
