//! Makes each control a request that no server has seen.
//!
//! A response cache would answer a repeated request although the model is broken, and so get good
//! events rejected. A change can also spoil a control, so the most harmless ones are tried first.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use parking_lot::Mutex;

use super::values::{Inputs, Values};
use crate::buffer::BufferPool;
use crate::check::Plan;
use crate::pool::Session;

/// How many variations of one kind are tried before the next kind.
const ATTEMPTS: usize = 32;

/// The most values that one variation changes.
const CHANGES: usize = 4;

/// A cache forgets too, so a long job need not remember every control.
const MOST_REMEMBERED: usize = 1 << 18;

/// An input, and a position in it.
type Position = (usize, usize);

/// Hashes of the controls that have been sent, and of the values that they were made from.
#[derive(Default)]
pub(super) struct SeenControls {
    hashes: Mutex<HashSet<u64>>,
    hasher: RandomState,
}

impl SeenControls {
    /// Changes `inputs` as little as it can. `others` are the same shapes with other good values.
    /// Gives `false` if a cache that the server may have could still answer them.
    pub(super) fn make_new(
        &self,
        inputs: &mut Inputs,
        others: impl Iterator<Item = Inputs>,
        session: &Session,
    ) -> bool {
        let (plan, caches) = (&session.plan, session.scheduling.caches);
        self.is_new(inputs, plan);
        let nudge = |values: &mut Values, (_, start): Position| values.nudge(start);
        if self.vary(inputs, plan, &floats(inputs, plan, false), nudge) {
            return true;
        }

        let others = others.inspect(|other| _ = self.is_new(other, plan));
        for mut other in others.collect::<Vec<_>>() {
            let places = differences(inputs, &other);
            let exchange = |values: &mut Values, (input, index): Position| {
                if let Some(other) = &mut other[input] {
                    values.exchange(other, index);
                }
            };
            if self.vary(inputs, plan, &places, exchange) {
                return true;
            }
        }

        // The model may check an order, or a whole number that stands for a category or a count.
        let each_input: Vec<_> = (0..inputs.len()).map(|input| (input, 0)).collect();
        if caches && self.vary(inputs, plan, &each_input, |values, _| values.stir()) {
            return true;
        }
        let is_new = self.vary(inputs, plan, &floats(inputs, plan, true), nudge);
        is_new || !caches
    }

    /// Makes a `change` at some of the `places` until the result is new, and tells whether it is.
    fn vary(
        &self,
        inputs: &mut Inputs,
        plan: &Plan,
        places: &[Position],
        mut change: impl FnMut(&mut Values, Position),
    ) -> bool {
        let mut attempts = (0..ATTEMPTS).take_while(|_| !places.is_empty());
        attempts.any(|_| {
            for _ in 0..fastrand::usize(1..=CHANGES) {
                let place = places[fastrand::usize(..places.len())];
                if let Some(values) = &mut inputs[place.0] {
                    change(values, place);
                }
            }
            self.is_new(inputs, plan)
        })
    }

    /// Goes by the bytes that the server would get, since a converter makes different values alike.
    fn is_new(&self, inputs: &Inputs, plan: &Plan) -> bool {
        let mut hasher = self.hasher.build_hasher();
        for tensor in &plan.inputs {
            match &inputs[tensor.index] {
                Some(Values::Numbers(_, bytes)) if tensor.codec.converter().is_some() => {
                    // A converter needs its values aligned, as those of a buffer are.
                    let mut host = BufferPool::default().buffer();
                    host.extend_from_slice(bytes);
                    let mut wire = BufferPool::default().buffer();
                    let wire = wire.grow(tensor.wire_size(bytes.len()));
                    tensor.codec.encode(host.as_ref(), wire);
                    wire.hash(&mut hasher);
                }
                values => values.hash(&mut hasher),
            }
        }
        let mut known = self.hashes.lock();
        if known.len() >= MOST_REMEMBERED {
            known.clear();
        }
        known.insert(hasher.finish())
    }
}

/// Where the `whole` floats start, or the others. A converter would round a small change away.
fn floats(inputs: &Inputs, plan: &Plan, whole: bool) -> Vec<Position> {
    let unconverted = (plan.inputs.iter()).filter(|tensor| tensor.codec.converter().is_none());
    let places = unconverted.flat_map(|tensor| {
        let floats = inputs[tensor.index].iter().flat_map(Values::floats);
        let wanted = floats.filter(move |&(_, is_whole)| is_whole == whole);
        wanted.map(|(start, _)| (tensor.index, start))
    });
    places.collect()
}

fn differences(inputs: &Inputs, other: &Inputs) -> Vec<Position> {
    let mut places = Vec::new();
    for (input, (own, other)) in inputs.iter().zip(other).enumerate() {
        if let (Some(own), Some(other)) = (own, other) {
            places.extend(own.differences(other).map(|index| (input, index)));
        }
    }
    places
}
