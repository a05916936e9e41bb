//! What a host tells its users about an event's fields.

use std::panic::catch_unwind;

use serde_json::{Value, json};

use super::Field;
use super::probe::Ended;

impl Field {
    /// The field's members, without their aliases.
    fn own_members(&self) -> impl Iterator<Item = &Self> {
        self.members().iter().filter(|member| {
            let ask_twice = || (self.ask)(&self.path, &[member.name(); 2]);
            let twice = catch_unwind(ask_twice).unwrap_or_default().ended;
            member.is_bound() || !matches!(twice, Ended::Repeated(own) if own != member.name())
        })
    }

    /// The columns that fill the field, if a record that is bound gathers its members.
    pub(crate) fn columns(&self, prefix: &str) -> Vec<String> {
        if let Some(chooser) = self.chooser() {
            return chooser.likely_columns();
        }
        let of_member = |member: &Self| match member.gathers(prefix) {
            Some(prefix) if member.column.is_some() => member.columns(&prefix),
            _ => match member.stacks() {
                Some(parts) => parts.into_iter().map(str::to_owned).collect(),
                None => vec![member.column(prefix)],
            },
        };
        self.own_members().flat_map(of_member).collect()
    }

    /// Every column that could fill a member of the field.
    pub(crate) fn possible_columns(&self, prefix: &str) -> Vec<String> {
        let mut columns = Vec::new();
        for member in self.members() {
            columns.push(member.column(prefix));
            columns.extend(member.stacks().into_iter().flatten().map(str::to_owned));
            if let Some(prefix) = member.gathers(prefix) {
                columns.extend(member.possible_columns(&prefix));
            }
        }
        columns
    }

    pub(crate) fn describe(&self) -> Value {
        let demand = (self.ask)(&self.path, &[]);
        let members: Vec<_> = self.own_members().map(Self::describe).collect();
        json!({"name": self.name(), "lists": demand.lists, "expected": demand.expected, "members": members})
    }
}
