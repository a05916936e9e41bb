//! Takes a tensor's entries from an array whose shape is known, by the rules of nested lists.

use serde::de::{self, Unexpected};

use super::nesting::Tensor;
use super::value::{Scalar, Value};

impl<V: Value> Tensor<V> {
    /// Converts an array of `shape` to one entry of `dims`, or to a list of them. `element` is asked
    /// for each index in row-major order.
    pub(crate) fn of_array<'a, E: de::Error>(
        dims: &[i64],
        shape: &[usize],
        element: &mut dyn FnMut(usize) -> Scalar<'a>,
    ) -> Result<Self, E> {
        let ones = vec![1; dims.len()];
        let (batch, entry) = match shape {
            [] if dims.iter().all(|&dim| dim == 1) => (None, &ones[..]),
            [len, entry @ ..] if entry.len() == dims.len() => (Some(*len), entry),
            entry => (None, entry),
        };
        let fits = |(&dim, &size): (&i64, &usize)| dim < 0 || usize::try_from(dim) == Ok(size);
        if entry.len() != dims.len() || !dims.iter().zip(entry).all(fits) {
            return Err(E::custom(format_args!(
                "expected shape {dims:?} or a list of such entries, found shape {shape:?}"
            )));
        }
        let (len, stride) = (batch.unwrap_or(1), entry.iter().product::<usize>());
        let read = |index| {
            let scalar = element(index);
            V::read(scalar).ok_or_else(|| {
                let problem = E::invalid_value(unexpected(scalar), &V::EXPECTED);
                E::custom(format_args!("element {:?}: {problem}", place(shape, index)))
            })
        };
        Ok(Self {
            values: (0..len * stride).map(read).collect::<Result<_, E>>()?,
            rank: dims.len(),
            dims: entry.repeat(len),
            bounds: (0..=len).map(|index| index * stride).collect(),
            is_list: batch.is_some(),
        })
    }
}

/// The index along each axis.
fn place(shape: &[usize], mut index: usize) -> Vec<usize> {
    let mut place = shape.to_vec();
    for size in place.iter_mut().rev() {
        (*size, index) = (index % *size, index / *size);
    }
    place
}

fn unexpected(scalar: Scalar<'_>) -> Unexpected<'_> {
    match scalar {
        Scalar::Null => Unexpected::Unit,
        Scalar::Bool(on) => Unexpected::Bool(on),
        Scalar::Integer(number) => (number.try_into().map(Unexpected::Signed))
            .or(number.try_into().map(Unexpected::Unsigned))
            .unwrap_or(Unexpected::Other("an integer of over 64 bits")),
        Scalar::Float(number) => Unexpected::Float(number),
        Scalar::Bytes(_) => Unexpected::Other("a string"),
    }
}
