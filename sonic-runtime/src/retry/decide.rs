//! From a failure and its history to an action. Nothing here reads a clock or changes any state.

use std::time::Duration;

use crate::Settings;
use crate::failure::{Failure, Fault, Pushback, Reach};

const FIRST_BACKOFF: Duration = Duration::from_millis(50);

/// How often a request may be sent again without that counting as a try.
const REDELIVERIES: u32 = 3;

/// A server that answers one call wrongly this often is not having a passing fault.
const BAD_REPLIES: u32 = 5;

/// How many servers a model's error is put to before a witness is called.
const OPINIONS: u32 = 3;

/// The proof that it takes to blame an event: 3 witnesses, or 21 on a server that fails good
/// requests. However often that happens, a good event loses 21 rounds once in two million times.
const FULL_PROOF: u32 = 21;
const TRUSTED_PROOF: u32 = 7;

/// What the caller has asked for.
#[derive(Clone, Copy, Debug)]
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
        }
    }
}

/// What is known when a call fails. The counts include this failure.
#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(super) struct History {
    /// Those that have been used, with any that are still out.
    pub(super) tries: u32,
    /// How often the request was sent again for free, before this failure.
    pub(super) redeliveries: u32,
    pub(super) failing_for: Duration,
    /// How often the model has raised an error, on any server.
    pub(super) model_failures: u32,
    /// The sum of the [`Witness::proof`]s so far.
    pub(super) proof: u32,
    /// The witness to this failure, if one has been called.
    pub(super) witness: Option<Witness>,
    /// Whether an earlier witness has failed, or passed in doubt.
    pub(super) doubted: bool,
    /// What is left of the longest pushback.
    pub(super) held_for: Duration,
    /// Whether the request has more than one entry.
    pub(super) divisible: bool,
    /// From this server.
    pub(super) bad_replies: u32,
    /// Whether a server is in use on which the call has not failed.
    pub(super) untried_server: bool,
    /// Whether every other server's latest word was one that waiting will not change.
    pub(super) others_hopeless: bool,
}

/// How a request that is known to be good fared on the server that has just failed an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Witness {
    Answered,
    /// It was answered, but that server has lately failed good requests.
    AnsweredInDoubt,
    Unanswered,
}

impl Witness {
    pub(super) fn proof(self) -> u32 {
        match self {
            Self::Answered => TRUSTED_PROOF,
            Self::AnsweredInDoubt => 1,
            Self::Unanswered => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Action {
    pub(crate) call: Step,
    pub(crate) server: Verdict,
}

/// What the call does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// Sends the request again, which is not a try.
    Redeliver,
    /// Tries again after this pause, on another server if there is one.
    Retry(Duration),
    /// Sends its entries in two requests.
    Split,
    /// Sends a good request to the same server, and comes back for another decision.
    CallWitness,
    /// Fails, and blames the event.
    Reject,
    /// Fails, and does not blame the event.
    GiveUp,
}

/// What becomes of the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Keep,
    /// It gets less work for a while.
    Relieve,
    /// It gets less work, and a probe that ejects it by failing.
    Examine,
    /// It is checked again, on a new connection if that is at fault. This is no outage.
    Reconnect,
    /// It is out of use until it passes a check.
    Eject,
    /// The same, for a fault that waiting is unlikely to cure.
    SetAside,
}

/// What a server was doing when it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Occasion {
    /// A check, and it has never passed one.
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
        call: step(failure, server, history, rules, jitter),
        server,
    }
}

