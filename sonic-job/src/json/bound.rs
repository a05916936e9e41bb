//! Parses an event whose fields `--column` has bound to other keys.
//!
//! The event is written out again under the names of its fields, and that text is parsed as any is.

use super::{MISSING, RawMember, elements, members};
use crate::event::{Field, Problem, Result, Seed};

/// Gives the event, and its members if `text` is a sound object.
pub(crate) fn parse_bound<'a, T>(
    text: &'a str,
    event: &Field,
    seed: impl Seed<T>,
) -> (Result<T>, Vec<RawMember<'a>>) {
    let (mut renamed, mut outermost) = (Renamed(Vec::with_capacity(text.len())), Vec::new());
    let written = if event.lists > 0 || text == "null" {
        renamed.value(text, event, event.lists)
    } else {
        members(text).collect::<Result<_, _>>().and_then(|members| {
            outermost = members;
            renamed.record(&outermost, event, "")
        })
    };
    let event = written.and_then(|()| super::parse_seed(super::text(&renamed.0)?, seed));
    // An offset into the new text says nothing about the file.
    (event.map_err(|problem| problem.at(0)), outermost)
}

/// JSON text that has each value under the name of its field.
struct Renamed(Vec<u8>);

impl Renamed {
    /// Writes the value of a `field` that `lists` lists still enclose.
    fn value(&mut self, text: &str, field: &Field, lists: usize) -> Result<()> {
        if matches!(text, "null" | MISSING) || !field.members().iter().any(Field::is_bound) {
            self.0.extend_from_slice(text.as_bytes());
            return Ok(());
        }
        if lists == 0 {
            return self.record(&members(text).collect::<Result<Vec<_>, _>>()?, field, "");
        }
        self.0.push(b'[');
        for (index, text) in elements(text)?.into_iter().enumerate() {
            let element = self.value(text, field, lists - 1);
            element.map_err(|problem| problem.in_element(index))?;
            self.0.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn record(&mut self, members: &[RawMember<'_>], record: &Field, prefix: &str) -> Result<()> {
        let mut found = Vec::new();
        self.0.push(b'{');
        for field in record.members() {
            let written = match (find(members, &field.column(prefix)), field.gathers(prefix)) {
                (Some(text), _) => self.key(field).value(text, field, field.lists),
                (None, Some(prefix)) if field.lists == 0 => {
                    self.key(field).record(members, field, &prefix)
                }
                (None, Some(prefix)) => self.key(field).records(members, field, &prefix),
                (None, None) => match stacked(members, field) {
                    Some(parts) => self.key(field).vector(&parts),
                    None => continue,
                },
            };
            written.map_err(|problem| problem.in_field(field.name()))?;
            found.push(field.name());
            self.0.push(b',');
        }
        self.close(b'}');
        record.require(&found, prefix, keys(members))
    }

    /// Writes the values of several columns as one list, or their lists as a list of such lists.
    fn vector(&mut self, parts: &[(&str, &str)]) -> Result<()> {
        if !parts[0].1.starts_with('[') {
            self.list(parts.iter().map(|(_, text)| *text));
            return Ok(());
        }
        let lists = parts.iter().map(|(_, text)| elements(text));
        let lists: Vec<_> = lists.collect::<Result<_>>()?;
        let length = |index: usize| (parts[index].0, lists[index].len());
        if let Some(other) = lists.iter().position(|list| list.len() != lists[0].len()) {
            return Err(Problem::unequal_lists(length(0), length(other)));
        }
        self.0.push(b'[');
        for index in 0..lists[0].len() {
            self.list(lists.iter().map(|list| list[index]));
            self.0.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn list<'a>(&mut self, items: impl Iterator<Item = &'a str>) {
        self.0.push(b'[');
        for text in items {
            self.0.extend_from_slice(text.as_bytes());
            self.0.push(b',');
        }
        self.close(b']');
    }

    /// Writes parallel lists as a list of records.
    fn records(&mut self, members: &[RawMember<'_>], record: &Field, prefix: &str) -> Result<()> {
        let (mut lists, mut first) = (Vec::new(), None);
        for field in record.members() {
            let column = field.column(prefix);
            let Some(text) = find(members, &column) else {
                continue;
            };
            let list = elements(text).map_err(|problem| problem.in_field(field.name()))?;
            let (name, len) = first.get_or_insert_with(|| (column.clone(), list.len()));
            if *len != list.len() {
                return Err(Problem::unequal_lists((name, *len), (&column, list.len())));
            }
            let mut key = Self(Vec::new());
            key.key(field);
            lists.push((field, key.0, list));
        }
        let found: Vec<_> = lists.iter().map(|(field, ..)| field.name()).collect();
        record.require(&found, prefix, keys(members))?;

        self.0.push(b'[');
        for index in 0..first.map_or(0, |(_, len)| len) {
            self.0.push(b'{');
            for (field, key, list) in &lists {
                self.0.extend_from_slice(key);
                self.value(list[index], field, field.lists)?;
                self.0.push(b',');
            }
            self.close(b'}');
            self.0.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn key(&mut self, field: &Field) -> &mut Self {
        serde_json::to_writer(&mut self.0, field.name()).expect("text has a JSON form");
        self.0.push(b':');
        self
    }

    /// Ends a list or an object, in place of the comma after its last item.
    fn close(&mut self, bracket: u8) {
        self.0.pop_if(|last| *last == b',');
        self.0.push(bracket);
    }
}

fn find<'a>(members: &[RawMember<'a>], name: &str) -> Option<&'a str> {
    let found = members.iter().find(|(key, _)| key == name);
    found.map(|(_, text)| *text)
}

/// Each column that is part of the field's vector, with its text, if all of them are there.
fn stacked<'a>(members: &[RawMember<'a>], field: &'a Field) -> Option<Vec<(&'a str, &'a str)>> {
    let parts = field.stacks()?.into_iter();
    parts
        .map(|part| Some((part, find(members, part)?)))
        .collect()
}

fn keys<'a>(members: &'a [RawMember<'_>]) -> impl Iterator<Item = &'a str> {
    members.iter().map(|(key, _)| &**key)
}
