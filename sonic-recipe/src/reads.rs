//! Which parts of a file a program reads.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use sonic_schema::recipe::{CollectionId, Kind, NodeId, Operation, Program, Stored};

pub(crate) struct Reads {
    /// The way to each column, or member of its records, that holds no further records.
    pub(crate) paths: Vec<Vec<String>>,
    /// For each collection that is gathered from lists, the one that tells how many records it has.
    leaders: BTreeMap<CollectionId, String>,
}

impl Reads {
    /// What it takes to compute `roots`. Records are counted by a list or a member that is read
    /// anyway, if there is one.
    pub(crate) fn of(program: &Program, roots: Vec<NodeId>, columns: &[(String, Kind)]) -> Self {
        let (mut open, mut seen) = (roots, HashSet::new());
        let (mut wanted, mut used, mut firsts) =
            (BTreeSet::new(), BTreeMap::new(), BTreeMap::new());
        while let Some(id) = open.pop() {
            open.extend(program[id].operands.iter().filter(|&&own| seen.insert(own)));
            let Operation::Field(all) = &program[id].operation else {
                continue;
            };
            for mut stored in all.iter().map(|(_, stored)| stored) {
                if let Stored::GatheredItems(id, column) = stored
                    && let Stored::Member(path, _) = &**column
                {
                    used.entry(*id).or_insert(path[0].clone());
                }
                if let Stored::GatheredItems(_, inner) | Stored::Positions(inner) = stored {
                    stored = inner;
                }
                match stored {
                    Stored::Member(path, _) => _ = wanted.insert(path.clone()),
                    Stored::Gathered(id, first) => _ = firsts.insert(*id, first.clone()),
                    _ => {}
                }
            }
        }
        firsts.extend(used);
        wanted.extend(firsts.values().map(|leader| vec![leader.clone()]));
        let leads_on = |path: &Vec<_>| {
            wanted
                .iter()
                .any(|other| other.len() > path.len() && other.starts_with(path))
        };
        let ends = wanted.iter().filter(|path| !leads_on(path));
        Self {
            paths: ends.map(|path| to_leaf(path, columns)).collect(),
            leaders: firsts,
        }
    }

    /// The position of a read whose array has the values at `path`.
    pub(crate) fn holding(&self, path: &[String]) -> usize {
        let position = self.paths.iter().position(|own| own.starts_with(path));
        position.expect("every member that is used has been listed")
    }

    pub(crate) fn leader(&self, collection: CollectionId) -> &String {
        &self.leaders[&collection]
    }
}

/// The path, and on from there through the first member of any records.
fn to_leaf(path: &[String], mut members: &[(String, Kind)]) -> Vec<String> {
    let mut whole = Vec::new();
    loop {
        let is_next =
            |(name, _): &&(String, Kind)| path.get(whole.len()).is_none_or(|next| next == name);
        let Some((name, kind)) = members.iter().find(is_next) else {
            return whole;
        };
        whole.push(name.clone());
        members = match kind.innermost() {
            Kind::Record(inner) => inner,
            _ => &[],
        };
    }
}
