//! Linked dimensions agree in what is sent, and in what is read.

use sonic_runtime::{Cause, Client, Model, SonicModel, testing};
use sonic_tests::{Act, Mock};

use crate::support::{assert_says, call_error, on};

#[derive(SonicModel)]
#[sonic(config = "configs/linked", testing)]
struct Linked;

async fn served() -> (Mock, Model<Linked>) {
    let mock = Mock::serve("configs/linked");
    "linked".clone_into(&mut mock.state().config.name);
    let model = Client::new(on([&mock])).unwrap().model().await.unwrap();
    (mock, model)
}

/// Pushes an entry with `push`, in which `mask` and `types` have lengths of their own.
fn push_slots(inputs: &mut LinkedInputs, mask: usize, types: usize) {
    let entry = inputs.push();
    entry.ids.set(&[7, 8]).unwrap();
    entry.mask.shape([mask]).unwrap();
    entry.spans.shape([5, 2]).unwrap();
    entry.words.set([2], &["a", "b"]).unwrap();
    entry.types.shape([types]).unwrap();
    entry.free.shape([9]).unwrap();
}

#[tokio::test]
async fn a_shaped_entry_takes_each_length_once() {
    let (mock, model) = served().await;
    let mut inputs = model.inputs();
    let entry = inputs.push_shaped(3, 5).unwrap();
    // Slices leave no length to be given.
    let [ids, mask]: [&mut [i64]; 2] = [entry.ids, entry.mask];
    ids.copy_from_slice(&[4, 5, 6]);
    mask.fill(1);
    entry.words.set(&["a", "b", "c"]).unwrap();
    entry.types.include().unwrap().fill(2);
    assert_eq!(model.infer(inputs).await.unwrap().tags().at(0), [4, 5, 6]);
    let sent = mock.state().requests[0].inputs.clone();
    let shapes: Vec<_> = sent.iter().map(|input| &input.shape[1..]).collect();
    assert_eq!(shapes, [&[3][..], &[3], &[2, 5, 3], &[3], &[3]]);
}

#[tokio::test]
async fn lengths_that_disagree_are_the_events_fault_and_reach_no_server() {
    let (mock, served) = served().await;
    let double = testing::model::<Linked>(|_, _| panic!("the closure was called"));
    for (mask, types, culprit) in [(3, 2, "mask"), (2, 3, "types")] {
        for model in [&served, &double] {
            let mut inputs = model.inputs();
            push_slots(&mut inputs, 2, 2);
            push_slots(&mut inputs, mask, types);
            let error = model.infer(inputs).await.unwrap_err();
            assert!(error.is_event_specific());
            let expected = format!(
                "input `{culprit}` of model `linked`: entry 1 has 3 for the linked dimension \
                 `length`, but `ids` has 2"
            );
            assert_eq!(error.to_string(), expected);
        }
    }
    assert_eq!(mock.calls("ModelInfer"), 0);
}

#[tokio::test]
async fn a_reply_of_another_length_is_never_read() {
    let (mock, model) = served().await;
    mock.always(Act::tamper(|reply| {
        reply.outputs[0].shape = vec![1, 1];
        reply.raw_output_contents[0].truncate(8);
    }));
    let mut inputs = model.inputs();
    push_slots(&mut inputs, 2, 2);
    let error = call_error(model.infer(inputs).await.unwrap_err());
    assert_eq!(error.cause(), Cause::BadReply);
    let problem = "`tags` of the reply has 1 for the linked dimension `length`, but `ids` has 2";
    assert_says(&error, &[problem]);
}
