//! Spreads results over columns that hold for every row.

use std::collections::HashSet;

use crate::product::{Datum, RESULT};

/// A spreadsheet has 16,384 columns. A list or a record that needs about as many stays one cell.
const MAX_COLUMNS: usize = 16_000;

/// What all the values in one place of the results have in common.
#[derive(Default)]
pub(super) enum Layout {
    /// There have been only nulls.
    #[default]
    Unknown,
    Cell,
    List(Vec<Layout>),
    Record(Vec<(String, Layout)>),
}

impl Layout {
    pub(super) fn include(&mut self, value: &Datum) {
        match (&mut *self, value) {
            (_, Datum::Null | Datum::Skipped) => {}
            (Self::Unknown, Datum::List(items)) if (1..=MAX_COLUMNS).contains(&items.len()) => {
                *self = Self::List(items.iter().map(|_| Self::Unknown).collect());
                self.include(value);
            }
            (Self::Unknown, Datum::Record(_)) => {
                *self = Self::Record(Vec::new());
                self.include(value);
            }
            (Self::List(own), Datum::List(items)) if own.len() == items.len() => {
                for (layout, item) in own.iter_mut().zip(items) {
                    layout.include(item);
                }
            }
            (Self::Record(own), Datum::Record(members))
                if own.len().max(members.len()) <= MAX_COLUMNS =>
            {
                for (usual, (name, value)) in members.iter().enumerate() {
                    let position = find(own, usual, name).unwrap_or_else(|| {
                        own.push((name.to_string(), Self::Unknown));
                        own.len() - 1
                    });
                    own[position].1.include(value);
                }
            }
            _ => *self = Self::Cell,
        }
    }

    /// Makes one cell of each part that has too many columns, or none. Gives the columns' number.
    fn settle(&mut self) -> usize {
        let columns = match self {
            Self::Unknown | Self::Cell => 1,
            Self::List(items) => items.iter_mut().map(Self::settle).sum(),
            Self::Record(members) => members.iter_mut().map(|(_, own)| own.settle()).sum(),
        };
        if (1..=MAX_COLUMNS).contains(&columns) {
            return columns;
        }
        *self = Self::Cell;
        1
    }

    fn push_names(&self, name: &str, names: &mut Vec<String>) {
        match self {
            Self::Unknown | Self::Cell => names.push(name.to_owned()),
            Self::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    item.push_names(&format!("{name}.{index}"), names);
                }
            }
            Self::Record(members) => {
                for (member, layout) in members {
                    layout.push_names(&format!("{name}.{member}"), names);
                }
            }
        }
    }

    /// Settles the layout of whole rows, which are records, and gives the header.
    pub(super) fn header(&mut self) -> Vec<String> {
        let Self::Record(members) = self else {
            return vec![RESULT.to_owned()];
        };
        if members.is_empty() {
            members.push((RESULT.to_owned(), Self::Cell));
        }
        let mut names = Vec::new();
        for (name, layout) in members.iter_mut() {
            layout.settle();
            layout.push_names(name, &mut names);
        }
        if HashSet::<_>::from_iter(&names).len() == names.len() {
            return names;
        }
        // A field has a name such as `a.0`, which a part of another would get too.
        let whole = |(name, layout): &mut (String, Self)| {
            *layout = Self::Cell;
            name.clone()
        };
        members.iter_mut().map(whole).collect()
    }

    /// Appends the part of `value` that belongs in each column.
    pub(super) fn spread<'a>(&self, value: &'a Datum, cells: &mut Vec<&'a Datum>) {
        match self {
            Self::Unknown | Self::Cell => cells.push(value),
            Self::List(own) => {
                let items = if let Datum::List(items) = value {
                    &items[..]
                } else {
                    &[]
                };
                for (index, layout) in own.iter().enumerate() {
                    layout.spread(items.get(index).unwrap_or(&Datum::Null), cells);
                }
            }
            Self::Record(own) => {
                let members = if let Datum::Record(members) = value {
                    &members[..]
                } else {
                    &[]
                };
                for (usual, (name, layout)) in own.iter().enumerate() {
                    let member = find(members, usual, name).map(|position| &members[position].1);
                    layout.spread(member.unwrap_or(&Datum::Null), cells);
                }
            }
        }
    }
}

/// The position of the member with this name, which is nearly always the `usual` one.
fn find<T>(members: &[(impl AsRef<str>, T)], usual: usize, name: &str) -> Option<usize> {
    let has_name = |&at: &usize| members.get(at).is_some_and(|(own, _)| own.as_ref() == name);
    [usual].into_iter().chain(0..members.len()).find(has_name)
}
