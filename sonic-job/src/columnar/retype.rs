//! Changes the type of some values, wherever they are within lists, records and maps.

use std::slice;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, make_array, new_empty_array};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields};

type Result<T> = std::result::Result<T, ArrowError>;

pub(crate) struct Retype {
    pub(crate) applies: fn(&Field) -> bool,
    /// Gives the values of a field to which the change applies, in their new type.
    pub(crate) change: fn(&Field, &ArrayRef) -> Result<ArrayRef>,
}

impl Retype {
    /// Whether the change applies to the field, or to one within it.
    pub(crate) fn touches(&self, field: &Field) -> bool {
        (self.applies)(field) || (parts(field.data_type()).iter()).any(|part| self.touches(part))
    }

    pub(crate) fn fields(&self, fields: &Fields) -> Result<Fields> {
        let changed = |field: &FieldRef| {
            if !self.touches(field) {
                return Ok(Arc::clone(field));
            }
            let array = self.array(field, &new_empty_array(field.data_type()))?;
            Ok(self.field_of(field, &array))
        };
        fields.iter().map(changed).collect()
    }

    /// The records in `array` may lack some of the members that `field` has.
    pub(crate) fn array(&self, field: &Field, array: &ArrayRef) -> Result<ArrayRef> {
        if (self.applies)(field) {
            return (self.change)(field, array);
        }
        if !self.touches(field) {
            return Ok(Arc::clone(array));
        }
        let (data, mut fields, mut children) = (array.to_data(), Vec::new(), Vec::new());
        for (part, child) in parts(array.data_type()).iter().zip(data.child_data()) {
            let child = self.array(part, &make_array(child.clone()))?;
            fields.push(self.field_of(part, &child));
            children.push(child.to_data());
        }
        let builder = data.into_builder().child_data(children);
        let kind = with_parts(array.data_type(), fields);
        Ok(make_array(builder.data_type(kind).build()?))
    }

    /// An extension type says nothing about values that have been changed.
    fn field_of(&self, old: &Field, array: &ArrayRef) -> FieldRef {
        let mut field = old.clone().with_data_type(array.data_type().clone());
        if (self.applies)(old) {
            field.metadata_mut().clear();
        }
        Arc::new(field)
    }
}

fn parts(kind: &DataType) -> &[FieldRef] {
    use DataType as T;
    match kind {
        T::List(part)
        | T::LargeList(part)
        | T::ListView(part)
        | T::LargeListView(part)
        | T::FixedSizeList(part, _)
        | T::Map(part, _) => slice::from_ref(part),
        T::Struct(members) => members,
        _ => &[],
    }
}

fn with_parts(kind: &DataType, mut parts: Vec<FieldRef>) -> DataType {
    use DataType as T;
    let mut kind = kind.clone();
    match &mut kind {
        T::List(part)
        | T::LargeList(part)
        | T::ListView(part)
        | T::LargeListView(part)
        | T::FixedSizeList(part, _)
        | T::Map(part, _) => *part = parts.remove(0),
        T::Struct(members) => *members = parts.into(),
        _ => {}
    }
    kind
}
