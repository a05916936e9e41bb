//! Runs events that are not the job's own, to learn the types that its results do not show.
//!
//! A part of the input may have no events, or no jets. Its results must still have the columns of
//! the other parts, or readers that join them would lose or refuse some.

use std::cell::OnceCell;
use std::pin::pin;
use std::sync::Arc;

use futures_util::stream::{self, StreamExt};
use sonic_client::Cores;

use crate::outcome::{Lack, Row};
use crate::plan::Plan;
use crate::product::Datum;
use crate::read::{
    self, Events, Extent, FIRST_INPUTS, InputFile, Location, REPRESENTATIVES, Source, Wanted,
};
use crate::stage::{Stage, StageError};
use crate::workers;

/// How many of the whole job's events a part looks at.
const FIRST_EVENTS: usize = 64;

/// The sample's products, unless the stage knows its types.
pub(crate) async fn products(
    sample: Option<&'static [u8]>,
    stage: &dyn Stage,
    cores: &Cores,
) -> Vec<Datum> {
    if let Some(examples) = stage.examples() {
        return examples;
    }
    let inputs = sample.map(|sample| InputFile::whole(Location::Sample(sample)));
    let wanted = Wanted::unbound(stage.fields());
    let events = Events::new(inputs.into_iter().collect(), wanted);
    let rows = rows(events, usize::MAX, Lack::Products, stage, cores).await;
    let products = rows.into_iter().map(|row| row.product);
    products.filter(|own| !own.is_null()).collect()
}

/// The first rows of the whole job, which are the same whichever part asks. Unlike the sample, they
/// show the kept columns, and what a product copies from its event.
#[derive(Default)]
pub(crate) struct FirstRows {
    kept: OnceCell<Vec<Row>>,
    with_products: OnceCell<Vec<Row>>,
}

impl FirstRows {
    /// They are read once, however many outputs ask.
    pub(crate) async fn get(
        &self,
        plan: &Plan,
        lack: Lack,
        stage: &dyn Stage,
        cores: &Cores,
    ) -> Vec<Row> {
        let known = match lack {
            Lack::Kept => &self.kept,
            Lack::Products => &self.with_products,
        };
        if known.get().is_none() {
            _ = known.set(first_rows(&plan.whole_job, &plan.wanted, lack, stage, cores).await);
        }
        known.get().cloned().unwrap_or_default()
    }
}

async fn first_rows(
    whole_job: &[Source],
    wanted: &Arc<Wanted>,
    lack: Lack,
    stage: &dyn Stage,
    cores: &Cores,
) -> Vec<Row> {
    let (mut all, mut files) = (Vec::new(), 0);
    for source in whole_job.iter().take(FIRST_INPUTS) {
        let opened = InputFile::all(vec![source.clone()], Extent::default(), wanted).ok();
        let Some(input) = opened.filter(|own| !own.iter().any(InputFile::is_piped)) else {
            continue;
        };
        // Text states no types, so more of it tells more of the kept columns.
        let tells_all = input.iter().all(|own| own.states_kept_types(&wanted.keep));
        let events = Events::new(input.into(), Arc::clone(wanted));
        let rows = rows(events, FIRST_EVENTS, lack, stage, cores).await;
        files += usize::from(!rows.is_empty());
        all.extend(rows);
        if files == REPRESENTATIVES || (files > 0 && tells_all) {
            break;
        }
    }
    all
}

/// The first `most` rows. An event that fails has no product, so that it cannot fail the real job.
pub(crate) async fn rows(
    events: Events,
    most: usize,
    lack: Lack,
    stage: &dyn Stage,
    cores: &Cores,
) -> Vec<Row> {
    let keep = events.keep().to_vec();
    let tasks = read::tasks_ahead(events, stage.divide(), false, cores);
    let mut tasks = pin!(stream::iter(tasks).flatten());
    let mut rows = Vec::new();
    while rows.len() < most
        && let Some(Ok(task)) = tasks.next().await
    {
        let mut answers = match lack {
            Lack::Products => workers::answer(stage, task.work, None).await.into_each(),
            Lack::Kept => Vec::new(),
        }
        .into_iter();
        for envelope in task
            .envelopes
            .into_each()
            .into_iter()
            .take(most - rows.len())
        {
            let product = match answers.next() {
                Some(Ok(answered)) => answered.product,
                Some(Err(StageError::BadEvent(..))) | None => None,
                Some(Err(_)) => return rows,
            };
            let product = product.and_then(|own| envelope.kept.beside(&keep, own).ok());
            rows.push(Row {
                kept: envelope.kept,
                product: product.unwrap_or(Datum::Null),
                is_blank: false,
            });
        }
    }
    rows
}
