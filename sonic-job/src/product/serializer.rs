//! Turns anything that is `Serialize` into a [`Datum`].

use std::borrow::Cow;
use std::mem;

use serde::ser::{self, Serialize, Serializer};

use super::text::{HEX_BYTES, Text};
use super::{Datum, Member, Width};
use crate::event::{Problem, Result};
use crate::json;

/// The start of the names of the structs in which `serde_json` passes on ready-made JSON.
const JSON_TEXT: &str = "$serde_json::private::";

type Made = Result<Datum>;

pub(super) struct ToDatum;

/// An enum's variant with data is a record of one member.
fn tagged(variant: Option<&'static str>, value: Datum) -> Datum {
    match variant {
        Some(variant) => Datum::Record(vec![(variant.into(), value)]),
        None => value,
    }
}

macro_rules! integers {
    ($($method:ident($type:ty))*) => {$(
        #[inline]
        fn $method(self, number: $type) -> Made {
            let (signed, bits) = (<$type>::MIN != 0, <$type>::BITS);
            Ok(Datum::Integer(number.into(), Width { signed, bits }))
        }
    )*};
}

macro_rules! scalars {
    ($($method:ident($($name:tt: $type:ty),*) => $datum:expr,)*) => {$(
        #[inline]
        fn $method(self, $($name: $type),*) -> Made {
            Ok($datum)
        }
    )*};
}

impl Serializer for ToDatum {
    type Ok = Datum;
    type Error = Problem;
    type SerializeSeq = Items;
    type SerializeTuple = Items;
    type SerializeTupleStruct = Items;
    type SerializeTupleVariant = Items;
    type SerializeMap = Members;
    type SerializeStruct = Members;
    type SerializeStructVariant = Members;

    integers! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
    }

    scalars! {
        serialize_bool(on: bool) => Datum::Bool(on),
        serialize_i128(number: i128) => Datum::integer(number),
        serialize_u128(number: u128) => Datum::integer(number.try_into().map_err(Problem::new)?),
        serialize_f32(number: f32) => Datum::Single(number),
        serialize_f64(number: f64) => Datum::Double(number),
        serialize_char(letter: char) => Datum::Text(letter.into()),
        serialize_str(text: &str) => Datum::Text(text.into()),
        serialize_bytes(bytes: &[u8]) => ToDatum.collect_seq(bytes)?,
        serialize_none() => Datum::Null,
        serialize_unit() => Datum::Null,
        serialize_unit_struct(_: &str) => Datum::Null,
        serialize_unit_variant(_: &str, _: u32, variant: &str) => Datum::Text(variant.into()),
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Made {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Made {
        let value = value.serialize(self)?;
        if name == HEX_BYTES
            && let Datum::Record(members) = &value
            && let [(_, Datum::Text(hex))] = members.as_slice()
            && let Some(Text(bytes)) = Text::from_hex(hex)
        {
            return Ok(Datum::Bytes(bytes));
        }
        Ok(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Made {
        Ok(tagged(Some(variant), value.serialize(self)?))
    }

    fn serialize_seq(self, len: Option<usize>) -> Result<Items> {
        Ok(Items(Vec::with_capacity(len.unwrap_or(0)), None))
    }

    fn serialize_tuple(self, len: usize) -> Result<Items> {
        self.serialize_seq(Some(len))
    }

    fn serialize_tuple_struct(self, _: &str, len: usize) -> Result<Items> {
        self.serialize_seq(Some(len))
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        len: usize,
    ) -> Result<Items> {
        Ok(Items(Vec::with_capacity(len), Some(variant)))
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Members> {
        Ok(Members {
            given: Vec::with_capacity(len.unwrap_or(0)),
            key: Cow::default(),
            variant: None,
        })
    }

    fn serialize_struct(self, _: &str, len: usize) -> Result<Members> {
        self.serialize_map(Some(len))
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        len: usize,
    ) -> Result<Members> {
        Ok(Members {
            variant: Some(variant),
            ..self.serialize_map(Some(len))?
        })
    }
}

/// The elements so far, and the enum's variant that they are in.
pub(super) struct Items(Vec<Datum>, Option<&'static str>);

impl Items {
    fn into_list(self) -> Datum {
        Datum::List(self.0)
    }

    /// Serde writes an array as a tuple, so only the elements tell the two apart.
    fn into_tuple(self) -> Datum {
        let Self(items, variant) = self;
        let given = items.iter().filter(|item| !item.is_null());
        let mut kinds = given.map(mem::discriminant);
        let first = kinds.next();
        if kinds.all(|kind| Some(kind) == first) {
            return tagged(variant, Datum::List(items));
        }
        let positions = (0_usize..).map(|position| position.to_string().into());
        tagged(variant, Datum::Tuple(positions.zip(items).collect()))
    }
}

macro_rules! items {
    ($($trait:ident::$method:ident => $end:ident,)*) => {$(
        impl ser::$trait for Items {
            type Ok = Datum;
            type Error = Problem;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
                let item = Datum::of(value).map_err(|problem| problem.in_element(self.0.len()))?;
                self.0.push(item);
                Ok(())
            }

            fn end(self) -> Made {
                Ok(self.$end())
            }
        }
    )*};
}

items! {
    SerializeSeq::serialize_element => into_list,
    SerializeTuple::serialize_element => into_tuple,
    SerializeTupleStruct::serialize_field => into_tuple,
    SerializeTupleVariant::serialize_field => into_tuple,
}

pub(super) struct Members {
    given: Vec<Member>,
    /// The key of the value that comes next.
    key: Cow<'static, str>,
    variant: Option<&'static str>,
}

impl ser::SerializeMap for Members {
    type Ok = Datum;
    type Error = Problem;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.key = Datum::of(key)?.into_key()?;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let value = Datum::of(value).map_err(|problem| problem.in_field(&self.key))?;
        self.given.push((mem::take(&mut self.key), value));
        Ok(())
    }

    fn end(self) -> Made {
        match self.given.as_slice() {
            [(name, Datum::Text(text))] if name.starts_with(JSON_TEXT) => json::parse(text),
            _ => Ok(tagged(self.variant, Datum::Record(self.given))),
        }
    }
}

macro_rules! structs {
    ($($trait:ident)*) => {$(
        impl ser::$trait for Members {
            type Ok = Datum;
            type Error = Problem;

            fn serialize_field<T: Serialize + ?Sized>(
                &mut self,
                name: &'static str,
                value: &T,
            ) -> Result<()> {
                self.key = name.into();
                ser::SerializeMap::serialize_value(self, value)
            }

            fn skip_field(&mut self, name: &'static str) -> Result<()> {
                self.given.push((name.into(), Datum::Skipped));
                Ok(())
            }

            fn end(self) -> Made {
                ser::SerializeMap::end(self)
            }
        }
    )*};
}

structs!(SerializeStruct SerializeStructVariant);
