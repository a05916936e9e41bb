//! Runs a large batch of a small network a few entries at a time.
//!
//! Each layer goes through the whole batch. If that has left the cache by the next layer, an entry
//! costs up to a fifth more. A large network gains more from reading its weights once for many.

use crate::array::Array;
use crate::engine::Fault;

/// The inputs of one slice. What the layers make of them is many times as large, and larger still
/// for lists of any length, whose items a network relates to each other.
pub(super) const fn slice_bytes(has_fixed_shapes: bool) -> usize {
    if has_fixed_shapes { 64 << 10 } else { 32 << 10 }
}

/// What `run` gives for all the `inputs`, whose first axis counts entries that are independent.
pub(super) fn run_in_slices(
    inputs: &[(&str, Array)],
    slice_bytes: usize,
    run: impl Fn(&[(&str, Array)]) -> Result<Vec<Array>, Fault>,
) -> Result<Vec<Array>, Fault> {
    let entries = inputs.first().map_or(0, |(_, array)| array.shape[0]);
    let bytes: usize = inputs.iter().map(|(_, array)| array.data.len()).sum();
    let step = entries.div_ceil(bytes.div_ceil(slice_bytes).max(1));
    if step == entries || (inputs.iter()).any(|(_, array)| array.datatype.size().is_none()) {
        return run(inputs);
    }
    let mut slices = Vec::new();
    for start in (0..entries).step_by(step) {
        let len = step.min(entries - start);
        let own = inputs
            .iter()
            .map(|(name, all)| (*name, slice(all, start, len)));
        let made = run(&own.collect::<Vec<_>>())?;
        let first: &Vec<Array> = slices.first().unwrap_or(&made);
        let fits = |(own, first): (&Array, &Array)| {
            own.shape.first() == Some(&len) && own.shape[1..] == first.shape[1..]
        };
        if !made.iter().zip(first).all(fits) {
            return run(inputs);
        }
        slices.push(made);
    }
    let joined = |(position, first): (usize, &Array)| {
        let parts: Vec<&[u8]> = slices.iter().map(|own| &*own[position].data).collect();
        Array {
            datatype: first.datatype,
            shape: [&[entries], &first.shape[1..]].concat(),
            data: parts.concat().into(),
        }
    };
    Ok(slices[0].iter().enumerate().map(joined).collect())
}

fn slice(array: &Array, start: usize, len: usize) -> Array {
    let stride = array.data.len() / array.shape[0];
    Array {
        datatype: array.datatype,
        shape: [&[len], &array.shape[1..]].concat(),
        data: array.data.slice(start * stride..(start + len) * stride),
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use sonic_proto::Datatype;

    use super::*;

    /// The outputs for so many entries of 10,000 bytes, and how many entries each run had.
    fn echoed(entries: usize, shape: fn(&[usize]) -> Vec<usize>) -> (Array, Array, Vec<usize>) {
        let input = Array {
            datatype: Datatype::Uint8,
            shape: vec![entries, 10_000],
            data: (0..=250).cycle().take(entries * 10_000).collect(),
        };
        let runs = RefCell::new(Vec::new());
        let echo = |inputs: &[(&str, Array)]| {
            let mut own = inputs[0].1.clone();
            runs.borrow_mut().push(own.shape[0]);
            own.shape = shape(&own.shape);
            Ok(vec![own])
        };
        let made = run_in_slices(&[("x", input.clone())], 64 << 10, echo)
            .ok()
            .unwrap();
        (input, made[0].clone(), runs.take())
    }

    #[test]
    fn slices_are_even_and_their_outputs_keep_their_order() {
        for (entries, expected) in [(1, &[1][..]), (6, &[6]), (7, &[4, 3]), (20, &[5; 4])] {
            let (input, output, runs) = echoed(entries, <[_]>::to_vec);
            assert_eq!((output.shape, output.data), (input.shape, input.data));
            assert_eq!(runs, expected);
        }
    }

    #[test]
    fn a_network_whose_outputs_have_no_entries_gets_the_whole_batch() {
        let (_, output, runs) = echoed(7, |shape| vec![shape[0] * shape[1]]);
        assert_eq!((output.shape, runs), (vec![70_000], vec![4, 7]));
    }
}
