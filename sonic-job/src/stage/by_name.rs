//! The stage of a model with no producer: each input comes from the column of its name.

use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use sonic_client::Result;
use sonic_client::untyped::Model;

use super::{Answer, Answered, OWN_TASKS, Stage};
use crate::data::untyped::{InputNames, Tensors};
use crate::event::Field;
use crate::read::{Divide, Work};

pub(crate) struct ByName {
    pub(crate) names: InputNames,
    pub(crate) model: Model,
}

impl ByName {
    async fn answer_one(&self, work: Work) -> Answer {
        let event = (*work.downcast::<Result<Tensors>>().expect(OWN_TASKS))?;
        let mut inputs = self.model.inputs();
        event.push_to(&mut inputs)?;
        let outputs = self.model.infer(inputs, None).await?;
        Ok(Answered {
            product: Some(event.result(&outputs)?),
            had_entries: !outputs.is_empty(),
        })
    }
}

impl Stage for ByName {
    fn fields(&self) -> Field {
        Field::read_by(self.names)
    }

    fn divide(&self) -> Divide {
        let names = self.names;
        Arc::new(move |piece, decoder| decoder.each(piece, names))
    }

    fn answer(&self, work: Work) -> LocalBoxFuture<'_, Vec<Answer>> {
        Box::pin(async { vec![self.answer_one(work).await] })
    }
}