/// The half of the decision that also applies to checks and probes, which no call waits for.
pub(crate) fn verdict(failure: &Failure, occasion: Occasion) -> Verdict {
    let undelivered = failure.reach == Reach::Undelivered;
    let verdict = match (failure.fault, occasion) {
        // A server that had the model and has lost it is most likely loading it again.
        (Fault::ModelNotFound, _) if occasion != Occasion::Joining => Verdict::Eject,
        // This may pass: a token file may be being rewritten, or a TLS proxy restarting.
        (Fault::Denied, Occasion::Rejoining) if undelivered => Verdict::Eject,
        (Fault::ModelNotFound | Fault::Mismatch | Fault::Denied | Fault::Unsupported, _) => {
            Verdict::SetAside
        }
        (_, Occasion::Joining | Occasion::Rejoining) => Verdict::Eject,

        (Fault::StaleSecret | Fault::StaleVersion, _) => Verdict::Reconnect,
        (Fault::Disconnected, _) if undelivered => Verdict::Reconnect,
        (Fault::Disconnected | Fault::TimedOut | Fault::Unavailable | Fault::BadReply, _)
        | (Fault::ModelFailed, Occasion::Probe { .. }) => Verdict::Eject,
        (Fault::ModelFailed, _) => Verdict::Examine,
        (Fault::Overloaded | Fault::PastDeadline, _) => Verdict::Relieve,
        (
            Fault::BadData
            | Fault::CallDenied
            | Fault::UnknownSequence
            | Fault::Region
            | Fault::RequestTooLarge
            | Fault::ReplyTooLarge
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
            Fault::RequestTooLarge | Fault::NoServer => true,
            Fault::BadReply => history.bad_replies >= BAD_REPLIES,
            _ => false,
        }
}

fn step(failure: &Failure, server: Verdict, history: &History, rules: &Rules, jitter: f64) -> Step {
    let fault = failure.fault;
    let never_considered = failure.reach == Reach::Undelivered || fault == Fault::Region;
    match fault {
        Fault::BadData => return Step::Reject,
        Fault::ReplyTooLarge | Fault::PastDeadline | Fault::CallDenied | Fault::UnknownSequence => {
            return Step::GiveUp;
        }
        _ if failure.reach == Reach::MayHaveRun && !rules.repeatable => return Step::GiveUp,
        _ if never_considered && history.redeliveries < REDELIVERIES => return Step::Redeliver,
        // A server that comes back has forgotten its sequences, so only a busy one is waited for.
        _ if rules.bound && fault != Fault::Overloaded => return Step::GiveUp,
        _ => {}
    }

    let last_try = rules.allowed_tries.is_some_and(|all| history.tries >= all)
        || (failure.pushback == Some(Pushback::Never) && !history.untried_server);
    let held_for = if history.untried_server {
        Duration::ZERO
    } else {
        history.held_for
    };
    if fault == Fault::ModelFailed
        && let Some(step) = weigh_blame(history, last_try, held_for, jitter)
    {
        return step;
    }
    if last_try {
        return Step::GiveUp;
    }
    if fault == Fault::RequestTooLarge && history.divisible {
        return Step::Split;
    }
    if history.untried_server && !rules.retry_window.is_zero() {
        return Step::Retry(Duration::ZERO);
    }

    let out_of_time = rules.allowed_tries.is_none()
        && history.failing_for.saturating_add(held_for) >= rules.retry_window;
    if out_of_time || (history.others_hopeless && is_hopeless(failure, server, history)) {
        return Step::GiveUp;
    }
    // A server that is taken out of use is checked with a backoff, so the call needs none.
    let stays_in_use = matches!(server, Verdict::Keep | Verdict::Relieve | Verdict::Examine);
    let pause = if stays_in_use && fault != Fault::NoServer {
        backoff(history.tries.saturating_add(1), rules.max_backoff, jitter)
    } else {
        Duration::ZERO
    };
    Step::Retry(pause.max(held_for))
}

/// Finds out whether a model's error is the event's. `None` leaves it with the server.
fn weigh_blame(history: &History, last_try: bool, held_for: Duration, jitter: f64) -> Option<Step> {
    let opinions = if history.untried_server { OPINIONS } else { 2 };
    match history.witness {
        // Behind a round-robin balancer, strict turns could send every try to a broken server
        // and every witness to a sound one. A retry at random breaks the pattern.
        None if history.doubted && !last_try && jitter >= 0.5 => Some(Step::Retry(held_for)),
        None if last_try || history.model_failures >= opinions => Some(Step::CallWitness),
        Some(Witness::Unanswered) => None,
        Some(_) if history.proof >= FULL_PROOF => Some(Step::Reject),
        Some(Witness::Answered) if last_try => Some(Step::Reject),
        _ if last_try => None,
        _ => Some(Step::Retry(held_for)),
    }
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
