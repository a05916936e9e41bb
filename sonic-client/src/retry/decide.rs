//! Turns a failure and its history into an action. Nothing here reads a clock or changes any state.

use std::time::Duration;

use crate::Settings;
use crate::failure::{Failure, Fault, Pushback, Reach};

const FIRST_BACKOFF: Duration = Duration::from_millis(50);

/// How often a request may be sent again without that counting as a try.
const REDELIVERIES: u32 = 3;

/// A server that answers one call wrongly this often is not having a passing fault.
const BAD_REPLIES: usize = 5;

/// A server that runs out of resources is first waited for, since it may only be busy.
const TRIES_BEFORE_SIZE_IS_SUSPECTED: u32 = 5;

/// What the caller has asked for.
#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub(crate) struct Rules {
    pub(crate) allowed_tries: Option<u32>,
    pub(crate) retry_window: Duration,
    pub(crate) max_backoff: Duration,
    /// Whether running the request twice does no harm, as it would to a step of a sequence.
    pub(crate) repeatable: bool,
    /// Whether a late request may also go to another server. A stream of responses may not.
    pub(crate) hedged: bool,
    /// Whether only one server will do, because it has the state of the request's sequence.
    pub(crate) bound: bool,
    /// Whether the request has the entries of several calls, which can be sent one by one.
    pub(crate) merged: bool,
    /// Whether the only good events that there are to compare with may be in this very request.
    pub(crate) may_hold_a_control: bool,
    pub(crate) reject_oversized: bool,
    /// Whether a rejected event is left out, which is worth waiting for a late server to avoid.
    pub(crate) skips_bad_events: bool,
    /// How long a sequence waits for a slot while no other sequence makes a step.
    pub(crate) slot_window: Duration,
}

impl Rules {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            allowed_tries: settings.allowed_tries,
            retry_window: settings.retry_window,
            max_backoff: settings.max_backoff,
            repeatable: true,
            hedged: true,
            bound: false,
            merged: false,
            may_hold_a_control: false,
            reject_oversized: settings.reject_oversized,
            skips_bad_events: settings.skips_bad_events,
            slot_window: match settings.timeout {
                Duration::ZERO => Duration::MAX,
                timeout => timeout.max(settings.retry_window),
            },
        }
    }

    pub(super) fn tries_left(&self, used: u32) -> u32 {
        (self.allowed_tries).map_or(u32::MAX, |all| all.saturating_sub(used))
    }
}

/// What is known when a call fails. The counts include this failure.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct History {
    /// The tries that have been used, with any that are still out.
    pub(super) tries: u32,
    /// How often the request was sent again for free, before this failure.
    pub(super) redeliveries: u32,
    pub(super) failing_for: Duration,
    /// What is left of the longest pushback.
    pub(super) held_for: Duration,
    /// Whether the request has more than one entry.
    pub(super) divisible: bool,
    /// How many bad replies have come from this server.
    pub(super) bad_replies: usize,
    /// Whether a server is in use on which the call has not failed.
    pub(super) untried_server: bool,
    /// Whether every other server's latest word was one that waiting will not change.
    pub(super) others_hopeless: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Action {
    pub(crate) call: Next,
    pub(crate) server: Verdict,
}

/// What the call does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    /// Sends the request again, which is not a try.
    Redeliver,
    /// Tries again after this pause, on another server if there is one.
    Retry(Duration),
    /// Sends the entries in two requests.
    Split,
    /// Finds out on the same server whose fault the failure is.
    Experiment,
    /// Fails, and blames the event.
    Reject,
    /// Fails, and does not blame the event.
    GiveUp,
}

/// What becomes of the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Keep,
    /// The server gets less work for a while.
    Relieve,
    /// The server gets less work, and a probe that ejects it by failing.
    Examine,
    /// The server is checked again, on a new connection if that is at fault. This is no outage.
    Reconnect,
    /// The server is out of use until it passes a check.
    Eject,
    /// The server is ejected, for a fault that waiting is unlikely to cure.
    SetAside,
}

/// What a server was doing when it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Occasion {
    /// A check, and the server has never passed one.
    Joining,
    /// A later check.
    Rejoining,
    /// A request for an event.
    Request,
    /// A probe, which a server on probation has to answer.
    Probe { on_probation: bool },
}

/// `jitter` is a random number from 0 to 1.
pub(super) fn decide(failure: &Failure, history: &History, rules: &Rules, jitter: f64) -> Action {
    let server = verdict(failure, Occasion::Request);
    Action {
        call: next(failure, server, history, rules, jitter),
        server,
    }
}

