//! Servers that fail in the ways that have got good events rejected.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::Instant;

/// What a server can tell about a request.
#[derive(Clone, Copy, Debug)]
pub(super) struct Request {
    pub(super) entries: u32,
    /// The length of each entry's variable axis. The model refuses 0.
    pub(super) length: u32,
    pub(super) has_bad_values: bool,
}

impl Request {
    pub(super) fn is_bad(self) -> bool {
        self.has_bad_values || self.length == 0
    }

    pub(super) fn size(self) -> u32 {
        self.entries * self.length
    }
}

/// Times are in milliseconds from the start of the job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pod {
    Healthy,
    /// The pod fails this percentage of requests at random.
    Flaky(u8),
    /// The pod works and fails in turns of this length.
    Bursty(u128),
    /// The pod fails the requests whose bit is set, by their number.
    Patterned(u64),
    Loading {
        until: u128,
    },
    /// The pod has another model, which fails the check and refuses everything.
    Stale {
        from: u128,
    },
    ShortOfMemory {
        most: u32,
        until: u128,
    },
    /// The pod's network was traced with this many entries, and takes no other number.
    Traced(u32),
    /// The pod's network takes only entries of this length.
    TracedAtLength(u32),
}

impl Pod {
    fn random() -> Self {
        let moment = || fastrand::choice([0, 5, 40, 3000, 20_000, u128::MAX]).unwrap();
        match fastrand::u8(..10) {
            0 => Self::Flaky(fastrand::u8(1..=100)),
            1 => Self::Flaky(50),
            2 => Self::Bursty(fastrand::u128(1..200)),
            3 => Self::Patterned(fastrand::u64(..)),
            4 => Self::Loading { until: moment() },
            5 => Self::Stale { from: moment() },
            6 => Self::ShortOfMemory {
                most: fastrand::u32(1..40),
                until: moment(),
            },
            7 => Self::Traced(fastrand::u32(1..=2)),
            _ => Self::Healthy,
        }
    }

    fn answers(self, request: Request, number: u32, now: u128) -> bool {
        !request.is_bad()
            && match self {
                Self::Healthy => true,
                Self::Flaky(percent) => fastrand::u8(..100) >= percent,
                Self::Bursty(turn) => (now / turn).is_multiple_of(2),
                Self::Patterned(bits) => bits.rotate_right(number) & 1 == 0,
                Self::Loading { until } => now >= until,
                Self::Stale { from } => now < from,
                Self::ShortOfMemory { most, until } => request.size() <= most || now >= until,
                Self::Traced(entries) => request.entries == entries,
                Self::TracedAtLength(length) => request.length == length,
            }
    }
}

/// One address, with a balancer behind it if there are several pods.
#[derive(Debug)]
pub(super) struct Server {
    pub(super) name: String,
    pub(super) pods: Vec<Pod>,
    takes_turns: bool,
    requests: Cell<u32>,
    started: Instant,
    pub(super) back_at: Cell<Instant>,
}

impl Server {
    pub(super) fn new(name: usize, pods: Vec<Pod>) -> Self {
        Self {
            name: name.to_string(),
            pods,
            takes_turns: fastrand::bool(),
            requests: Cell::new(0),
            started: Instant::now(),
            back_at: Cell::new(Instant::now()),
        }
    }

    /// No experiment can tell apart pods that take different lengths, so such a network is alone.
    pub(super) fn random(name: usize) -> Self {
        if fastrand::u8(..12) == 0 {
            return Self::new(name, vec![Pod::TracedAtLength(fastrand::u32(1..12))]);
        }
        let pods = if fastrand::bool() {
            1
        } else {
            fastrand::usize(2..=5)
        };
        Self::new(name, (0..pods).map(|_| Pod::random()).collect())
    }

    pub(super) fn is_in_use(&self) -> bool {
        self.back_at.get() <= Instant::now()
    }

    pub(super) async fn answers(&self, request: Request) -> bool {
        let (pod, number) = self.next_pod();
        tokio::time::sleep(Duration::from_millis(1)).await;
        pod.answers(request, number, self.started.elapsed().as_millis())
    }

    pub(super) fn passes_the_check(&self) -> bool {
        let now = self.started.elapsed().as_millis();
        !matches!(self.next_pod().0, Pod::Stale { from } if now >= from)
    }

    fn next_pod(&self) -> (Pod, u32) {
        let number = self.requests.replace(self.requests.get() + 1);
        let turn = if self.takes_turns {
            number as usize
        } else {
            fastrand::usize(..)
        };
        (self.pods[turn % self.pods.len()], number)
    }
}
