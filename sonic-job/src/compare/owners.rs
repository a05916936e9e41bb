//! Tells which event an entry of a call is from.

use crate::read::Spot;

tokio::task_local! {
    /// The events that the calls of the running task are for.
    pub(crate) static CURRENT_EVENTS: Owners;
}

pub(crate) enum Owners {
    One(Option<Spot>),
    /// Each event after the place of its first entry, in order.
    Several(Vec<(usize, Spot)>),
}

/// The event that has this entry of the running call, and the entry's place among the event's own.
pub(super) fn owner_of(entry: usize) -> (Option<Spot>, usize) {
    let found = CURRENT_EVENTS.try_with(|owners| match owners {
        Owners::One(event) => Some((*event, entry)),
        Owners::Several(events) => {
            let begun = events.partition_point(|&(first, _)| first <= entry);
            let &(first, event) = events[..begun].last()?;
            Some((Some(event), entry - first))
        }
    });
    found.ok().flatten().unwrap_or((None, entry))
}
