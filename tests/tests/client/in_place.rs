//! Models that change their inputs in shared memory.

use std::os::unix::fs::FileExt;
use std::sync::Arc;

use futures_util::future::join_all;
use sonic_proto::inference::ModelInferRequest;
use sonic_proto::inference::infer_parameter::ParameterChoice;
use sonic_runtime::Settings;
use sonic_tests::{Act, Gate, Mock, Triton};
use tonic::Status;

use crate::support::{Wide, connect, ms, on, on_tritons, raise, until};

fn serve(backend: &str) -> Mock {
    let mock = Mock::serve("models/wide");
    backend.clone_into(&mut mock.state().config.backend);
    mock
}

/// Changes one value in the middle of the first entry of a request's input.
fn scribble(mock: &Mock, request: &ModelInferRequest) {
    let parameter = &request.inputs[0].parameters["shared_memory_region"];
    let Some(ParameterChoice::StringParam(name)) = &parameter.parameter_choice else {
        panic!("a region's name is text");
    };
    let region = Arc::clone(&mock.state().regions[name]);
    region.write_all_at(&[0xff; 4], 20_000).unwrap();
}

/// Has the model change the input of its next request, and then do `act`.
async fn change_next_input(mock: &Mock, act: Act) {
    let (gate, seen) = (Gate::closed(), mock.state().requests.len());
    mock.next([gate.hold(act)]);
    until(async || mock.state().requests.len() > seen).await;
    let request = mock.state().requests[seen].clone();
    scribble(mock, &request);
    gate.release(1);
}

#[tokio::test]
async fn what_is_sent_again_has_the_events_own_values_although_earlier_inputs_were_spared() {
    let too_large = Status::resource_exhausted("Received message larger than max (9 vs. 4)");
    let merging = |settings: Settings| settings.batch_size(4).batch_delay(ms(50));
    for (failure, change) in [
        (raise(), (|same| same) as fn(_) -> _),
        (Act::Fail(Status::unavailable("restarting")), |same| same),
        (Act::Fail(too_large), |same| same),
        (raise(), merging),
    ] {
        let mock = serve("pytorch");
        let (_client, wide) = connect(Wide, change(on([&mock]))).await;
        for value in 0..3 {
            assert!(wide.process(&(2, value)).await.unwrap());
        }
        let events = join_all([wide.process(&(2, 5)), wide.process(&(2, 6))]);
        let ((), answers) = tokio::join!(biased; change_next_input(&mock, failure), events);
        assert!(answers.into_iter().all(Result::unwrap));
    }
}

#[tokio::test]
async fn a_hedge_has_the_events_own_values() {
    let [first, second] = ["pytorch"; 2].map(serve);
    let settings = on([&first, &second]).preferred_server(first.address().to_string());
    let (client, wide) = connect(Wide, settings).await;
    for value in 0..100 {
        assert!(wide.process(&(1, value)).await.unwrap());
    }
    let hanging = change_next_input(&first, Act::Stall);
    let ((), answer) = tokio::join!(biased; hanging, wide.process(&(1, 7)));
    assert!(answer.unwrap() && client.stats().hedges > 0);
}

#[tokio::test]
async fn a_backend_that_should_spare_its_inputs_is_not_trusted_once_it_has_not() {
    let mock = serve("python");
    let (_client, wide) = connect(Wide, on([&mock])).await;
    let ((), first) =
        tokio::join!(biased; change_next_input(&mock, Act::Zeros), wide.process(&(1, 0)));
    assert!(first.unwrap());
    let ((), retried) =
        tokio::join!(biased; change_next_input(&mock, raise()), wide.process(&(1, 7)));
    assert!(retried.unwrap());
}

/// The client sends this backend the very memory that `acquire` has filled.
#[tokio::test]
async fn tritons_python_backend_gives_a_model_a_copy() {
    let Some(triton) = Triton::builder().own("wide", "in_place_model.py").start() else {
        return;
    };
    let (client, wide) = connect(Wide, on_tritons([&triton])).await;
    for value in 1..=8 {
        assert!(wide.process(&(1, value)).await.unwrap());
    }
    assert_eq!(client.stats().retries, 2);
    client.close().await;
}
