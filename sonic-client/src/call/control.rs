//! Makes the controls of an experiment, by repeating good values to fill the shapes that it needs.

use std::collections::BTreeMap;

use super::Caller;
use super::part::Part;
use super::values::{Inputs, Values};
use crate::buffer::BufferPool;
use crate::pool::Session;
use crate::retry::ControlKind;
use crate::tensor::{Column, TensorSpec, strings_in};

/// Past this many bytes, a string's length may be what a server fails on. A shorter one is more
/// likely a word from a list, which padding would spoil.
const LONG_STRING: usize = 256;

/// Each input's [recorded dimensions](Column::recorded_dims).
type Shapes = Vec<Option<Vec<usize>>>;

impl Caller {
    /// A control for `suspect`, unless there are no values for one or it would show nothing new.
    pub(super) fn control(
        &self,
        kind: ControlKind,
        suspect: &Part,
        session: &Session,
    ) -> Option<Part> {
        let signature = self.router.target.signature;
        let specs = signature.inputs;
        let kept = match kind {
            ControlKind::Smaller => self.known_good.like(0),
            _ => self.known_good.like(suspect.size()),
        };
        let good = kept.first();
        let own = shapes(suspect, specs);
        let (entries, wanted) = match (kind, good) {
            (ControlKind::Smaller, None) => {
                return (suspect.entries > 1).then(|| suspect.copy(signature, 0, false));
            }
            // Zeros would show only that the model tells events from zeros, and all may be refused.
            (_, None) if self.pool.settings.skips_bad_events => return None,
            (ControlKind::Twin, _) => (suspect.entries, own),
            (ControlKind::Larger | ControlKind::StillLarger, _) => {
                let extra = usize::from(kind == ControlKind::StillLarger);
                let larger = enlarged(&own, good.map(|good| shapes(good, specs)), specs, extra);
                (larger != own).then_some((suspect.entries, larger))?
            }
            (ControlKind::Smaller, Some(good)) => {
                let is_smaller = suspect.entries > 1 || good.size() / good.entries < suspect.size();
                is_smaller.then(|| (1, shapes(good, specs)))?
            }
        };

        let filled_from = |good: Option<&Part>| -> Inputs {
            let inputs = specs.iter().zip(&wanted).enumerate();
            let inputs = inputs.map(|(input, (spec, dims))| {
                let mut values = fill(spec, dims.as_deref()?, entries, good, input);
                if let Values::Strings(strings) = &mut values
                    && kind != ControlKind::Smaller
                    && suspect.recorded_dims(input).is_some()
                {
                    pad(strings, suspect.values(input).flat_map(strings_in));
                }
                Some(values)
            });
            inputs.collect()
        };
        let mut inputs = filled_from(good);
        let others = kept.iter().skip(1).map(|other| filled_from(Some(other)));
        if !self.seen.make_new(&mut inputs, others, session) {
            return None;
        }

        let columns = (specs.iter().zip(wanted).zip(inputs)).map(|((spec, dims), values)| {
            let mut column = Column::new(signature, spec, BufferPool::default().buffer());
            for entry in 0..entries {
                match dims.as_deref().zip(values.as_ref()) {
                    Some((dims, values)) => column.push_copy((dims, &values.entry(entry, entries))),
                    None => column.push_blank(),
                }
            }
            column
        });
        // The event's headers may choose the server behind a proxy, and its parameters are data.
        let mut context = suspect.context.clone();
        let extras = context.extras_mut();
        extras.id.clear();
        if let Some(good) = good {
            extras.parameters = good.extras().cloned().unwrap_or_default().parameters;
        }
        let part = Part::of(columns, entries, context);
        let fits = part.split(&session.plan, self.pool.settings.max_request_bytes);
        matches!(fits, Ok(None)).then_some(part)
    }
}

fn shapes(part: &Part, specs: &[TensorSpec]) -> Shapes {
    (0..specs.len())
        .map(|input| part.recorded_dims(input).map(<[_]>::to_vec))
        .collect()
}

