//! What a host tells its users about an event's fields.

use std::panic::catch_unwind;

use serde_json::{Value, json};

use super::{Field, Kind};

impl Field {
    /// The field's members, without their aliases.
    fn own_members(&self) -> impl Iterator<Item = &Self> {
        self.members().iter().filter(|member| {
            let twice =
                catch_unwind(|| (self.ask)(&self.path, &[member.name(); 2])).unwrap_or_default();
            member.is_bound() || twice.repeated.is_none_or(|own| own == member.name())
        })
    }

    /// The columns that fill the field, if a record that is bound gathers its members.
    pub(crate) fn columns(&self, prefix: &str) -> Vec<String> {
        let of_member = |member: &Self| match member.gathers(prefix) {
            Some(prefix) if member.column.is_some() => member.columns(&prefix),
            _ => vec![member.column(prefix)],
        };
        self.own_members().flat_map(of_member).collect()
    }

    /// Every column that could fill the field, or `None` if any could.
    pub(crate) fn possible_columns(&self) -> Option<Vec<String>> {
        fn add(record: &Field, prefix: &str, columns: &mut Vec<String>) {
            for member in record.members() {
                columns.push(member.column(prefix));
                if let Some(prefix) = member.gathers(prefix) {
                    add(member, &prefix, columns);
                }
            }
        }
        let mut columns = Vec::new();
        add(self, "", &mut columns);
        (self.lists == 0 && matches!(self.kind, Kind::Record(_))).then_some(columns)
    }

    pub(crate) fn describe(&self) -> Value {
        let demand = (self.ask)(&self.path, &[]);
        let members: Vec<_> = self.own_members().map(Self::describe).collect();
        json!({"name": self.name(), "lists": demand.lists, "expected": demand.expected, "members": members})
    }
}
