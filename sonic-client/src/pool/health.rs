//! What one server has done wrong lately, and so when it is checked and when it is mentioned.

use std::time::Duration;

use tokio::time::Instant;

use crate::retry::backoff;

/// How often a server that would say the same again is asked, while others do the work.
const SLOW_RECHECK: Duration = Duration::from_secs(30);

/// While others do the work, an ejection lasts up to this many times `max_backoff`.
const EJECTION_CAP: u32 = 15;

/// So many answers make up for one ejection, or for one late request.
const ANSWERS_PER_EJECTION: u32 = 32;
const ANSWERS_PER_STRIKE: u32 = 50;

/// A server is slow at this many late requests, if its best peer has under a third as many.
const STRIKES: u32 = 5;
const MOST_STRIKES: u32 = 20;

/// A server that fails again within this time is flapping, and is soon no longer mentioned.
const STEADY: Duration = Duration::from_secs(30);
const RELAPSES_MENTIONED: u32 = 1;

/// Why a server is out of use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Absence {
    /// The server failed a check or lost its connection, which the next check can put right.
    Down,
    /// The server's answers were bad or late, which it has to disprove.
    Ejected,
    /// Waiting is unlikely to cure the fault.
    SetAside,
}

pub(super) struct Health {
    /// When the server is next checked.
    pub(super) check_at: Instant,
    /// When the server is next checked if there is no other.
    pub(super) needed_at: Instant,
    /// When the server last answered in good time.
    pub(super) last_timely: Option<Instant>,
    /// Failures since the server last answered an event.
    streak: u32,
    /// Ejections and strikes count in answers that are still owed.
    ejections: u32,
    strikes: u32,
    last_strike: Option<Instant>,
}

impl Health {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            check_at: now,
            needed_at: now,
            last_timely: None,
            streak: 0,
            ejections: 0,
            strikes: 0,
            last_strike: None,
        }
    }

    pub(super) fn answered(&mut self) {
        self.streak = 0;
        self.ejections = self.ejections.saturating_sub(1);
    }

    pub(super) fn was_timely(&mut self, now: Instant) {
        self.last_timely = Some(now);
        self.strikes = self.strikes.saturating_sub(1);
    }

    /// One pause of a server makes all its requests late, so they count once unless overdue.
    pub(super) fn was_late(&mut self, sent_at: Instant, overdue: bool, now: Instant) {
        if overdue || self.last_strike.is_none_or(|last| sent_at >= last) {
            self.last_strike = Some(now);
            self.strikes =
                (self.strikes + ANSWERS_PER_STRIKE).min(MOST_STRIKES * ANSWERS_PER_STRIKE);
        }
    }

    pub(super) fn is_much_later_than(&self, peer: &Self) -> bool {
        self.strikes >= STRIKES * ANSWERS_PER_STRIKE && self.strikes > 3 * peer.strikes
    }

    /// Sets the times of the next check. `jitter` is a random number from 0 to 1.
    pub(super) fn leave(&mut self, why: Absence, max_backoff: Duration, jitter: f64, now: Instant) {
        self.streak = self.streak.saturating_add(1);
        self.strikes = 0;
        let shortest = backoff(self.streak, max_backoff, jitter);
        let (needed_in, check_in) = match why {
            Absence::Down => (shortest, shortest),
            Absence::Ejected => {
                // After 20 doublings the pause has reached any cap. Counting on would only make
                // a server that has recovered wait longer to be forgiven.
                self.ejections =
                    (self.ejections + ANSWERS_PER_EJECTION).min(20 * ANSWERS_PER_EJECTION);
                let times = self.ejections.div_ceil(ANSWERS_PER_EJECTION);
                let cap = max_backoff.saturating_mul(EJECTION_CAP);
                (shortest, backoff(times, cap, jitter).max(shortest))
            }
            Absence::SetAside => (Duration::ZERO, SLOW_RECHECK),
        };
        (self.needed_at, self.check_at) = (now + needed_in, now + check_in);
    }
}

/// Decides which of a server's failures and recoveries the user hears of.
#[derive(Default)]
pub(super) struct Outages {
    current: Option<Outage>,
    last_ended: Option<Instant>,
    relapses: u32,
}

struct Outage {
    mentioned: bool,
    hopeless: bool,
}

