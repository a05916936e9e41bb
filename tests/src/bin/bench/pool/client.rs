//! The process that sends the events, and counts them and its own CPU.

use std::pin::pin;
use std::time::{Duration, Instant};

use clap::Parser;
use futures_util::{StreamExt, TryStreamExt, stream};
use rustix::time::{ClockId, clock_gettime};
use serde_json::json;
use sonic_runtime::{BoxError, Client, Producer, Result, SettingsFile, SonicModel};

/// The first argument with which this program is that process.
pub(crate) const SUBCOMMAND: &str = "pool-client";

#[derive(SonicModel)]
#[sonic(config = "models/echo/config.pbtxt")]
struct Echo;

impl Producer for Echo {
    type Event = i64;
    type State = ();
    type Product = i64;

    fn acquire(&self, &event: &i64, inputs: &mut EchoInputs) -> Result<()> {
        *inputs.push().n = [event];
        Ok(())
    }

    fn produce(&self, _: &i64, (): (), outputs: &EchoOutputs) -> Result<i64> {
        Ok(outputs.m()[0][0])
    }
}

#[derive(Parser)]
pub(crate) struct Run {
    milliseconds: u64,
    /// As KEY=VALUE
    settings: Vec<String>,
}

impl Run {
    /// Prints what was done in the time, which starts with the first event.
    pub(crate) fn run(self) {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let counts = runtime
            .expect("a runtime can be made")
            .block_on(self.count());
        println!("{}", counts.expect("every event is answered"));
    }

    async fn count(&self) -> Result<serde_json::Value, BoxError> {
        let mut assignments = self.settings.iter();
        let file = assignments.try_fold(SettingsFile::default(), |file, one| file.set(one))?;
        let client = Client::new(file.settings())?;
        let echo = client.connect(Echo).await?;

        let (started, cpu_before) = (Instant::now(), cpu());
        let time_is_up = tokio::time::sleep(Duration::from_millis(self.milliseconds));
        let mut products = pin!(echo.stream(stream::iter(0..)).take_until(time_is_up));
        let mut events = 0;
        while let Some(product) = products.try_next().await? {
            assert_eq!(product, events, "the products are right, and in order");
            events += 1;
        }
        Ok(json!({
            "events": events,
            "seconds": started.elapsed().as_secs_f64(),
            "cpu_seconds": cpu().saturating_sub(cpu_before).as_secs_f64(),
            "hedges": client.stats().hedges,
            "requests": client.stats().requests,
        }))
    }
}

fn cpu() -> Duration {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.try_into().expect("CPU time is not negative")
}
