//! Finds out whose fault it is that a model refuses an event.
//!
//! A coin decides whether the event or a control is sent next. A server that fails for reasons of
//! its own, in whatever pattern, cannot know how the coin fell. So whenever it answers a request,
//! that request is a good event as likely as a control, and the event is cleared.

use crate::Attempt;

/// How often the coin must fall against an event. It has two ways to, so chance alone gets a good
/// event rejected less than once in 2^30 times, which is over a billion.
pub(super) const PROOF: u32 = 31;

/// A control that is refused this often in a row fails as the event does.
const CONTROL_FAILURES: u32 = 8;

/// How many chances a control of another shape gets, and how often a smaller one must do better
/// than the event before the event counts as too large.
const CHANCES: u32 = 3;

/// A request of values that are known to be good, and that no event depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ControlKind {
    /// The control has the event's shapes.
    Twin,
    /// The control has as many entries as the event, and is at least as long on every axis.
    Larger,
    /// The control is one longer than a `Larger` one where the event is short but not empty. A
    /// network that was traced at one length cannot take both, and its refusal of other lengths is
    /// no event's fault.
    StillLarger,
    /// The control has one entry, of the smallest shape that is known to work.
    Smaller,
}

/// What an experiment shows about an event on one server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Finding {
    BadEvent,
    /// The server answers smaller requests, and not this one.
    TooLarge,
    /// The server refuses good requests too.
    BrokenServer,
    /// No request that is known to be good could be sent.
    NoControl,
    /// The server gives no answer that shows anything.
    Unclear,
}

/// Why an experiment ends with no finding.
pub(crate) enum Halt<Outcome> {
    /// The event was answered, or failed in another way than before.
    Ended(Outcome),
    /// The server is no longer in use, or has failed a control or a check in another way.
    Interrupted(Option<Attempt>),
    /// The server took far too long.
    Late,
    OutOfTries,
}

/// One event on one server that has refused it.
pub(crate) trait Subject {
    /// How the event's own request can end, other than by another refusal.
    type Outcome;

    /// Waits until the server has room for one more experiment.
    async fn begin(&mut self);

    /// Sends the event again, and gives the refusal.
    async fn resend(&mut self) -> Result<Attempt, Halt<Self::Outcome>>;

    /// Tells whether the control was answered, or gives `None` if there is no such control.
    async fn send(&mut self, control: ControlKind) -> Result<Option<bool>, Halt<Self::Outcome>>;

    /// Compares the server's model with ours again.
    async fn check_model(&mut self) -> Result<(), Halt<Self::Outcome>>;

    /// Whether the controls have values that a server has answered, and not made-up ones.
    fn knows_good_values(&self) -> bool;

    /// Every other server, and whether it is in use.
    fn others(&self) -> Vec<(String, bool)>;
}

/// How the coin has fallen for one event on one server, over all its experiments there.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Evidence {
    pub(super) events_refused: u32,
    pub(super) controls_answered: u32,
    controls_refused: u32,
}

impl Evidence {
    /// Until a control is refused, the server has foretold every toss, so each counts. After that,
    /// only those count on which it answered.
    fn tosses(self) -> u32 {
        match self.controls_refused {
            0 => self.controls_answered + self.events_refused,
            _ => self.controls_answered,
        }
    }
}

/// What an experiment may conclude, and what it may spend.
#[derive(Clone, Copy)]
pub(super) struct Question {
    /// Whether this is the event's first experiment on this server.
    pub(super) is_new: bool,
    /// Whether the event's values may be the cause, as they cannot be of a limit on size.
    pub(super) suspects_values: bool,
    /// Whether being too large for the server makes an event a bad one.
    pub(super) blames_size: bool,
    /// How many tosses must fall against the event.
    pub(super) proof: u32,
    pub(super) tries_left: u32,
}

pub(super) struct Experiment<'a, S> {
    pub(super) subject: &'a mut S,
    pub(super) question: Question,
    pub(super) evidence: Evidence,
    /// An attempt for each time that the event was sent and refused.
    pub(super) refusals: Vec<Attempt>,
}

impl<S: Subject> Experiment<'_, S> {
    pub(super) async fn run(&mut self) -> Result<Finding, Halt<S::Outcome>> {
        // Most refusals are a passing fault, or that of another request in the same batch.
        self.resend().await?;
        self.subject.begin().await;

        let mut otherwise = Finding::Unclear;
        if self.question.suspects_values {
            let twin = self.compare_with(ControlKind::Twin).await?;
            if twin == Finding::BadEvent {
                return Ok(twin);
            }
            if twin == Finding::BrokenServer || self.question.is_new {
                self.subject.check_model().await?;
            }
            otherwise = if self.subject.knows_good_values() {
                twin
            } else {
                Finding::NoControl
            };
            if self.is_answered(ControlKind::Larger).await? {
                return self.compare_with(ControlKind::StillLarger).await;
            }
        }

        for _ in 0..CHANCES {
            if !self.is_answered(ControlKind::Smaller).await? {
                return Ok(otherwise);
            }
            self.resend().await?;
        }
        if self.question.blames_size {
            return self.compare_with(ControlKind::Smaller).await;
        }
        Ok(Finding::TooLarge)
    }

    /// Tosses the coin until the event is shown to be bad, or the control fails too.
    async fn compare_with(&mut self, control: ControlKind) -> Result<Finding, Halt<S::Outcome>> {
        let mut failures = 0;
        while self.evidence.tosses() < self.question.proof || self.evidence.controls_answered == 0 {
            if fastrand::bool() {
                self.resend().await?;
                self.evidence.events_refused += 1;
                continue;
            }
            match self.subject.send(control).await? {
                None => return Ok(Finding::NoControl),
                Some(true) => {
                    self.evidence.controls_answered += 1;
                    failures = 0;
                }
                Some(false) => {
                    self.evidence.controls_refused += 1;
                    failures += 1;
                }
            }
            if failures == CONTROL_FAILURES {
                return Ok(Finding::BrokenServer);
            }
        }
        Ok(Finding::BadEvent)
    }

    async fn is_answered(&mut self, control: ControlKind) -> Result<bool, Halt<S::Outcome>> {
        for _ in 0..CHANCES {
            match self.subject.send(control).await? {
                Some(false) => {}
                outcome => return Ok(outcome.is_some()),
            }
        }
        Ok(false)
    }

    async fn resend(&mut self) -> Result<(), Halt<S::Outcome>> {
        let left = &mut self.question.tries_left;
        *left = left.checked_sub(1).ok_or(Halt::OutOfTries)?;
        let refusal = self.subject.resend().await?;
        self.refusals.push(refusal);
        Ok(())
    }
}
