//! The types of a recipe's expressions. A value of any type may be None.

use std::collections::BTreeSet;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use super::{CollectionId, Constant, Kind};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Type {
    /// The type of None, of a column that is not at hand, and of a mistake. It fits anywhere.
    Unknown,
    Bool,
    Integer,
    Float,
    Text,
    List(Rc<List>),
    /// A list whose every item has a type of its own.
    Tuple(Rc<[Type]>),
    /// A record of one of these collections.
    Record(Rc<BTreeSet<CollectionId>>),
    /// The keys, and the type of the values. The node's own value is the list of those.
    Dict(Arc<[Constant]>, Rc<Type>),
}

#[derive(Debug, PartialEq)]
pub(super) struct List {
    pub(super) item: Type,
    pub(super) len: Option<usize>,
    /// The names of the first items, from an output's label file.
    pub(super) labels: Vec<String>,
}

impl Type {
    pub(super) fn list(item: Self, len: Option<usize>) -> Self {
        let labels = Vec::new();
        Self::List(Rc::new(List { item, len, labels }))
    }

    pub(super) fn record(collection: CollectionId) -> Self {
        Self::Record(Rc::new([collection].into()))
    }

    pub(super) fn of(constant: &Constant) -> Self {
        match constant {
            Constant::None => Self::Unknown,
            Constant::Bool(_) => Self::Bool,
            Constant::Integer(_) => Self::Integer,
            Constant::Float(_) => Self::Float,
            Constant::Text(_) => Self::Text,
        }
    }

    pub(super) fn may_be_number(&self) -> bool {
        self.may_be_integer() || *self == Self::Float
    }

    pub(super) fn may_be_integer(&self) -> bool {
        self.may_be_bool() || *self == Self::Integer
    }

    pub(super) fn may_be_bool(&self) -> bool {
        matches!(self, Self::Unknown | Self::Bool)
    }

    pub(super) fn may_be_record(&self) -> bool {
        matches!(self, Self::Unknown | Self::Record(_))
    }

    pub(super) fn may_be_list(&self) -> bool {
        self.is_list() || *self == Self::Unknown
    }

    pub(super) fn is_list(&self) -> bool {
        matches!(self, Self::List(_) | Self::Tuple(_))
    }

    /// The type that all of a list's items can take, if there is one.
    pub(super) fn item(&self) -> Option<Self> {
        match self {
            Self::Unknown => Some(Self::Unknown),
            Self::List(list) => Some(list.item.clone()),
            Self::Tuple(items) => items
                .iter()
                .try_fold(Self::Unknown, |all, item| all.or(item)),
            _ => None,
        }
    }

    /// A list's length, if it is fixed.
    pub(super) fn len(&self) -> Option<usize> {
        match self {
            Self::List(list) => list.len,
            Self::Tuple(items) => Some(items.len()),
            _ => None,
        }
    }

    /// The type that holds the values of both, if there is one.
    pub(super) fn or(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            (Self::Unknown, known) | (known, Self::Unknown) => known.clone(),
            _ if self == other => self.clone(),
            _ if self.may_be_integer() && other.may_be_integer() => Self::Integer,
            _ if self.may_be_number() && other.may_be_number() => Self::Float,
            (Self::Record(own), Self::Record(others)) => Self::Record(Rc::new(&**own | &**others)),
            (Self::Tuple(own), Self::Tuple(others)) if own.len() == others.len() => {
                let items = own
                    .iter()
                    .zip(others.iter())
                    .map(|(own, other)| own.or(other));
                Self::Tuple(items.collect::<Option<_>>()?)
            }
            _ => {
                let len = self.len().filter(|&len| other.len() == Some(len));
                Self::list(self.item()?.or(&other.item()?)?, len)
            }
        })
    }

    /// How many types this one is made of.
    pub(super) fn size(&self) -> usize {
        1 + match self {
            Self::List(list) => list.item.size(),
            Self::Dict(_, value) => value.size(),
            Self::Tuple(items) => items.iter().map(Self::size).sum(),
            _ => 0,
        }
    }

    /// The type as a result has it, if a result can.
    pub(super) fn kind(&self) -> Option<Kind> {
        Some(match self {
            Self::Unknown => Kind::Unknown,
            Self::Bool => Kind::Bool,
            Self::Integer => Kind::Integer,
            Self::Float => Kind::Float,
            Self::Text => Kind::Text,
            _ => Kind::List(Box::new(self.item()?.kind()?), self.len()),
        })
    }

    fn plural(&self) -> &'static str {
        match self {
            Self::Unknown => "values",
            Self::Bool => "booleans",
            Self::Integer => "integers",
            Self::Float => "floats",
            Self::Text => "texts",
            Self::List(_) | Self::Tuple(_) => "lists",
            Self::Record(_) => "records",
            Self::Dict(..) => "dicts",
        }
    }
}

/// Prints what a value of the type is, such as "a list of floats".
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unknown => "a value",
            Self::Bool => "a boolean",
            Self::Integer => "an integer",
            Self::Float => "a float",
            Self::Text => "text",
            Self::Record(_) => "a record",
            Self::Dict(..) => "a dict",
            Self::List(_) | Self::Tuple(_) => match self.item() {
                Some(item) => return write!(f, "a list of {}", item.plural()),
                None => "a list of different types",
            },
        })
    }
}
