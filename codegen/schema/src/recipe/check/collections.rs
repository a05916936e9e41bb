//! The fields of records: columns, the members of a column's records, and outputs.

use std::collections::BTreeSet;
use std::rc::Rc;

use sonic_text::{closest, nearest};

use super::{Checker, Operand, Result};
use crate::diagnostic::{quoted, suggest};
use crate::recipe::types::{List, Type};
use crate::recipe::{CollectionId, Kind, NodeId, Operation, Stored};
use crate::{Datatype, Diagnostic, Place, Scores};

#[derive(Clone, PartialEq)]
pub(super) enum Collection<'a> {
    Events,
    Outputs,
    /// The columns with this prefix. If they are lists, this is the first.
    Prefixed(String, Option<&'a str>),
    /// The records at this path, their members, and whether they are in lists.
    Nested(Vec<String>, &'a [(String, Kind)], bool),
}

/// A field as it is stored, and its type.
type Found = (Stored, Type);

impl<'a> Checker<'a> {
    /// The columns that start with `prefix` and `_`, with the rest of their names.
    pub(super) fn with_prefix<'p>(
        &self,
        prefix: &'p str,
    ) -> impl Iterator<Item = (&'a str, &'a (String, Kind))> + use<'a, 'p> {
        let field = move |column: &'a (String, Kind)| {
            Some((column.0.strip_prefix(prefix)?.strip_prefix('_')?, column))
        };
        self.columns.unwrap_or_default().iter().filter_map(field)
    }

    pub(super) fn column(&self, name: &str) -> Option<&'a Kind> {
        Some(&self.columns?.iter().find(|(own, _)| own == name)?.1)
    }

    pub(super) fn is_in_file(&self, name: &str) -> bool {
        self.column(name).is_some() || self.with_prefix(name).next().is_some()
    }

    fn collection(&mut self, collection: Collection<'a>) -> CollectionId {
        let known = self.collections.iter().position(|own| *own == collection);
        let position = known.unwrap_or_else(|| {
            self.collections.push(collection);
            self.collections.len() - 1
        });
        CollectionId(
            position
                .try_into()
                .expect("a recipe is too short to name more"),
        )
    }

    /// The field `name`, which is written at `name_place`, of a node that may be a record.
    pub(super) fn field(
        &mut self,
        record: NodeId,
        name: &str,
        name_place: &Place,
        place: &Place,
    ) -> Result {
        // A value of unknown type is always None, and so are its fields.
        let Type::Record(collections) = self.type_of(record).clone() else {
            return Ok(record);
        };
        let (mut stored, mut kind) = (Vec::new(), Type::Unknown);
        for &collection in collections.iter() {
            let (own, own_kind) = self.find(collection, name, name_place)?;
            let differs = || {
                name_place.error(format!(
                    "{} is {kind} in one collection, and {own_kind} in another",
                    quoted(name)
                ))
            };
            kind = kind.or(&own_kind).ok_or_else(differs)?;
            stored.push((collection, own));
        }
        Ok(self.node(Operation::Field(stored), &[record], kind, place))
    }

    fn find(&mut self, id: CollectionId, name: &str, place: &Place) -> Result<Found> {
        let lacks =
            |whose: &str| place.error(format!("{} has no field {}", quoted(whose), quoted(name)));
        match self.collections[id.0 as usize].clone() {
            Collection::Events => self.find_in_file(name, place),
            Collection::Outputs => self.find_output(name, place),
            Collection::Nested(path, members, _) => {
                let Some((_, kind)) = members.iter().find(|(own, _)| own == name) else {
                    let names = members.iter().map(|(own, _)| own.as_str());
                    return Err(lacks(&path.join(".")).help(nearest(name, names)));
                };
                self.stored([path, vec![name.to_owned()]].concat(), kind, place)
            }
            Collection::Prefixed(prefix, first) => {
                let column = format!("{prefix}_{name}");
                let Some(kind) = self.column(&column) else {
                    let names = self.with_prefix(&prefix).map(|(own, _)| own);
                    return Err(lacks(&prefix).help(nearest(name, names)));
                };
                self.file_names
                    .entry(column.clone())
                    .or_insert_with(|| place.clone());
                let (stored, own) = self.stored(vec![column.clone()], kind, place)?;
                match (first, own.item()) {
                    (None, _) => Ok((stored, own)),
                    (_, Some(item)) => Ok((Stored::GatheredItems(id, stored.into()), item)),
                    _ => {
                        let (column, prefix) = (quoted(&column), quoted(&prefix));
                        let error = place.error(format!(
                            "{column} is no list, so the items of {prefix} do not have it"
                        ));
                        Err(error.help("use the column by its whole name"))
                    }
                }
            }
        }
    }

    fn find_in_file(&mut self, name: &str, place: &Place) -> Result<Found> {
        let found = match (
            self.columns,
            self.column(name),
            self.with_prefix(name).next(),
        ) {
            (None, ..) => (Stored::Member(vec![name.to_owned()], None), Type::Unknown),
            (_, Some(kind), _) => self.stored(vec![name.to_owned()], kind, place)?,
            (_, _, Some((_, (first, Kind::List(_, len))))) => {
                let id = self.collection(Collection::Prefixed(name.to_owned(), Some(first)));
                (
                    Stored::Gathered(id, first.clone()),
                    Type::list(Type::record(id), *len),
                )
            }
            (_, _, Some(_)) => {
                let id = self.collection(Collection::Prefixed(name.to_owned(), None));
                (Stored::Group(id), Type::record(id))
            }
            (Some(columns), ..) => return Err(self.no_column(columns, name, place)),
        };
        self.file_names
            .entry(name.to_owned())
            .or_insert_with(|| place.clone());
        Ok(found)
    }

    fn no_column(&self, columns: &'a [(String, Kind)], name: &str, place: &Place) -> Diagnostic {
        let columns = columns.iter().map(|(own, _)| own.as_str());
        let prefixes: BTreeSet<_> = columns
            .clone()
            .filter_map(|own| Some(own.split_once('_')?.0))
            .collect();
        let known: Vec<_> = self
            .names_in_scope()
            .chain(prefixes)
            .chain(columns.clone())
            .collect();
        let error = place.error(format!("there is no column or name {}", quoted(name)));
        match closest(name, known.iter().copied()) {
            Some(_) => error.help(nearest(name, known)),
            None => error.help(nearest(name, columns)),
        }
    }

    fn stored(&mut self, path: Vec<String>, kind: &'a Kind, place: &Place) -> Result<Found> {
        let (mut records, is_listed) = (None, matches!(kind, Kind::List(..)));
        let innermost = match kind.innermost() {
            Kind::Unknown | Kind::List(..) => Type::Unknown,
            Kind::Bool => Type::Bool,
            Kind::Integer => Type::Integer,
            Kind::Float => Type::Float,
            Kind::Text => Type::Text,
            Kind::Record(members) => {
                let id = self.collection(Collection::Nested(path.clone(), members, is_listed));
                Type::record(*records.insert(id))
            }
            Kind::Other(name) => {
                let column = quoted(&path.join("."));
                return Err(place.error(format!(
                    "{column} holds {}, which a recipe cannot read",
                    quoted(name)
                )));
            }
        };
        Ok((Stored::Member(path, records), within_lists(kind, innermost)))
    }

    fn find_output(&self, name: &str, place: &Place) -> Result<Found> {
        let outputs = &self.model.outputs;
        let Some(position) = outputs.iter().position(|own| own.name == name) else {
            let error = place.error(format!("the model has no output {}", quoted(name)));
            return Err(error.help(suggest(name, outputs.iter().map(|own| own.name.as_str()))));
        };
        let output = &outputs[position];
        let mut kind = element_type(output.element);
        let labels = output.scores.iter().flat_map(Scores::labels);
        let mut labels: Vec<_> = labels.map(|label| label.text.clone()).collect();
        for dim in output.dims.iter().rev() {
            let (len, labels) = (dim.size(), std::mem::take(&mut labels));
            kind = Type::List(Rc::new(List {
                item: kind,
                len,
                labels,
            }));
        }
        Ok((Stored::Output(position), kind))
    }

    /// Whether a node is the record of an entry's outputs, and this one has an axis that only the
    /// config needs.
    pub(super) fn has_idle_axis(&self, record: NodeId, name: &str) -> bool {
        let is_scalar = self
            .model
            .outputs
            .iter()
            .any(|own| own.name == name && own.is_scalar);
        *self.type_of(record) == Type::record(CollectionId::OUTPUTS)
            && (is_scalar || self.model.takes_batches_of_one())
    }

    /// `index(x)`.
    pub(super) fn position(&mut self, record: Operand<'_>, place: &Place) -> Result {
        let Type::Record(collections) =
            self.type_of(self.require(record, "a record", Type::may_be_record)?)
        else {
            return Ok(record.node);
        };
        let (Some(&id), 1) = (collections.first(), collections.len()) else {
            let error = record.place.error(
                "this record may be of either of two collections, whose positions do not compare",
            );
            return Err(error.help("compare the records themselves with `==`"));
        };
        let list = match &self.collections[id.0 as usize] {
            Collection::Prefixed(_, Some(first)) => Stored::Gathered(id, (*first).to_owned()),
            Collection::Nested(path, _, true) => Stored::Member(path.clone(), Some(id)),
            _ => {
                return Err(record
                    .place
                    .error("this record is in no list, so it has no position"));
            }
        };
        let operation = Operation::Field(vec![(id, Stored::Positions(list.into()))]);
        Ok(self.node(operation, &[record.node], Type::Integer, place))
    }
}

pub(super) fn element_type(datatype: Datatype) -> Type {
    match datatype {
        Datatype::Bool => Type::Bool,
        Datatype::Bytes => Type::Text,
        Datatype::Fp16 | Datatype::Bf16 | Datatype::Fp32 | Datatype::Fp64 => Type::Float,
        _ => Type::Integer,
    }
}

fn within_lists(kind: &Kind, innermost: Type) -> Type {
    match kind {
        Kind::List(item, len) => Type::list(within_lists(item, innermost), *len),
        _ => innermost,
    }
}
