//! The first release bound these functions by `SonicModel`, and today's bound is `AnyModel`.
//! Generic code that knows only the former must still compile.

use sonic_runtime::job::Setup;
use sonic_runtime::{Client, Model, Result, Settings, SonicModel};
use sonic_tests::Mock;

#[derive(SonicModel)]
#[sonic(config = "models/echo")]
struct Echo;

#[expect(dead_code, reason = "only a job has a `Setup`")]
async fn in_a_job<M: SonicModel>(setup: &Setup) -> Result<Model<M>> {
    setup.model::<M>().await
}

fn call<M: SonicModel>(
    client: &Client,
    fill: fn(&mut M::Inputs),
) -> impl Future<Output = Result<M::Outputs>> + Send {
    let client = client.clone();
    async move {
        let model: Model<M> = client.model().await?;
        let mut inputs: M::Inputs = model.inputs();
        fill(&mut inputs);
        model.infer(inputs).await
    }
}

fn call_blocking<M: SonicModel>(client: &Client, fill: fn(&mut M::Inputs)) -> Result<M::Outputs> {
    let model: Model<M> = client.model_blocking()?;
    println!("{model:?}");
    let mut inputs = model.inputs();
    fill(&mut inputs);
    model.infer_blocking(inputs)
}

#[tokio::test(flavor = "multi_thread")]
async fn code_that_is_generic_over_sonic_model_calls_a_model() {
    let mock = Mock::serve("models/echo");
    let client = Client::new(Settings::new().server(mock.address())).unwrap();
    let fill = |inputs: &mut EchoInputs| *inputs.push().n = [7];
    assert_eq!(call::<Echo>(&client, fill).await.unwrap().m(), [[7]]);
    assert_eq!(call_blocking::<Echo>(&client, fill).unwrap().m(), [[7]]);
}
