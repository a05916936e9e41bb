//! Tells which event an entry of a call is from.

use crate::read::Spot;

tokio::task_local! {
    /// The events that the calls of the running task are for.
    pub(crate) static CURRENT_EVENTS: Owners;
}

pub(crate) enum Owners {
    One(Option<Spot>),
    /// Tells the same as [`owner_of`].
    Several(Box<dyn Fn(usize) -> Option<(Spot, usize)> + Send>),
}

/// The event that has this entry of the running call, and the entry's place among the event's own.
pub(super) fn owner_of(entry: usize) -> (Option<Spot>, usize) {
    let found = CURRENT_EVENTS.try_with(|owners| match owners {
        Owners::One(event) => Some((*event, entry)),
        Owners::Several(owner) => owner(entry).map(|(event, place)| (Some(event), place)),
    });
    found.ok().flatten().unwrap_or((None, entry))
}
