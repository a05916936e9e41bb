//! Chooses the finished events that a resumed job runs again.

use flate2::Crc;
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use crate::outcome::{Fate, Results};
use crate::product::Datum;

/// The first events of each kind are examples. Later ones grow rarer, each this many times as far
/// into the job as the one before.
const FIRST: usize = 4;
const SPACING: u64 = 8;

/// The most kinds of result, with entries and again without. A map's keys make any number.
const MAX_KINDS: usize = 6;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Examples(Vec<Group>);

/// Events of one kind. Those with no entries say nothing about the weights, those that a filter
/// drops say little, and only some may show a field.
#[derive(Clone, Serialize, Deserialize)]
struct Group {
    had_entries: bool,
    /// A checksum of the result's outline.
    outline: u32,
    examples: Vec<Example>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Example {
    /// How many of the job's events come before this one.
    pub(super) event: u64,
    /// `None` if the event was dropped.
    pub(super) result: Option<Digest>,
}

impl Examples {
    /// `before` is the number of events that come before `results`.
    pub(crate) fn choose_from(&mut self, results: &Results, before: u64) {
        #[cfg(feature = "host")]
        if let Some(block) = &results.block {
            let had_entries = |row: usize| results.fates[row].1;
            for (row, product) in
                super::outlines::first_of_each(&block.products, had_entries, FIRST)
            {
                self.offer(before + row as u64, had_entries(row), Some(&product));
            }
            return;
        }
        let is_aligned = results.rows.len() == results.fates.len();
        let mut rows = results.rows.iter().map(|row| &row.product);
        for (event, &(fate, had_entries)) in (before..).zip(&results.fates) {
            let has_row = is_aligned || matches!(fate, Fate::Written { .. });
            let row = if has_row { rows.next() } else { None };
            match fate {
                Fate::Written { .. } => self.offer(event, had_entries, row),
                Fate::Dropped => self.offer(event, had_entries, None),
                Fate::Rejected => {}
            }
        }
    }

    /// Takes the event if it is needed. Events must come in order.
    pub(super) fn offer(&mut self, event: u64, had_entries: bool, product: Option<&Datum>) {
        let mut crc = Crc::new();
        product.inspect(|product| add_outline(product, &mut crc));
        let outline = crc.sum();
        let is_own = |group: &Group| (group.had_entries, group.outline) == (had_entries, outline);
        let alike = (self.0.iter()).filter(|group| group.had_entries == had_entries);
        if !self.0.iter().any(is_own) && alike.count() < MAX_KINDS {
            self.0.push(Group {
                had_entries,
                outline,
                examples: Vec::new(),
            });
        }
        let is_due = |last: &Example| event / SPACING >= last.event;
        if let Some(Group { examples, .. }) = self.0.iter_mut().find(|group| is_own(group))
            && (examples.len() < FIRST || examples.last().is_some_and(is_due))
        {
            let result = product.map(Digest::of);
            examples.push(Example { event, result });
        }
    }

    /// Forgets the examples that were saved ahead of a checkpoint that never came.
    pub(super) fn keep_first(&mut self, events: u64) {
        for group in &mut self.0 {
            group.examples.retain(|example| example.event < events);
        }
    }

    pub(super) fn in_order(&self) -> Vec<&Example> {
        let mut all: Vec<_> = self.0.iter().flat_map(|group| &group.examples).collect();
        all.sort_by_key(|example| example.event);
        all.dedup_by_key(|example| example.event);
        all
    }
}

/// The names in a value, and which of them have something. A list counts as its first element.
/// A float of 0 has nothing, since any weights give that behind a `ReLU`.
fn add_outline(value: &Datum, crc: &mut Crc) {
    match value {
        Datum::Null | Datum::Skipped | Datum::Single(0.0) | Datum::Double(0.0) => crc.update(b"-"),
        Datum::List(items) => {
            crc.update(b"[");
            items.first().inspect(|first| add_outline(first, crc));
        }
        Datum::Record(members) | Datum::Tuple(members) => {
            for (name, value) in members {
                crc.update(name.as_bytes());
                add_outline(value, crc);
            }
            crc.update(b"}");
        }
        _ => crc.update(b"+"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_job_has_few_examples_and_the_rare_events_are_among_them() {
        let mut examples = Examples::default();
        for event in 0..100_000 {
            let product = Datum::Single(if event == 70_000 { 1.0 } else { 0.0 });
            let is_kept = event != 50_000;
            examples.offer(event, event >= 30_000, is_kept.then_some(&product));
        }
        let events: Vec<_> = examples.in_order().iter().map(|one| one.event).collect();
        let without_entries = [0, 1, 2, 3, 24, 192, 1536, 12_288];
        let with_entries = [30_000, 30_001, 30_002, 30_003, 50_000, 70_000];
        assert_eq!(events, [&without_entries[..], &with_entries].concat());
    }
}