/// The half of the decision that also applies to checks and probes, which no call waits for.
pub(crate) fn verdict(failure: &Failure, occasion: Occasion) -> Verdict {
    let undelivered = failure.reach == Reach::Undelivered;
    let verdict = match (failure.fault, occasion) {
        // A server that had the model and has lost it is most likely loading it again.
        // Likewise, a proxy often lacks a route only while it is set up anew.
        (Fault::ModelNotFound | Fault::NoRoute, _) if occasion != Occasion::Joining => {
            Verdict::Eject
        }
        // This may pass: a token file may be being rewritten, or a TLS proxy restarting.
        (Fault::Denied, Occasion::Rejoining) if undelivered => Verdict::Eject,
        (
            Fault::ModelNotFound
            | Fault::NoRoute
            | Fault::Mismatch
            | Fault::Denied
            | Fault::Unsupported,
            _,
        ) => Verdict::SetAside,
        (_, Occasion::Joining | Occasion::Rejoining) => Verdict::Eject,

        (Fault::StaleSecret | Fault::StaleVersion, _) => Verdict::Reconnect,
        (Fault::Disconnected, _) if undelivered => Verdict::Reconnect,
        (Fault::Disconnected | Fault::TimedOut | Fault::Unavailable | Fault::BadReply, _)
        | (Fault::ModelFailed, Occasion::Probe { .. }) => Verdict::Eject,
        (Fault::ModelFailed, _) => Verdict::Examine,
        (Fault::Overloaded | Fault::NoSlot | Fault::PastDeadline, _) => Verdict::Relieve,
        (
            Fault::CallDenied
            | Fault::UnknownSequence
            | Fault::Region
            | Fault::RequestTooLarge
            | Fault::ReplyTooLarge
            | Fault::Inexpressible
            | Fault::NoServer,
            _,
        ) => Verdict::Keep,
    };
    match (verdict, occasion) {
        (Verdict::Keep | Verdict::Relieve, Occasion::Probe { on_probation: true }) => {
            Verdict::Eject
        }
        _ => verdict,
    }
}

/// Whether the same server would fail this call in the same way again.
pub(super) fn is_hopeless(failure: &Failure, server: Verdict, history: &History) -> bool {
    server == Verdict::SetAside
        || failure.pushback == Some(Pushback::Never)
        || match failure.fault {
            Fault::RequestTooLarge | Fault::Inexpressible | Fault::NoServer => true,
            Fault::BadReply => history.bad_replies >= BAD_REPLIES,
            _ => false,
        }
}

fn next(failure: &Failure, server: Verdict, history: &History, rules: &Rules, jitter: f64) -> Next {
    let fault = failure.fault;
    let never_considered = failure.reach == Reach::Undelivered || fault == Fault::Region;
    match fault {
        // Waiting for a slot is no failure, unless nothing moves.
        Fault::NoSlot
            if failure.reach == Reach::Refused && history.failing_for < rules.slot_window =>
        {
            return Next::Retry(FIRST_BACKOFF.mul_f64(jitter));
        }
        Fault::NoSlot
        | Fault::ReplyTooLarge
        | Fault::PastDeadline
        | Fault::CallDenied
        | Fault::UnknownSequence => {
            return Next::GiveUp;
        }
        _ if failure.reach == Reach::MayHaveRun && !rules.repeatable => return Next::GiveUp,
        _ if never_considered && history.redeliveries < REDELIVERIES => return Next::Redeliver,
        // A server that comes back has forgotten its sequences, so only a busy one is waited for,
        // or one that a proxy hides.
        _ if rules.bound && !matches!(fault, Fault::Overloaded | Fault::NoRoute) => {
            return Next::GiveUp;
        }
        _ => {}
    }

    let last_try = rules.tries_left(history.tries) == 0
        || (failure.pushback == Some(Pushback::Never) && !history.untried_server);
    let held_for = if history.untried_server {
        Duration::ZERO
    } else {
        history.held_for
    };
    if last_try {
        return Next::GiveUp;
    }
    if fault == Fault::RequestTooLarge && history.divisible {
        return Next::Split;
    }
    if history.untried_server && !rules.retry_window.is_zero() {
        return Next::Retry(Duration::ZERO);
    }
    let may_resend_at_once = rules.repeatable && held_for.is_zero() && !failure.asks_for_a_wait();
    if may_resend_at_once && calls_for_an_experiment(failure, history, rules) {
        return Next::Experiment;
    }

    if is_out_of_time(history.failing_for.saturating_add(held_for), rules)
        || (history.others_hopeless && is_hopeless(failure, server, history))
    {
        return Next::GiveUp;
    }
    // A server that is taken out of use is checked with a backoff, so the call needs none.
    let stays_in_use = matches!(server, Verdict::Keep | Verdict::Relieve | Verdict::Examine);
    let pause = if (stays_in_use || rules.bound) && fault != Fault::NoServer {
        backoff(history.tries.saturating_add(1), rules.max_backoff, jitter)
    } else {
        Duration::ZERO
    };
    Next::Retry(pause.max(held_for))
}

fn calls_for_an_experiment(failure: &Failure, history: &History, rules: &Rules) -> bool {
    match failure.fault {
        Fault::ModelFailed => true,
        Fault::RequestTooLarge => rules.reject_oversized,
        _ => failure.may_be_about_size() && history.tries >= TRIES_BEFORE_SIZE_IS_SUSPECTED,
    }
}

pub(super) fn is_out_of_time(failing_for: Duration, rules: &Rules) -> bool {
    rules.allowed_tries.is_none() && failing_for >= rules.retry_window
}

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