impl Outages {
    /// Whether to warn: at the start of an outage, and if it turns out to need someone's help.
    pub(super) fn failed(&mut self, hopeless: bool, now: Instant) -> bool {
        if let Some(outage) = &mut self.current {
            let is_news = hopeless && !outage.hopeless;
            outage.mentioned |= is_news;
            outage.hopeless |= hopeless;
            return is_news;
        }
        let relapsed = self.last_ended.is_some_and(|ended| now - ended < STEADY);
        self.relapses = if relapsed { self.relapses + 1 } else { 0 };
        let mentioned = hopeless || self.relapses <= RELAPSES_MENTIONED;
        self.current = Some(Outage {
            mentioned,
            hopeless,
        });
        mentioned
    }

    /// Whether to say that the server is back.
    pub(super) fn recovered(&mut self, now: Instant) -> bool {
        let ended = self.current.take();
        if ended.is_some() {
            self.last_ended = Some(now);
        }
        ended.is_some_and(|outage| outage.mentioned)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{advance, sleep_until};

    use super::*;

    const MAX_BACKOFF: Duration = Duration::from_secs(2);

    /// The pause in milliseconds while others do the work, and the one if none does.
    async fn sit_out(health: &mut Health, why: Absence) -> (u128, u128) {
        let now = Instant::now();
        health.leave(why, MAX_BACKOFF, 1.0, now);
        sleep_until(health.check_at).await;
        (
            now.elapsed().as_millis(),
            (health.needed_at - now).as_millis(),
        )
    }

    #[tokio::test(start_paused = true)]
    async fn ejections_grow_to_30_seconds_unless_the_server_is_needed() {
        let mut health = Health::new(Instant::now());
        let mut pauses = Vec::new();
        for _ in 0..13 {
            pauses.push(sit_out(&mut health, Absence::Ejected).await);
        }
        assert_eq!(pauses[..4], [(0, 0), (50, 50), (100, 100), (200, 200)]);
        assert_eq!(
            pauses[10..],
            [(25_600, 2000), (30_000, 2000), (30_000, 2000)]
        );
        assert_eq!(sit_out(&mut health, Absence::Down).await, (2000, 2000));
        assert_eq!(sit_out(&mut health, Absence::SetAside).await, (30_000, 0));
    }

    #[tokio::test(start_paused = true)]
    async fn one_answer_does_not_wipe_the_record_but_many_do() {
        let mut health = Health::new(Instant::now());
        for expected in [0, 50, 100, 200] {
            assert_eq!(sit_out(&mut health, Absence::Ejected).await, (expected, 0));
            health.answered();
        }
        (0..128).for_each(|_| health.answered());
        assert_eq!(sit_out(&mut health, Absence::Ejected).await, (0, 0));
    }

    #[tokio::test(start_paused = true)]
    async fn one_pause_is_not_slowness_and_neither_is_what_the_peers_share() {
        let [mut server, mut peer] = [(); 2].map(|()| Health::new(Instant::now()));
        let sent_at = Instant::now();
        advance(Duration::from_millis(100)).await;
        (0..64).for_each(|_| server.was_late(sent_at, false, Instant::now()));
        assert!(!server.is_much_later_than(&peer));

        (0..4).for_each(|_| server.was_late(sent_at, true, Instant::now()));
        assert!(server.is_much_later_than(&peer));
        (0..2).for_each(|_| peer.was_late(sent_at, true, Instant::now()));
        assert!(!server.is_much_later_than(&peer));
    }

    #[tokio::test(start_paused = true)]
    async fn an_outage_is_mentioned_once_and_a_flapping_server_twice() {
        let mut outages = Outages::default();
        for (quiet_seconds, mentioned) in
            [(0, true), (5, true), (5, false), (29, false), (30, true)]
        {
            advance(Duration::from_secs(quiet_seconds)).await;
            let now = Instant::now();
            assert_eq!(outages.failed(false, now), mentioned);
            assert!(!outages.failed(false, now));
            assert_eq!(outages.recovered(now), mentioned);
            assert!(!outages.recovered(now));
        }
        let now = Instant::now();
        let warnings = [false, true, true, false].map(|hopeless| outages.failed(hopeless, now));
        assert_eq!(warnings, [true, true, false, false]);
    }
}
