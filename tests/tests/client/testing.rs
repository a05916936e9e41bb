//! Tests that need no server.

use futures_util::TryStreamExt;
use sonic_runtime::{Connected, Error, Producer, testing};

use crate::support::{
    Counter, Echo, EchoingCounter, Ragged, Repeat, Reporter, assert_echoes, assert_says, pause,
};

#[test]
fn acquire_and_produce_run_alone() {
    let (inputs, ()) = testing::acquire(&Echo, &7).unwrap();
    assert_eq!(
        (inputs.read().x, inputs.read().n),
        (&[[0.5, -2.0]][..], &[[7]][..])
    );

    let outputs = testing::outputs::<Echo>(|reply| {
        let entry = reply.push();
        (*entry.y, *entry.m) = ([0.5, -2.0], [9]);
        Ok(())
    });
    assert_eq!(Echo.produce(&7, (), &outputs.unwrap()).unwrap(), 9);
}

#[tokio::test]
async fn a_closure_serves_a_producer_and_keeps_its_state() {
    let mut calls = 0;
    let model = testing::model::<Echo>(move |inputs, reply| {
        calls += 1;
        if calls > 20 {
            return Err(Error::event("worn out"));
        }
        let (sent, entry) = (inputs.read(), reply.push());
        (*entry.y, *entry.m) = (sent.x[0], sent.n[0]);
        Ok(())
    });
    model.ready().await.unwrap();
    let echo = Connected::new(Echo, model);
    assert_echoes(&echo, 0..20).await;
    assert_says(&echo.process(&1).await.unwrap_err(), &["worn out"]);
}

#[test]
fn a_closure_is_held_to_the_rules_of_a_server() {
    let model = testing::model::<Ragged>(|inputs, reply| {
        let sent = inputs.read();
        assert_eq!((sent.x.dims(0), sent.x.flat(0)), (&[2, 3][..], &[4; 6][..]));
        assert!(sent.text.get(0).is_some() && sent.bias.get(0).is_none());
        reply.push();
        Ok(())
    });
    let mut inputs = model.inputs();
    inputs.push_columns(3, 4);
    assert_eq!(model.infer_blocking(inputs).unwrap().y().dims(0), [2, 0]);

    let mut inputs = model.inputs();
    inputs.push_columns(3, 4);
    inputs.push_columns(3, 4);
    assert_says(
        &model.infer_blocking(inputs).unwrap_err(),
        &["answered 2 entries with 1"],
    );

    let mut inputs = model.inputs();
    inputs.push();
    assert_says(
        &model.infer_blocking(inputs).unwrap_err(),
        &["input `x`", "required"],
    );

    let model = testing::model::<Reporter>(|inputs, reply| {
        for &milliseconds in inputs.read().pause_ms {
            let entry = reply.push();
            if milliseconds != [0] {
                *entry.paused.include() = milliseconds;
            }
        }
        Ok(())
    });
    for (milliseconds, paused) in [(0, None), (5, Some(&[[5]][..]))] {
        let outputs = model.infer_blocking(pause(&model, milliseconds)).unwrap();
        assert_eq!(outputs.paused(), paused);
        assert!(outputs.seen().at(0).iter().eq([b""]));
    }
}

#[tokio::test]
async fn each_sequence_has_its_own_state_and_each_entry_of_a_stream_is_a_response() {
    let mut sum = 0;
    let counter = testing::model::<Counter>(move |inputs, reply| {
        sum += inputs.read().add[0][0];
        *reply.push().sum = [sum];
        Ok(())
    });
    let mut sequences = [counter.sequence(), counter.sequence()];
    for (which, add, expected) in [(0, 1, 1), (1, 10, 10), (0, 2, 3), (1, 20, 30)] {
        let mut inputs = counter.inputs();
        inputs.extend([[add]]);
        assert_eq!(
            sequences[which].step(inputs).await.unwrap().sum(),
            [[expected]]
        );
    }

    let repeat = testing::model::<Repeat>(|inputs, reply| {
        (0..inputs.read().count[0][0]).for_each(|index| *reply.push().index = [index]);
        Ok(())
    });
    let mut inputs = repeat.inputs();
    *inputs.push().count = [3];
    let responses = repeat.infer_stream(inputs).await.unwrap();
    let indices = responses.map_ok(|outputs| outputs.index().to_vec());
    assert_eq!(
        indices.try_collect::<Vec<_>>().await.unwrap(),
        [[[0]], [[1]], [[2]]]
    );

    let silent = testing::model::<EchoingCounter>(|_, _| Ok(()));
    let mut inputs = silent.inputs();
    inputs.push();
    let mut responses = silent.sequence().end_stream(inputs).await.unwrap();
    assert!(responses.recv().await.unwrap().is_none());
}
