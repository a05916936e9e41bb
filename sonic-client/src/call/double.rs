//! A closure in the place of a model's servers. It is held to the rules that they are.

use std::ops::Range;
use std::sync::Arc;

use futures_util::stream::{self, StreamExt};
use parking_lot::Mutex;

use super::part::check_entry;
use super::{Caller, Flow};
use crate::tensor::{InputBatch, OutputBatch, Signature};
use crate::{Error, Result};

type Answering = Box<dyn FnMut(InputBatch) -> Result<OutputBatch> + Send>;

/// Clones share the closure, and so its state.
#[derive(Clone)]
pub(crate) struct Double {
    signature: &'static Signature,
    answering: Arc<Mutex<Answering>>,
    fresh: Arc<dyn Fn() -> Answering + Send + Sync>,
}

impl Double {
    pub(crate) fn new(
        signature: &'static Signature,
        fresh: impl Fn() -> Answering + Send + Sync + 'static,
    ) -> Self {
        Self {
            signature,
            answering: Arc::new(Mutex::new(fresh())),
            fresh: Arc::new(fresh),
        }
    }

    pub(crate) fn with_fresh_state(&self) -> Self {
        let fresh = Arc::clone(&self.fresh);
        Self::new(self.signature, move || fresh())
    }

    pub(crate) fn call(&self, batch: InputBatch) -> Result<OutputBatch> {
        let (signature, entries) = (self.signature, batch.len());
        if entries == 0 {
            return Ok(OutputBatch::unpooled(signature, signature.outputs));
        }
        let reply = self.answer(batch)?;
        if reply.len != entries {
            return Err(Error::Settings(format!(
                "the closure for model `{}` answered {entries} entries with {}",
                signature.name, reply.len
            )));
        }
        complete(signature, &reply, 0..entries)
    }

    pub(crate) fn open(&self, caller: &Caller, batch: InputBatch) -> Result<Flow<'static>> {
        caller.check_entries(batch.len())?;
        let (signature, reply) = (self.signature, self.answer(batch)?);
        let responses = (0..reply.len).map(move |own| complete(signature, &reply, own..own + 1));
        Ok(Flow {
            outputs: stream::iter(responses).boxed(),
            version: None,
        })
    }

    fn answer(&self, batch: InputBatch) -> Result<OutputBatch> {
        check_inputs(&batch)?;
        self.answering.lock()(batch)
    }
}

pub(crate) fn check_inputs(batch: &InputBatch) -> Result<()> {
    (0..batch.len()).try_for_each(|entry| check_entry(&batch.0.columns, entry))
}

/// Some `entries` of a reply, as a server would have sent them.
pub(crate) fn complete(
    signature: &'static Signature,
    reply: &OutputBatch,
    entries: Range<usize>,
) -> Result<OutputBatch> {
    let mut outputs = OutputBatch::unpooled(signature, signature.outputs);
    outputs.len = entries.len();
    for (filled, column) in reply.columns.iter().zip(&mut outputs.columns) {
        let dims = filled.spec.dims.iter();
        let smallest: Vec<_> = dims.map(|&dim| usize::try_from(dim).unwrap_or(0)).collect();
        for entry in entries.clone() {
            if filled.has(entry) {
                column.push_copy(filled.entry(entry));
            } else if !filled.spec.optional {
                column.push_zeros(&smallest);
            }
        }
        if ![0, entries.len()].contains(&column.len()) {
            return Err(Error::Settings(format!(
                "output `{}` of model `{}` must be in every entry of a reply, or in none",
                filled.spec.name, signature.name
            )));
        }
    }
    Ok(outputs)
}