/// The least shapes that hold both the event's and the `good` ones, or else one element. Variable
/// axes that are equally long in the good shapes stay so, since the model may need that.
/// An axis on which the event is shorter, but not empty, gets `extra` more.
fn enlarged(own: &Shapes, good: Option<Shapes>, specs: &[TensorSpec], extra: usize) -> Shapes {
    let Some(good) = good else {
        let at_least_one = |dims: &Vec<usize>| dims.iter().map(|&dim| dim.max(1)).collect();
        let shapes = own.iter().map(|dims| dims.as_ref().map(at_least_one));
        return shapes.collect();
    };
    let mut grown = BTreeMap::new();
    for ((own, good), spec) in own.iter().zip(&good).zip(specs) {
        let axes = own.iter().flatten().zip(good.iter().flatten());
        for ((&own, &good), _) in axes.zip(spec.dims).filter(|(_, declared)| **declared < 0) {
            let least = good + extra * usize::from((1..good).contains(&own));
            let length = grown.entry(good).or_insert(good);
            *length = own.max(least).max(*length);
        }
    }
    let grow = |(&good, &declared): (&usize, &i64)| match declared {
        0.. => good,
        _ => *grown.get(&good).unwrap_or(&good),
    };
    (own.iter().zip(good).zip(specs))
        .map(|((own, good), spec)| match good {
            Some(good) => Some(good.iter().zip(spec.dims).map(grow).collect()),
            None => own.clone(),
        })
        .collect()
}

/// One input of a control, which is zeros or empty strings where `good` has no values.
fn fill(
    spec: &TensorSpec,
    dims: &[usize],
    entries: usize,
    good: Option<&Part>,
    input: usize,
) -> Values {
    let count = spec.fixed_elements().unwrap_or(dims.iter().product());
    let source = good.and_then(|good| Some((good, good.recorded_dims(input)?)));
    let source = source.filter(|(_, from)| !from.contains(&0));
    let places: Vec<_> = (source.iter())
        .flat_map(|(_, from)| (0..count).map(|place| wrapped(place, dims, from)))
        .collect();
    let rows = source.iter().flat_map(|(good, _)| good.values(input));
    let rows = rows.collect::<Vec<_>>().into_iter().cycle().take(entries);

    let Some(width) = spec.datatype.size() else {
        let mut strings = Vec::new();
        for row in rows {
            let row: Vec<_> = strings_in(row).collect();
            strings.extend(places.iter().map(|&place| row[place].to_vec()));
        }
        strings.resize(count * entries, Vec::new());
        return Values::Strings(strings);
    };
    let mut bytes = Vec::new();
    for row in rows {
        for place in &places {
            bytes.extend_from_slice(&row[place * width..][..width]);
        }
    }
    bytes.resize(count * entries * width, 0);
    Values::Numbers(spec.datatype, bytes)
}

/// Where an element of a tensor of shape `to` is found in one of shape `from`, which is repeated
/// or cut along each axis. So each feature keeps its own kind of values.
fn wrapped(place: usize, to: &[usize], from: &[usize]) -> usize {
    if to == from {
        return place;
    }
    let (mut rest, mut found, mut stride) = (place, 0, 1);
    for (to, from) in to.iter().zip(from).rev() {
        found += rest % to % from * stride;
        (rest, stride) = (rest / to, stride * from);
    }
    found
}

/// Adds spaces to each string until it is as long as the event's, where that is long.
fn pad<'a>(strings: &mut [Vec<u8>], events: impl Iterator<Item = &'a [u8]>) {
    for (string, event) in strings.iter_mut().zip(events) {
        if event.len() > string.len().max(LONG_STRING) {
            string.resize(event.len(), b' ');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Datatype;

    #[test]
    fn a_tensor_is_repeated_or_cut_along_each_axis() {
        let places = |to: [usize; 2]| -> Vec<_> {
            (0..to[0] * to[1])
                .map(|place| wrapped(place, &to, &[2, 3]))
                .collect()
        };
        assert_eq!(places([2, 5]), [0, 1, 2, 0, 1, 3, 4, 5, 3, 4]);
        assert_eq!(places([3, 2]), [0, 1, 3, 4, 0, 1]);
    }

    #[test]
    fn axes_that_agree_in_a_good_request_agree_in_a_larger_one() {
        let specs =
            [&[-1][..], &[-1], &[7, -1]].map(|dims| TensorSpec::new("", Datatype::Int64, dims));
        let shapes = |[ids, mask, points]: [usize; 3]| {
            vec![Some(vec![ids]), Some(vec![mask]), Some(vec![7, points])]
        };
        for (own, expected) in [
            ([0, 0, 0], [7, 7, 3]),
            ([100, 99, 3], [100, 100, 3]),
            ([5, 5, 40], [8, 8, 40]),
        ] {
            let larger = enlarged(&shapes(own), Some(shapes([7, 7, 3])), &specs, 1);
            assert_eq!(larger, shapes(expected));
        }
    }
}
