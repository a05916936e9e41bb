//! How long a request should take, given its size and its server.
//!
//! A latency is taken to be the product of what is usual for that size, and a factor for the
//! server. Both are moving geometric means, so one outlier moves them little.

use std::f64::consts::SQRT_2;
use std::time::Duration;

use tokio::time::Instant;

/// No request is late any sooner: an operating system can hold a healthy process up as long.
pub(super) const EARLIEST_LATE: Duration = Duration::from_millis(50);
const EARLIEST_OVERDUE: Duration = Duration::from_millis(400);

/// A request is late at this many times the expected latency, or more if latencies vary widely.
const LATE_FACTOR: f64 = 4.0;
const OVERDUE_FACTOR: f64 = 2.5;

/// A server may be given this many times its usual load, or its load could never grow.
const HEADROOM: f64 = 1.5;

/// The weight of a new sample in a server's averages, and in those of the whole pool.
const SERVER_WEIGHT: f64 = 1.0 / 8.0;
const POOL_WEIGHT: f64 = 1.0 / 32.0;

/// A size's first samples all have the same weight.
const FIRST_SAMPLES: u8 = 4;

/// A server that is passed over rests for 1, 2, 4 and up to 16 of its latencies between requests.
const MOST_DOUBLINGS: u8 = 4;

const MOST_PENALTY: f64 = 64.0;

/// Sizes within a factor of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SizeClass(u8);

impl SizeClass {
    pub(super) const COUNT: usize = 32;

    pub(crate) fn of(bytes: usize) -> Self {
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX).max(1);
        Self(u8::try_from(bytes.ilog2()).expect("it is below 32"))
    }

    pub(super) fn all() -> impl DoubleEndedIterator<Item = Self> {
        (0..32).map(Self)
    }

    pub(super) fn index(self) -> usize {
        self.0.into()
    }
}

/// When a request is to be thought stuck.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Patience {
    /// Far later than usual.
    pub(super) late: Duration,
    /// Later than a passing delay would explain.
    pub(super) overdue: Duration,
}

/// What one model's servers have in common.
#[derive(Default)]
pub(super) struct Latencies {
    by_size: [Option<Usual>; SizeClass::COUNT],
    /// The mean distance of a sample from its prediction, in logarithms.
    spread: f64,
}

#[derive(Clone, Copy)]
struct Usual {
    seconds: f64,
    samples: u8,
}

/// How one server compares with the others.
pub(super) struct Pace {
    measured: Option<Measured>,
    /// A factor for turning requests down, which is quick but gets nothing done.
    penalty: f64,
    /// How often the server has been tried since it was last among the best.
    explorations: u8,
    last_active: Option<Instant>,
}

#[derive(Clone, Copy)]
struct Measured {
    factor: f64,
    /// How many requests the server had before each of those that the factor is from.
    load: f64,
}

/// One request that was answered.
pub(super) struct Sample {
    pub(super) size: SizeClass,
    pub(super) load: usize,
    pub(super) latency: Duration,
    /// Whether what was known of the server before is out of date.
    pub(super) supersedes: bool,
}

impl Latencies {
    pub(super) fn record(&mut self, pace: &mut Pace, sample: &Sample, now: Instant) {
        let (seen, load) = (seconds(sample.latency), count(sample.load));
        let known_factor = pace.measured.map_or(1.0, |measured| measured.factor);
        let usual = self.by_size[sample.size.index()].get_or_insert(Usual {
            seconds: seen / known_factor,
            samples: 0,
        });
        pace.last_active = Some(now);
        let Some(measured) = pace.measured.as_mut().filter(|_| !sample.supersedes) else {
            let factor = seen / usual.seconds;
            (pace.measured, pace.penalty) = (Some(Measured { factor, load }), 1.0);
            usual.samples = usual.samples.max(1);
            return;
        };

        let error = (seen / (usual.seconds * measured.factor)).ln();
        if usual.samples < FIRST_SAMPLES {
            usual.samples += 1;
            usual.seconds *= (error / f64::from(usual.samples)).exp();
        } else {
            // One sick server must not teach the pool that its latency is usual.
            let bounded = error.clamp(-1.0, 1.0);
            usual.seconds *= (POOL_WEIGHT * bounded).exp();
            measured.factor *= (SERVER_WEIGHT * error).exp();
            self.spread += POOL_WEIGHT * (bounded.abs() - self.spread);
        }
        measured.load += SERVER_WEIGHT * (load - measured.load);
        pace.penalty = pace.penalty.sqrt();
    }

