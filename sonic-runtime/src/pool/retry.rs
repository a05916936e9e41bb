//! Whether a call is tried again, and when.

use std::time::Duration;

use tokio::time::Instant;

use crate::{Attempt, CallError, Cause, Settings};

const FIRST_BACKOFF: Duration = Duration::from_millis(50);

/// A server that answers one call wrongly this often is not having a passing fault.
const BAD_REPLIES: usize = 5;

/// How often a call may be resent without that counting as a try.
const REDELIVERIES: u32 = 3;

/// The pause after that many `failures` in a row, for a `jitter` from 0 to 1. The first is zero:
/// most faults are over by the time they are seen.
pub(crate) fn backoff(failures: u32, cap: Duration, jitter: f64) -> Duration {
    let Some(doublings) = failures.checked_sub(2) else {
        return Duration::ZERO;
    };
    let full = FIRST_BACKOFF
        .saturating_mul(2_u32.saturating_pow(doublings))
        .min(cap);
    full.mul_f64(0.5 + jitter / 2.0)
}

/// The failures of one call.
#[derive(Default)]
pub(crate) struct History {
    attempts: Vec<Attempt>,
    tries: u32,
    redeliveries: u32,
    asked_another: bool,
    first_failure: Option<Instant>,
}

impl History {
    pub(crate) fn tries(&self) -> u32 {
        self.tries
    }

    pub(crate) fn last_server(&self) -> Option<&str> {
        self.attempts.last().map(|attempt| attempt.server.as_str())
    }

    /// Whether a request that never reached the model can be resent without using up a try.
    pub(crate) fn may_redeliver(&mut self) -> bool {
        self.redeliveries += 1;
        self.redeliveries <= REDELIVERIES
    }

    /// Records one try: a request, or a search that found none of the `servers` usable.
    ///
    /// Fails with the whole history if there is to be no other.
    pub(crate) fn record(
        &mut self,
        attempts: impl IntoIterator<Item = Attempt>,
        model: &str,
        servers: usize,
        settings: &Settings,
    ) -> Result<(), CallError> {
        for attempt in attempts {
            // One stall can outlast the window, which would leave the other servers untried.
            if let Some(start) = &mut self.first_failure
                && attempt.cause == Cause::TimedOut
                && Self::count(&self.attempts, &attempt.server, Cause::TimedOut) == 0
            {
                *start += attempt.on_wire;
            }
            self.attempts.push(attempt);
        }
        self.tries = self.tries.saturating_add(1);
        let failing_for = self
            .first_failure
            .get_or_insert_with(Instant::now)
            .elapsed();
        let exhausted = match settings.allowed_tries {
            Some(allowed) => self.tries >= allowed,
            None => failing_for >= settings.retry_window,
        };
        if exhausted || self.hopeless_servers() >= servers {
            return Err(self.give_up(None, model));
        }
        Ok(())
    }

    /// Whether a lasting failure that could be the server's own may still be put to another.
    pub(crate) fn may_ask_another(&mut self) -> bool {
        !std::mem::replace(&mut self.asked_another, true)
    }

    pub(crate) fn give_up(&mut self, last: Option<Attempt>, model: &str) -> CallError {
        self.attempts.extend(last);
        CallError {
            model: model.to_owned(),
            attempts: std::mem::take(&mut self.attempts),
        }
    }

    fn count(attempts: &[Attempt], server: &str, cause: Cause) -> usize {
        attempts
            .iter()
            .filter(|attempt| attempt.server == server && attempt.cause == cause)
            .count()
    }

    /// The servers whose latest word is one that waiting will not change.
    fn hopeless_servers(&self) -> usize {
        let mut seen = Vec::new();
        let latest = self.attempts.iter().rev().filter(|attempt| {
            let new = !seen.contains(&&attempt.server);
            seen.extend(new.then_some(&attempt.server));
            new
        });
        latest
            .filter(|last| match last.cause {
                Cause::BadReply => {
                    Self::count(&self.attempts, &last.server, Cause::BadReply) >= BAD_REPLIES
                }
                cause => cause.is_lasting(),
            })
            .count()
    }
}

impl Cause {
    /// Whether the same server would say the same again.
    pub(crate) fn is_lasting(self) -> bool {
        match self {
            Self::Unreachable
            | Self::TimedOut
            | Self::Overloaded
            | Self::Unavailable
            | Self::BadReply => false,
            Self::ModelNotFound
            | Self::Mismatch
            | Self::Denied
            | Self::Rejected
            | Self::Unsupported => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::failure::Failure;

    fn fail(history: &mut History, server: &str, cause: Cause, settings: &Settings) -> bool {
        let attempt = Failure::new(cause, "").at(server, Duration::ZERO, Duration::ZERO);
        history.record([attempt], "m", 2, settings).is_err()
    }

    #[test]
    fn backoff_doubles_to_its_cap_and_jitters_down_to_half() {
        let cap = Duration::from_secs(2);
        let longest =
            [1, 2, 3, 4, 8, u32::MAX].map(|failures| backoff(failures, cap, 1.0).as_millis());
        assert_eq!(longest, [0, 50, 100, 200, 2000, 2000]);
        assert_eq!(backoff(20, cap, 0.0), Duration::from_secs(1));
    }

    #[tokio::test(start_paused = true)]
    async fn by_default_an_outage_of_30_seconds_is_ridden_out_but_not_one_of_a_minute() {
        let (settings, mut history) = (Settings::new(), History::default());
        for _ in 0..=35 {
            assert!(!fail(&mut history, "a", Cause::Unreachable, &settings));
            tokio::time::advance(Duration::from_secs(1)).await;
        }
        tokio::time::advance(Duration::from_secs(24)).await;
        assert!(fail(&mut history, "a", Cause::Unreachable, &settings));
    }

    #[tokio::test(start_paused = true)]
    async fn each_server_may_stall_once_without_using_up_the_window() {
        let (settings, mut history) = (Settings::new(), History::default());
        assert!(!fail(&mut history, "a", Cause::Unreachable, &settings));
        for gives_up in [false, true] {
            tokio::time::advance(settings.timeout).await;
            let stall = Failure::new(Cause::TimedOut, "").at("b", Duration::ZERO, settings.timeout);
            assert_eq!(
                history.record([stall], "m", 3, &settings).is_err(),
                gives_up
            );
        }
    }

    #[test]
    fn a_lasting_failure_ends_the_call_only_once_every_server_has_one() {
        let (settings, mut history) = (Settings::new(), History::default());
        assert!(!fail(&mut history, "a", Cause::Mismatch, &settings));
        assert!(!fail(&mut history, "a", Cause::Mismatch, &settings));
        assert!(!fail(&mut history, "b", Cause::Unreachable, &settings));
        assert!(fail(&mut history, "b", Cause::Denied, &settings));
    }
}
