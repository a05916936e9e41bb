//! How the entries of one call become requests.

use prost::Message;
use sonic_runtime::{Client, Error, Model, Settings, SonicModel};
use sonic_tests::Mock;

use crate::support::{Echo, Ragged, Wide, assert_says, connect, on, shapes};

#[derive(SonicModel)]
#[sonic(config = "models/single/config.pbtxt")]
struct Single;

async fn model<M: SonicModel>(settings: Settings) -> Model<M> {
    Client::new(settings).unwrap().model().await.unwrap()
}

async fn echo_entries(mock: &Mock, count: i64) {
    let model = model::<Echo>(on([mock])).await;
    let mut inputs = model.inputs();
    for entry in 0..count {
        *inputs.push().n = [entry];
    }
    let outputs = model.infer(inputs).await.unwrap();
    assert!(outputs.m().as_flattened().iter().copied().eq(0..count));
}

#[tokio::test]
async fn no_entries_make_no_request_and_empty_outputs() {
    let mock = Mock::serve("models/ragged");
    let model = model::<Ragged>(on([&mock])).await;
    let outputs = model.infer(model.inputs()).await.unwrap();
    assert!(outputs.y().is_empty() && outputs.words().is_empty());
    assert_eq!(mock.calls("ModelInfer"), 0);

    let mock = Mock::serve("models/echo");
    echo_entries(&mock, 0).await;
    assert_eq!(mock.calls("ModelInfer"), 0);
}

#[tokio::test]
async fn a_batch_past_the_limit_is_split_and_keeps_its_order() {
    let mock = Mock::serve("models/echo");
    echo_entries(&mock, 19).await;
    assert_eq!(shapes(&mock), [[3, 2], [8, 2], [8, 2]]);
}

#[tokio::test]
async fn a_lower_limit_on_the_server_is_obeyed() {
    let mock = Mock::serve("models/echo");
    mock.state().config.max_batch_size = 3;
    echo_entries(&mock, 7).await;
    assert_eq!(shapes(&mock), [[1, 2], [3, 2], [3, 2]]);
}

#[tokio::test]
async fn a_model_that_does_not_batch_gets_one_request_an_entry_and_no_batch_dimension() {
    let mock = Mock::serve("models/single");
    let model = model::<Single>(on([&mock])).await;
    let entries = [[[1, 2, 3], [4, 5, 6]], [[7, 8, 9], [0, 1, 2]]];
    let mut inputs = model.inputs();
    inputs.extend_from_slice(&entries);
    assert_eq!(model.infer(inputs).await.unwrap().y(), entries);
    assert_eq!(shapes(&mock), [[2, 3], [2, 3]]);
}

#[tokio::test]
async fn entries_are_grouped_by_shape_and_come_back_in_order() {
    let mock = Mock::serve("models/ragged");
    let model = model::<Ragged>(on([&mock])).await;
    let entries = [(3, 10), (1, 11), (3, 12), (0, 13), (1, 14), (3, 15)];
    let mut inputs = model.inputs();
    for (len, value) in entries {
        inputs.push_columns(len, value);
    }
    let outputs = model.infer(inputs).await.unwrap();
    assert_eq!(outputs.y().len(), entries.len());
    for (entry, (len, value)) in outputs.y().iter().zip(entries) {
        assert_eq!(entry.into_parts(), [&vec![value; len]; 2]);
    }
    assert_eq!(shapes(&mock), [[1, 2, 0], [2, 2, 1], [3, 2, 3]]);
}

#[tokio::test]
async fn an_optional_input_is_sent_only_for_the_entries_that_include_it() {
    let mock = Mock::serve("models/ragged");
    let model = model::<Ragged>(on([&mock])).await;
    let mut inputs = model.inputs();
    inputs.push_columns(1, 0);
    let entry = inputs.push();
    entry.x.set_flat([1], &[1, 2]).unwrap();
    entry.text.set([0], &[""; 0]).unwrap();
    *entry.bias.include() = [1.0];
    model.infer(inputs).await.unwrap();

    let state = mock.state();
    let mut sent: Vec<_> = state
        .requests
        .iter()
        .map(|request| request.raw_input_contents.get(2))
        .collect();
    sent.sort();
    assert_eq!(sent, [None, Some(&[0, 0, 0x80, 0x3f][..].into())]);
}

#[tokio::test]
async fn a_required_input_without_a_shape_fails_by_name_before_sending() {
    let mock = Mock::serve("models/ragged");
    let model = model::<Ragged>(on([&mock])).await;
    let mut inputs = model.inputs();
    inputs.push_columns(1, 0);
    inputs.push().text.set([1], &["a"]).unwrap();
    assert_says(
        &model.infer(inputs).await.unwrap_err(),
        &["input `x`", "entry 1"],
    );
    assert_eq!(mock.calls("ModelInfer"), 0);
}

#[tokio::test]
async fn a_shape_that_cannot_be_sent_is_refused_before_it_is_allocated() {
    let mock = Mock::serve("models/ragged");
    let mut inputs = model::<Ragged>(on([&mock])).await.inputs();
    assert_says(
        &inputs.push().x.shape([1 << 28]).unwrap_err(),
        &["`x`", "2147483648 bytes"],
    );
    assert_says(
        &inputs.push().x.shape([usize::MAX]).unwrap_err(),
        &["`x`", "overflows"],
    );
    assert_says(
        &inputs.push().x.set_flat([2], &[1, 2, 3]).unwrap_err(),
        &["[2, 2] has 4 elements, but 3"],
    );
}

#[tokio::test]
async fn a_batch_is_split_so_that_no_request_passes_max_request_bytes() {
    let mock = Mock::serve("models/wide");
    let (_, wide) = connect(
        Wide,
        on([&mock])
            .use_shared_memory(false)
            .max_request_bytes(100_000),
    )
    .await;
    assert!(wide.process(&(7, 1)).await.unwrap());
    assert_eq!(shapes(&mock), [[1, 8192], [3, 8192], [3, 8192]]);
    assert!(
        mock.state()
            .requests
            .iter()
            .all(|request| request.encoded_len() <= 100_000)
    );
}

#[tokio::test]
async fn one_entry_past_max_request_bytes_fails_locally_with_its_size() {
    let mock = Mock::serve("models/wide");
    let (_, wide) = connect(Wide, on([&mock]).max_request_bytes(30_000)).await;
    let error = wide.process(&(2, 1)).await.unwrap_err();
    assert!(!error.is_event_specific());
    assert_says(
        &error,
        &["32768 bytes", "max_request_bytes", "reject_oversized"],
    );
    let settings = on([&mock]).max_request_bytes(30_000).reject_oversized(true);
    let (_, wide) = connect(Wide, settings).await;
    assert!(matches!(
        wide.process(&(2, 1)).await,
        Err(Error::Input { .. })
    ));
    assert_eq!(mock.calls("ModelInfer"), 0);
}
