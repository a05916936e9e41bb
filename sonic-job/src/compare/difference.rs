//! How one output differs between the job's own side and the second.

use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::ops::RangeInclusive;
use std::sync::Arc;

use sonic_client::convert::{Conversion, Converter, FixedLayout, Registry};
use sonic_client::untyped::Column;

use super::owners::owner_of;
use super::reservoir::Reservoir;
use super::values::{Brief, values, wide_gaps};
use crate::read::{InputFile, Spot};

/// The percentiles are exact up to this many values, which take 32 MiB.
const EXACT_VALUES: usize = 1 << 22;
/// The most points of each kind in a picture. A kind has its own, so that a rare one is not lost.
const POINTS: usize = 2000;
const WORST_EVENTS: usize = 5;

/// The job's own value, and that of the second side.
pub(super) type Pair = (f64, f64);

pub(super) struct Difference {
    pub(super) tensor: &'static str,
    /// The narrowest fixed-point type in which either side sends this output.
    pub(super) limits: Option<Limits>,
    pub(super) tolerance: Option<f64>,
    pub(super) past_tolerance: u64,
    /// Each finite pair is offered to the first of these that it fits.
    pub(super) overflowed: Reservoir<Pair>,
    pub(super) far: Reservoir<Pair>,
    pub(super) others: Reservoir<Pair>,
    distances: Reservoir<f64>,
    /// The events that differ most, from the worst down.
    worst: Vec<Worst>,
}

pub(super) struct Limits {
    pub(super) converter: Arc<dyn Converter>,
    pub(super) range: RangeInclusive<f64>,
}

impl Limits {
    fn of(converter: &str) -> Option<Self> {
        let range = FixedLayout::of(converter)?.range();
        match Registry::default().find(converter) {
            Ok(Conversion::Converted(converter)) => Some(Self { converter, range }),
            _ => None,
        }
    }

    /// A value that is less than a step outside the range may be rounded into it.
    #[expect(clippy::cast_possible_truncation, reason = "converters take `f32`")]
    fn holds(&self, value: f64) -> bool {
        self.range.contains(&value) || {
            let wire = &mut [0; 4][..self.converter.wire_type().size().unwrap_or(1)];
            self.converter.encode(&[value as f32], wire).total() == 0
        }
    }
}

/// The largest distance in one event.
#[derive(Clone, Copy)]
struct Worst {
    distance: f64,
    event: Option<Spot>,
    entry: usize,
    /// `None` if the two sides gave the entry different shapes.
    pair: Option<Pair>,
}

impl Difference {
    /// `converters` are the ones that the two sides use for `tensor`.
    pub(super) fn new<'a>(
        tensor: &'static str,
        converters: impl Iterator<Item = &'a str>,
        tolerance: Option<f64>,
    ) -> Self {
        let limits = converters.filter_map(Limits::of);
        Self {
            tensor,
            limits: limits.min_by(|a, b| a.range.end().total_cmp(b.range.end())),
            tolerance,
            past_tolerance: 0,
            overflowed: Reservoir::new(POINTS),
            far: Reservoir::new(POINTS),
            others: Reservoir::new(POINTS),
            distances: Reservoir::new(EXACT_VALUES),
            worst: Vec::new(),
        }
    }

    pub(super) fn count(&self) -> u64 {
        self.distances.offered
    }

    pub(super) fn add(&mut self, ours: &Column, theirs: &Column) {
        for entry in 0..ours.len().max(theirs.len()) {
            let mut worst: Option<(f64, Option<Pair>)> = None;
            let mut add = |pair, distance| {
                self.add_pair(pair, distance);
                if distance > worst.map_or(0.0, |(most, _)| most) {
                    worst = Some((distance, pair));
                }
            };
            // An optional output may come from only one side.
            match [ours, theirs].map(|side| side.has(entry).then(|| side.entry(entry))) {
                [Some((shape, our_bytes)), Some((other, their_bytes))] if shape == other => {
                    let mut gaps = wide_gaps(ours.spec, our_bytes, their_bytes);
                    for pair in values(ours.spec, our_bytes).zip(values(theirs.spec, their_bytes)) {
                        add(Some(pair), gaps.next().unwrap_or_else(|| distance(pair)));
                    }
                }
                _ => add(None, f64::INFINITY),
            }
            if let Some((distance, pair)) = worst {
                self.rank(distance, entry, pair);
            }
        }
    }

    /// Puts an entry of the running call among the worst, if it belongs there.
    fn rank(&mut self, distance: f64, entry: usize, pair: Option<Pair>) {
        if (self.worst.get(WORST_EVENTS - 1)).is_some_and(|last| distance < last.distance) {
            return;
        }
        let (event, entry) = owner_of(entry);
        self.worst.push(Worst {
            distance,
            event,
            entry,
            pair,
        });
        // Events end in any order, so a tie goes to the earlier one in the input.
        self.worst.sort_by_key(|worst| worst.event);
        self.worst.sort_by(|a, b| b.distance.total_cmp(&a.distance));
        // An event may have several entries, and may call its model more than once.
        let mut events = BTreeSet::new();
        self.worst.retain(|worst| events.insert(worst.event));
        self.worst.truncate(WORST_EVENTS);
    }

    pub(super) fn add_pair(&mut self, pair: Option<Pair>, distance: f64) {
        let is_far = self.tolerance.is_some_and(|tolerance| distance > tolerance);
        self.past_tolerance += u64::from(is_far);
        self.distances.offer(distance);
        let Some((ours, theirs)) = pair.filter(|(a, b)| a.is_finite() && b.is_finite()) else {
            return;
        };
        let points = match &self.limits {
            Some(limits) if !limits.holds(ours) || !limits.holds(theirs) => &mut self.overflowed,
            _ if is_far => &mut self.far,
            _ => &mut self.others,
        };
        points.offer((ours, theirs));
    }

    pub(super) fn report(&mut self, text: &mut String, inputs: &[InputFile]) -> fmt::Result {
        writeln!(text, "  values      {}", self.count())?;
        if self.count() == 0 {
            return Ok(());
        }
        self.distances.kept.sort_unstable_by(f64::total_cmp);
        let [median, p99] = [50, 99].map(|share| Brief(percentile(&self.distances.kept, share)));
        let max = Brief(self.worst.first().map_or(0.0, |worst| worst.distance));
        writeln!(text, "  difference  {median} median, {p99} p99, {max} max")?;
        if self.distances.is_sample() {
            let note = "the median and p99 are those of a random";
            writeln!(text, "{:14}{note} {EXACT_VALUES}", "")?;
        }
        if let Some(tolerance) = self.tolerance {
            let past = self.past_tolerance;
            writeln!(text, "  tolerance   {past} differ by more than {tolerance}")?;
        }
        if let Some(Limits { converter, .. }) = &self.limits {
            let (count, name) = (self.overflowed.offered, converter.name());
            writeln!(text, "  overflows   {count} are outside {name}")?;
        }
        for (rank, worst) in self.worst.iter().enumerate() {
            let label = if rank == 0 { "worst" } else { "" };
            let event = worst.event.map(|place| place.within(inputs));
            let event = event.as_deref().unwrap_or("some event");
            write!(text, "  {label:<12}{event}, entry {}: ", worst.entry)?;
            match worst.pair {
                Some((ours, theirs)) => writeln!(text, "{} against {}", Brief(ours), Brief(theirs)),
                None => writeln!(text, "the shapes differ"),
            }?;
        }
        Ok(())
    }
}

