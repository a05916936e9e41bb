//! The stage of `--entries`, which calls nothing: a model's inputs take the place of its outputs.

use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use sonic_client::untyped::{InputBatch, Signature};

use super::merged::{Sheet, divide, fitting_events};
use super::{Answers, Mapping, OWN_TASKS, Run, Stage};
use crate::event::Field;
use crate::product::Datum;
use crate::read::{Divide, Group, Work};

pub(crate) struct Entries<M> {
    /// Its results are made of inputs.
    pub(crate) mapping: Arc<M>,
    pub(crate) signature: &'static Signature,
    pub(crate) skips_bad_events: bool,
}

impl<M: Mapping> Stage for Entries<M> {
    fn fields(&self) -> Field {
        self.mapping.fields()
    }

    fn divide(&self) -> Divide {
        divide(&self.mapping, fitting_events(self.signature))
    }

    fn answer(&self, work: Work) -> LocalBoxFuture<'_, Answers> {
        let group = work.downcast::<Group<M::Events>>().expect(OWN_TASKS);
        Box::pin(async move {
            let (mapping, events) = (&*self.mapping, &group.events);
            let mut inputs = InputBatch::unpooled(self.signature, self.signature.inputs);
            let (state, counts) = mapping.fill(events, &mut inputs);
            let (mut sheet, bounds) = Sheet::new(counts, group.repeated, self.skips_bad_events);
            let run = Run::whole(&bounds);
            sheet.enter_products(run, mapping.results(events, &state, run, inputs.read()));
            sheet.into_answers(|event| mapping.blank(events, event))
        })
    }

    fn examples(&self) -> Option<Vec<Datum>> {
        Some(self.mapping.examples())
    }
}