    /// Notes a request that was abandoned, and so would have taken at least its latency.
    pub(super) fn record_at_least(&self, pace: &mut Pace, sample: &Sample, now: Instant) {
        pace.last_active = Some(now);
        let Some(usual) = self.usual(sample.size) else {
            return;
        };
        let (factor, load) = (seconds(sample.latency) / usual, count(sample.load));
        let measured = pace.measured.get_or_insert(Measured { factor, load });
        measured.factor *= (factor / measured.factor).max(1.0).powf(SERVER_WEIGHT);
    }

    /// The patience for a request of `size` behind `load` others, going by the best of `paces`.
    pub(super) fn patience<'a>(
        &self,
        paces: impl Iterator<Item = &'a Pace>,
        size: SizeClass,
        load: usize,
    ) -> Option<Patience> {
        let measured = paces.filter_map(|pace| pace.measured);
        let factors = measured.map(|measured| measured.factor * measured.crowding(count(load)));
        let expected = factors.reduce(f64::min)? * self.usual(size)?;
        let late = expected * LATE_FACTOR.max((3.0 * self.spread).exp());
        Some(Patience {
            late: duration(late).max(EARLIEST_LATE),
            overdue: duration(late * OVERDUE_FACTOR).max(EARLIEST_OVERDUE),
        })
    }

    /// Whether an idle server that is being passed over has rested long enough to be tried again.
    pub(super) fn is_rested(&self, pace: &Pace, size: SizeClass, now: Instant) -> bool {
        let (Some(measured), Some(usual), Some(since)) =
            (pace.measured, self.usual(size), pace.last_active)
        else {
            return true;
        };
        seconds(now - since) >= usual * measured.factor * f64::from(1 << pace.explorations)
    }

    /// The usual latency in seconds. A size that has not been seen takes no longer than a larger
    /// one, nor more than in proportion to a smaller one.
    fn usual(&self, size: SizeClass) -> Option<f64> {
        let of = |class: SizeClass| {
            let times = 1_u32 << size.0.saturating_sub(class.0);
            Some(self.by_size[class.index()]?.seconds * f64::from(times))
        };
        of(size).or_else(|| {
            let larger = SizeClass::all().filter(|&class| class > size).find_map(of);
            let smaller = (SizeClass::all().rev().filter(|&class| class < size)).find_map(of);
            larger.into_iter().chain(smaller).reduce(f64::min)
        })
    }
}

impl Measured {
    /// How much slower the server may be with `load`. At worst, it does one request at a time.
    fn crowding(self, load: f64) -> f64 {
        ((load + 1.0) / (self.load + 1.0)).max(1.0)
    }
}

impl Pace {
    pub(super) fn new() -> Self {
        Self {
            measured: None,
            penalty: 1.0,
            explorations: 0,
            last_active: None,
        }
    }

    pub(super) fn is_known(&self) -> bool {
        self.measured.is_some()
    }

    /// How long one more request would take, up to a factor that all servers share.
    pub(super) fn cost(&self, load: usize) -> f64 {
        self.measured.map_or(f64::INFINITY, |measured| {
            let load = count(load);
            let has_room = load <= (measured.load + 1.0) * HEADROOM;
            let crowding = if has_room {
                1.0
            } else {
                measured.crowding(load)
            };
            measured.factor * crowding * self.penalty
        })
    }

    pub(super) fn chosen(&mut self, exploring: bool) {
        self.explorations = if exploring {
            (self.explorations + 1).min(MOST_DOUBLINGS)
        } else {
            0
        };
    }

    pub(super) fn turned_down(&mut self, now: Instant) {
        self.penalty = (self.penalty * SQRT_2).min(MOST_PENALTY);
        self.last_active = Some(now);
    }
}

fn count(load: usize) -> f64 {
    u32::try_from(load).unwrap_or(u32::MAX).into()
}