/// Two NaNs agree, as do two equal infinities. One such value is infinitely far from any other.
fn distance((ours, theirs): Pair) -> f64 {
    match (ours - theirs).abs() {
        distance if !distance.is_nan() => distance,
        _ if ours.is_nan() == theirs.is_nan() => 0.0,
        _ => f64::INFINITY,
    }
}

/// Interpolates between the two nearest values, as numpy does by default.
#[expect(clippy::cast_precision_loss, reason = "the remainder is under 100")]
fn percentile(sorted: &[f64], share: usize) -> f64 {
    let hundredths = (sorted.len() - 1) * share;
    let (below, above) = (sorted[hundredths / 100], sorted[hundredths.div_ceil(100)]);
    if above.is_infinite() {
        return above;
    }
    below + (above - below) * (hundredths % 100) as f64 / 100.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use sonic_client::Datatype;
    use sonic_client::untyped::{InputBatch, Signature, TensorSpec};

    #[test]
    fn an_optional_output_that_only_one_side_gives_is_past_any_tolerance() {
        const OUTPUTS: &[TensorSpec] = &[TensorSpec::new("y", Datatype::Fp32, &[1]).optional()];
        let batch = |is_given| {
            let mut batch = InputBatch::unpooled(&Signature::new("m", 1, &[], OUTPUTS), OUTPUTS);
            if is_given {
                batch.push().set(&[1], &[0.0_f32]).unwrap();
            }
            batch
        };
        for (ours, theirs, past) in [
            (true, false, 1),
            (false, true, 1),
            (true, true, 0),
            (false, false, 0),
        ] {
            let mut difference = Difference::new("y", std::iter::empty(), Some(1e9));
            let batches = [ours, theirs].map(batch);
            let [own, second] = batches.each_ref().map(|batch| &batch.read().columns()[0]);
            difference.add(own, second);
            assert_eq!(difference.past_tolerance, past, "{ours} against {theirs}");
        }
    }

    #[test]
    fn a_value_that_is_rounded_into_the_range_has_not_overflowed() {
        for (converter, value, overflows) in [
            ("ap_ufixed<8,0>", 0.999, 0),
            ("ap_ufixed<8,0>", 1.0, 1),
            ("ap_ufixed<8,0>", -0.001, 1),
            ("ap_ufixed<8,0,AP_RND>", 0.999, 1),
            ("ap_ufixed<8,0,AP_RND>", -0.001, 0),
            ("ap_fixed<16,6>", 31.9995, 0),
            ("ap_fixed<32,12>", 1e300, 1),
            ("ap_int<4>", -8.5, 0),
        ] {
            let mut difference = Difference::new("x", [converter].into_iter(), None);
            difference.add_pair(Some((value, 0.0)), value.abs());
            assert_eq!(
                difference.overflowed.offered, overflows,
                "{value} in {converter}"
            );
        }
    }

    #[test]
    fn a_value_that_is_not_finite_agrees_only_with_its_like() {
        const INF: f64 = f64::INFINITY;
        let pairs = [
            (f64::NAN, f64::NAN),
            (INF, INF),
            (INF, -INF),
            (f64::NAN, 1.0),
            (INF, f64::NAN),
            (1.0, INF),
        ];
        assert_eq!(pairs.map(distance).to_vec(), [0.0, 0.0, INF, INF, INF, INF]);
        let sorted = [0.0, 1.0, 3.0, INF];
        assert_eq!(
            [50, 99].map(|share| percentile(&sorted, share)).to_vec(),
            [2.0, INF]
        );
    }
}
