//! Which of a crate's top-level modules use which.

use std::collections::{BTreeMap, BTreeSet};

use crate::mentions::{GLOB, Mention, Source};

/// The mentions by which each module uses each other one.
pub(crate) type Uses<'a> = BTreeMap<(&'a str, &'a str), Vec<&'a Mention>>;

/// The uses that lie on a cycle.
pub(crate) fn cycles(source: &Source) -> Uses<'_> {
    let mut uses = uses(source);
    let edges: Vec<_> = uses.keys().copied().collect();
    let used_by = |module| {
        let own = edges.iter().filter(move |(from, _)| *from == module);
        own.map(|(_, to)| *to).collect()
    };
    uses.retain(|(from, to), _| reachable(to, used_by).contains(from));
    uses
}

fn uses(source: &Source) -> Uses<'_> {
    let root = Root::of(source);
    let mut uses = Uses::new();
    for mention in &source.mentions {
        let (Some(from), Some(name)) = (mention.module.first(), name_in_root(mention)) else {
            continue;
        };
        for to in root.modules_behind(name).filter(|to| to != from) {
            uses.entry((from, to)).or_default().push(mention);
        }
    }
    uses
}

/// The name in the crate's root at which a path starts, if it goes through the root.
fn name_in_root(mention: &Mention) -> Option<&str> {
    let mut depth = mention.module.len();
    for step in &mention.path {
        match step.as_str() {
            "crate" => depth = 0,
            "super" => depth = depth.checked_sub(1)?,
            "self" => {}
            name => return (depth == 0).then_some(name),
        }
    }
    None
}

/// The crate's root, whose re-exports and own items stand for the modules that they lead to.
struct Root<'a> {
    modules: &'a [String],
    /// The root's names that each of its items mentions.
    items: BTreeMap<&'a str, Vec<&'a str>>,
}

impl<'a> Root<'a> {
    fn of(source: &'a Source) -> Self {
        let mut items = BTreeMap::<_, Vec<_>>::new();
        for mention in &source.mentions {
            if let ([], Some(item)) = (&mention.module[..], &mention.item) {
                let mentioned = items.entry(item.as_str()).or_default();
                mentioned.extend(name_in_root(mention));
            }
        }
        Self {
            modules: &source.top_level_modules,
            items,
        }
    }

    fn is_module(&self, name: &str) -> bool {
        self.modules.iter().any(|module| module == name)
    }

    /// A glob is taken to bring in everything that it could.
    fn modules_behind(&self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let start = if self.is_module(name) || self.items.contains_key(name) {
            name
        } else {
            GLOB
        };
        let names = if name == GLOB {
            self.modules.iter().map(String::as_str).collect()
        } else {
            reachable(start, |name| match self.items.get(name) {
                Some(mentioned) if !self.is_module(name) => mentioned.clone(),
                _ => Vec::new(),
            })
        };
        names.into_iter().filter(|name| self.is_module(name))
    }
}

/// `start`, and all that `next` leads to from there.
fn reachable<'a>(start: &'a str, next: impl Fn(&'a str) -> Vec<&'a str>) -> BTreeSet<&'a str> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(name) = pending.pop() {
        if found.insert(name) {
            pending.extend(next(name));
        }
    }
    found
}
