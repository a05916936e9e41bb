//! Our client, through derived producers and the public API.

use std::hint::black_box;
use std::pin::pin;
use std::sync::Arc;

use futures_util::{TryStreamExt, stream};
use sonic_runtime::{BoxError, Client, Producer, Protocol, Result, Server, Settings, SonicModel};

use super::{Kind, Run, keep_in_flight};
use crate::workload::{Tensor, Workload};

#[derive(SonicModel)]
#[sonic(config = "models/deepmet/config.pbtxt")]
struct DeepMet;

impl Producer for DeepMet {
    type Event = Vec<Tensor>;
    type State = ();
    type Product = f32;

    fn acquire(&self, event: &Self::Event, inputs: &mut DeepMetInputs) -> Result<()> {
        let category = |index: usize| event[index].values.as_chunks().0.as_chunks().0;
        inputs.extend_from_slices(&DeepMetSlices {
            input: event[0].values.as_chunks().0.as_chunks().0,
            input_cat0: category(1),
            input_cat1: category(2),
            input_cat2: category(3),
        })
    }

    fn produce(&self, _: &Self::Event, (): (), outputs: &DeepMetOutputs) -> Result<f32> {
        Ok(outputs.output_bias_add().as_flattened().iter().sum())
    }
}

#[derive(SonicModel)]
#[sonic(config = "models/facile_all_v2/config.pbtxt")]
pub(crate) struct Facile;

impl Producer for Facile {
    type Event = Vec<Tensor>;
    type State = ();
    type Product = f32;

    fn acquire(&self, event: &Self::Event, inputs: &mut FacileInputs) -> Result<()> {
        inputs.extend_from_slice(event[0].values.as_chunks().0);
        Ok(())
    }

    fn produce(&self, _: &Self::Event, (): (), outputs: &FacileOutputs) -> Result<f32> {
        Ok(outputs.output_bias_add().as_flattened().iter().sum())
    }
}

pub(super) async fn run(run: &Run) -> Result<(), BoxError> {
    match run.workload {
        Workload::Deepmet => repeat(DeepMet, run).await,
        Workload::Facile | Workload::Small => repeat(Facile, run).await,
    }
}

async fn repeat<P>(producer: P, run: &Run) -> Result<(), BoxError>
where
    P: Producer<Event = Vec<Tensor>, State = (), Product = f32>,
{
    let protocol = match run.kind {
        Kind::SonicHttp => Protocol::Http,
        _ => Protocol::Grpc,
    };
    let settings = Settings::new()
        .server(Server::from(run.server).protocol(protocol))
        .use_shared_memory(run.kind == Kind::SonicShm)
        .batch_size(run.stream.unwrap_or(0));
    let connected = Client::new(settings)?.connect(producer).await?;
    let event = Arc::new(run.workload.inputs());
    if run.stream.is_some() {
        let mut products = pin!(connected.stream(stream::repeat(&*event)));
        while black_box(products.try_next().await?).is_some() {}
    }
    keep_in_flight(|| {
        let (connected, event) = (connected.clone(), Arc::clone(&event));
        async move {
            loop {
                black_box(connected.process(&event).await?);
            }
        }
    })
    .await
}