fn seconds(latency: Duration) -> f64 {
    latency.as_secs_f64().max(1e-6)
}

/// The duration is capped, so that adding it to the clock cannot overflow.
fn duration(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds.min(1e9))
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(milliseconds: u64) -> Duration {
        Duration::from_millis(milliseconds)
    }

    fn answer(pool: &mut Latencies, pace: &mut Pace, bytes: usize, latency: Duration) {
        let sample = Sample {
            size: SizeClass::of(bytes),
            load: 3,
            latency,
            supersedes: false,
        };
        pool.record(pace, &sample, Instant::now());
    }

    fn late(pool: &Latencies, paces: &[Pace], bytes: usize, load: usize) -> u128 {
        let patience = pool.patience(paces.iter(), SizeClass::of(bytes), load);
        (patience.unwrap().late + Duration::from_micros(500)).as_millis()
    }

    #[test]
    fn a_server_that_gets_the_large_requests_is_not_taken_for_slow() {
        let (mut pool, mut paces) = (Latencies::default(), [Pace::new(), Pace::new()]);
        answer(&mut pool, &mut paces[1], 1000, ms(20));
        for _ in 0..100 {
            answer(&mut pool, &mut paces[0], 1000, ms(20));
            answer(&mut pool, &mut paces[1], 1_000_000, ms(5000));
        }
        assert!((paces[0].cost(3) - paces[1].cost(3)).abs() < 1e-6);
        let by_size = [1000, 1_000_000].map(|bytes| late(&pool, &paces, bytes, 3));
        assert_eq!(by_size, [80, 20_000]);
    }

    #[test]
    fn lateness_goes_by_the_best_server_and_allows_for_size_and_load() {
        let (mut pool, mut paces) = (Latencies::default(), [Pace::new(), Pace::new()]);
        assert_eq!(pool.patience(paces.iter(), SizeClass::of(1), 0), None);
        for _ in 0..20 {
            answer(&mut pool, &mut paces[0], 1024, ms(1000));
            answer(&mut pool, &mut paces[1], 1024, ms(100));
        }
        let ratio = paces[0].cost(3) / paces[1].cost(3);
        assert!((ratio - 10.0).abs() < 1e-6, "{ratio}");
        for (bytes, load, expected) in
            [(1024, 3, 400), (8, 0, 400), (8192, 3, 3200), (1024, 7, 800)]
        {
            assert_eq!(late(&pool, &paces, bytes, load), expected);
        }
    }

    #[test]
    fn a_server_seems_slower_past_its_usual_load_and_after_turning_requests_down() {
        let (mut pool, mut pace) = (Latencies::default(), Pace::new());
        answer(&mut pool, &mut pace, 1024, ms(10));
        let percent = |pace: &Pace, load| format!("{:.0}", 100.0 * pace.cost(load));
        assert_eq!(
            [0, 6, 7, 39].map(|load| percent(&pace, load)),
            ["100", "100", "200", "1000"]
        );
        (0..4).for_each(|_| pace.turned_down(Instant::now()));
        assert_eq!(percent(&pace, 0), "400");
        answer(&mut pool, &mut pace, 1024, ms(10));
        assert_eq!(percent(&pace, 0), "200");
    }

    #[test]
    fn latencies_that_vary_widely_are_given_longer() {
        let (mut pool, mut paces) = (Latencies::default(), [Pace::new()]);
        for latency in [20, 500].repeat(100) {
            answer(&mut pool, &mut paces[0], 1024, ms(latency));
        }
        assert!(late(&pool, &paces, 1024, 3) > 3 * 500);
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_that_is_passed_over_rests_longer_each_time() {
        let (mut pool, mut pace) = (Latencies::default(), Pace::new());
        let mut rests = Vec::new();
        for _ in 0..6 {
            answer(&mut pool, &mut pace, 1, Duration::from_micros(99_999));
            let since = Instant::now();
            while !pool.is_rested(&pace, SizeClass::of(1), Instant::now()) {
                tokio::time::advance(ms(10)).await;
            }
            rests.push(since.elapsed().as_millis());
            pace.chosen(true);
        }
        assert_eq!(rests, [100, 200, 400, 800, 1600, 1600]);
    }
}
