//! Calls that have to be one request: the step of a sequence, and any to a decoupled model.

use std::sync::Arc;

use futures_util::StreamExt;
use tokio::time::Instant;

use super::part::Part;
use super::reply::Reply;
use super::responses::Flow;
use super::send::Delivery;
use super::{CallContext, Caller};
use crate::tensor::{InputBatch, OutputBatch};
use crate::{Error, Result};

impl Caller {
    /// The one part of a call that has to be one request.
    pub(crate) fn whole(&self, batch: InputBatch, context: &CallContext) -> Result<Part> {
        self.check_entries(batch.len())?;
        match <[Part; 1]>::try_from(Part::by_shape(batch, context)?) {
            Ok([only]) => Ok(only),
            Err(_) => Err(self.indivisible("its entries differ in shape")),
        }
    }

    pub(crate) fn check_entries(&self, entries: usize) -> Result<()> {
        let signature = self.router.target.signature;
        let most = match signature.sequence {
            Some(_) => 1,
            None => signature.max_batch_size.max(1),
        };
        if (1..=most).contains(&entries) {
            return Ok(());
        }
        let allowed = match most {
            1 => "exactly 1".to_owned(),
            _ => format!("1 to {most}"),
        };
        Err(self.indivisible(&format!("it has {entries} entries, and not {allowed}")))
    }

    /// Entries of zeros in the shape of `whole`.
    pub(crate) fn blank(&self, whole: &Part, context: CallContext) -> Part {
        let zeros = whole.copy(self.router.target.signature, usize::MAX, true);
        Part { context, ..zeros }
    }

    /// The one answer of a model that is not decoupled.
    pub(crate) async fn call_whole(self: &Arc<Self>, whole: &Part) -> Result<OutputBatch> {
        self.assemble_whole(self.send_whole(whole).await?)
    }

    /// The responses of a decoupled model, once the first has come.
    pub(crate) async fn open(self: &Arc<Self>, whole: &Part) -> Result<Flow<'static>> {
        let first = self.send_whole(whole).await?;
        Ok(self.flow(first, whole.context.deadline))
    }

    /// Sends a request whose answer nobody wants. Responses are read, as leaving would cancel it.
    pub(crate) async fn discard(self: &Arc<Self>, whole: &Part) {
        if let Ok(Delivery::Answered(first)) = Box::pin(self.deliver(whole)).await {
            self.flow(first, None).outputs.count().await;
        }
    }

    async fn send_whole(self: &Arc<Self>, part: &Part) -> Result<Reply> {
        let started = Instant::now();
        let answered = match Box::pin(self.deliver(part)).await {
            Ok(Delivery::Answered(reply)) => Ok(reply),
            Ok(Delivery::Split(_)) => Err(self.indivisible("it is too large for the server")),
            Err(error) => Err(error),
        };
        self.count(answered, part.entries, started)
    }

    fn indivisible(&self, problem: &str) -> Error {
        let target = &self.router.target;
        Error::Input {
            model: target.name.clone(),
            tensor: target.signature.inputs[0].name.to_owned(),
            problem: format!(
                "a call to a sequence or decoupled model is one request, but {problem}"
            ),
        }
    }
}
