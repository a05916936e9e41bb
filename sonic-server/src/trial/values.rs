//! Turns made-up floats into any datatype, and results of any datatype into floats to compare.

use std::hash::{DefaultHasher, Hasher};

use bytemuck::Pod;
use bytes::Bytes;
use half::{bf16, f16};
use sonic_proto::Datatype;

use crate::array::{Array, bytes_of, elements, join_strings, split_strings};

#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "any values will do"
)]
pub(super) fn typed(floats: &[f32], datatype: Datatype) -> Bytes {
    fn each<T: Pod + Send>(floats: &[f32], convert: impl Fn(f32) -> T) -> Bytes {
        bytes_of(floats.iter().copied().map(convert).collect())
    }
    let whole = |float: f32| float.floor() as i32;
    match datatype {
        Datatype::Bool => each(floats, |x| whole(x) as u8 & 1),
        Datatype::Int8 | Datatype::Uint8 => each(floats, |x| whole(x) as u8),
        Datatype::Int16 => each(floats, |x| whole(x) as i16),
        Datatype::Int32 => each(floats, whole),
        Datatype::Int64 => each(floats, |x| i64::from(whole(x))),
        Datatype::Uint16 => each(floats, |x| whole(x).unsigned_abs() as u16),
        Datatype::Uint32 => each(floats, |x| whole(x).unsigned_abs()),
        Datatype::Uint64 => each(floats, |x| u64::from(whole(x).unsigned_abs())),
        Datatype::Fp16 => each(floats, f16::from_f32),
        Datatype::Bf16 => each(floats, bf16::from_f32),
        Datatype::Fp64 => each(floats, f64::from),
        Datatype::Bytes => {
            let texts: Vec<_> = floats.iter().map(|&x| whole(x).to_string()).collect();
            join_strings(&texts).unwrap_or_default()
        }
        _ => each(floats, |x| x),
    }
}

#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_precision_loss,
    reason = "they are only compared"
)]
pub(super) fn floats(array: &Array) -> Vec<f32> {
    fn each<T: Pod>(array: &Array, convert: impl Fn(T) -> f32) -> Vec<f32> {
        elements(&array.data).iter().copied().map(convert).collect()
    }
    match array.datatype {
        Datatype::Bool | Datatype::Uint8 => each::<u8>(array, f32::from),
        Datatype::Int8 => each::<i8>(array, f32::from),
        Datatype::Int16 => each::<i16>(array, f32::from),
        Datatype::Uint16 => each::<u16>(array, f32::from),
        Datatype::Int32 | Datatype::Uint32 => each(array, |x: i32| x as f32),
        Datatype::Int64 | Datatype::Uint64 => each(array, |x: i64| x as f32),
        Datatype::Fp16 => each(array, f16::to_f32),
        Datatype::Bf16 => each(array, bf16::to_f32),
        Datatype::Fp64 => each(array, |x: f64| x as f32),
        Datatype::Bytes => {
            let digest = |string| {
                let mut hasher = DefaultHasher::new();
                hasher.write(string);
                hasher.finish() as f32
            };
            let strings = split_strings(&array.data).unwrap_or_default();
            strings.into_iter().map(digest).collect()
        }
        _ => each(array, |x: f32| x),
    }
}
