//! The models that these tests call, and what else they share.

use std::ops::Range;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use sonic_proto::inference::ModelInferRequest;
use sonic_runtime::{
    AnyModel, CallError, Client, Connected, Error, Model, Producer, Protocol, Result, Settings,
    SonicModel,
};
use sonic_tests::{Act, Mock, Triton};
use tonic::Status;

pub(crate) const PROTOCOLS: [Protocol; 2] = [Protocol::Grpc, Protocol::Http];

/// Makes two tests of each of these functions, `grpc::NAME` and `http::NAME`.
macro_rules! over_both_protocols {
    ($($(#[$attribute:meta])* $test:ident,)*) => {
        crate::support::over_both_protocols!(@grpc Grpc $($(#[$attribute])* $test)*);
        crate::support::over_both_protocols!(@http Http $($(#[$attribute])* $test)*);
    };
    (@$module:ident $protocol:ident $($(#[$attribute:meta])* $test:ident)*) => {
        mod $module {$(
            #[tokio::test]
            $(#[$attribute])*
            async fn $test() {
                Box::pin(super::$test(sonic_runtime::Protocol::$protocol)).await;
            }
        )*}
    };
}

pub(crate) use over_both_protocols;

/// Sends an event's number, and gives back what the server made of it.
#[derive(SonicModel)]
#[sonic(config = "models/echo/config.pbtxt", testing)]
pub(crate) struct Echo;

impl Producer for Echo {
    type Event = i64;
    type State = ();
    type Product = i64;

    fn acquire(&self, &event: &i64, inputs: &mut EchoInputs) -> Result<()> {
        let EchoEntry { x, n } = inputs.push();
        (*x, *n) = ([0.5, -2.0], [event]);
        Ok(())
    }

    fn produce(&self, _: &i64, (): (), outputs: &EchoOutputs) -> Result<i64> {
        assert_eq!(outputs.y(), [[0.5, -2.0]]);
        Ok(outputs.m()[0][0])
    }
}

/// An event is a number of 32 KB entries, each filled with a value.
#[derive(SonicModel)]
#[sonic(config = "models/wide/config.pbtxt")]
pub(crate) struct Wide;

impl Producer for Wide {
    type Event = (usize, u32);
    type State = ();
    /// Whether every value came back.
    type Product = bool;

    fn acquire(&self, &(entries, value): &Self::Event, inputs: &mut WideInputs) -> Result<()> {
        inputs.extend_from_slice(vec![value; 8192 * entries].as_chunks().0);
        Ok(())
    }

    fn produce(
        &self,
        &(entries, value): &Self::Event,
        (): (),
        outputs: &WideOutputs,
    ) -> Result<bool> {
        let expected = vec![value; 8192];
        Ok(outputs.y().len() == entries && outputs.y().iter().all(|entry| entry[..] == expected))
    }
}

#[derive(SonicModel)]
#[sonic(config = "models/ragged/config.pbtxt", testing)]
pub(crate) struct Ragged;

impl RaggedInputs {
    /// An entry of `len` columns of `value`, and no text.
    pub(crate) fn push_columns(&mut self, len: usize, value: i32) {
        let entry = self.push();
        entry.x.shape([len]).unwrap().as_flat_mut().fill(value);
        entry.text.set([0], &[""; 0]).unwrap();
    }
}

/// Tells what it saw of a request.
#[derive(SonicModel)]
#[sonic(config = "models/reporter", output("paused", optional), testing)]
pub(crate) struct Reporter;

/// Keeps a running sum.
#[derive(SonicModel)]
#[sonic(config = "models/counter", testing)]
pub(crate) struct Counter;

/// Answers each step with the sum before it and the sum after it.
#[derive(SonicModel)]
#[sonic(config = "models/echoing_counter", testing)]
pub(crate) struct EchoingCounter;

/// Gives as many responses as it is asked for.
#[derive(SonicModel)]
#[sonic(config = "models/repeat", testing)]
pub(crate) struct Repeat;

/// One entry that has the reporter pause for so long.
pub(crate) fn pause(model: &Model<Reporter>, milliseconds: i32) -> ReporterInputs {
    let mut inputs = model.inputs();
    inputs.extend([[milliseconds]]);
    inputs
}

/// A client of these real servers, with short pauses.
pub(crate) fn on_tritons<'a>(tritons: impl IntoIterator<Item = &'a Triton>) -> Settings {
    let settings = Settings::new().max_backoff(ms(20));
    (tritons.into_iter()).fold(settings, |settings, triton| {
        settings.server(triton.address())
    })
}

pub(crate) const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Settings for these servers, with short pauses.
pub(crate) fn on<'a>(mocks: impl IntoIterator<Item = &'a Mock>) -> Settings {
    let settings = Settings::new().max_backoff(ms(20));
    mocks
        .into_iter()
        .fold(settings, |settings, mock| settings.server(mock.server()))
}

pub(crate) async fn connect<P: Producer>(
    producer: P,
    settings: Settings,
) -> (Client, Connected<P>) {
    let client = Client::new(settings).unwrap();
    let connected = client.connect(producer).await.unwrap();
    (client, connected)
}

/// The error with which connecting fails.
pub(crate) async fn refusal<M: AnyModel>(settings: Settings) -> Error {
    Client::new(settings)
        .unwrap()
        .model::<M>()
        .await
        .unwrap_err()
}

/// Asserts that a stream of events comes back whole and in order.
pub(crate) async fn assert_echoes(echo: &Connected<Echo>, events: Range<i64>) {
    let products = echo
        .stream(stream::iter(events.clone()))
        .map(Result::unwrap);
    assert!(products.collect::<Vec<_>>().await.into_iter().eq(events));
}

/// Servers of the model `echo`.
pub(crate) fn echoes<const N: usize>() -> [Mock; N] {
    echoes_in(Protocol::Grpc)
}

pub(crate) fn echoes_in<const N: usize>(protocol: Protocol) -> [Mock; N] {
    [(); N].map(|()| Mock::speaking(protocol, "models/echo"))
}

/// Sends events until every one of `mocks` has answered one.
pub(crate) async fn warm_up(client: &Client, echo: &Connected<Echo>, mocks: usize) {
    until(async || {
        assert_echoes(echo, 0..20).await;
        client.stats().served_by.len() == mocks
    })
    .await;
}

/// How many events `mock` has answered.
pub(crate) fn served(client: &Client, mock: &Mock) -> u64 {
    let (served_by, address) = (client.stats().served_by, mock.address());
    let is_it =
        |label: &str| label == address.to_string() || label.ends_with(&format!("({address})"));
    let counts = served_by.iter().filter(|(label, _)| is_it(label));
    counts.map(|(_, count)| count).sum()
}

/// The events in a request to `echo`.
pub(crate) fn events_in(request: &ModelInferRequest) -> impl Iterator<Item = i64> {
    let values = request.raw_input_contents[1].as_chunks().0.iter();
    values.map(|&bytes| i64::from_le_bytes(bytes))
}

/// What Triton does when a model raises an error.
pub(crate) fn raise() -> Act {
    Act::Fail(Status::internal("Failed to process the request(s)"))
}

/// Runs `events`, and gives those that were rejected. The others must come back right and in order.
pub(crate) async fn rejected(
    echo: &Connected<impl Producer<Event = i64, Product = i64>>,
    events: Range<i64>,
) -> Vec<i64> {
    let results: Vec<_> = echo.stream(stream::iter(events.clone())).collect().await;
    assert_eq!(results.len(), events.clone().count());
    let mut rejected = Vec::new();
    for (event, result) in events.zip(results) {
        match result {
            Ok(product) => assert_eq!(product, event),
            Err(error) if error.is_event_specific() => rejected.push(event),
            Err(error) => panic!("event {event}: {error}"),
        }
    }
    rejected
}

/// Waits for something that happens in the background.
pub(crate) async fn until(mut happened: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_mins(2);
    while !happened().await {
        assert!(Instant::now() < deadline, "it never happened");
        tokio::time::sleep(ms(2)).await;
    }
}

#[track_caller]
pub(crate) fn call_error(error: Error) -> CallError {
    match error {
        Error::Call(error) => error,
        other => panic!("not a failed call: {other}"),
    }
}

#[track_caller]
pub(crate) fn assert_says(text: &impl ToString, phrases: &[&str]) {
    let text = text.to_string();
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
    }
}

/// The shape of the first input of every request so far.
pub(crate) fn shapes(mock: &Mock) -> Vec<Vec<i64>> {
    let state = mock.state();
    let mut shapes: Vec<_> = state
        .requests
        .iter()
        .map(|request| request.inputs[0].shape.clone())
        .collect();
    shapes.sort();
    shapes
}
