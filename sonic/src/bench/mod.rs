//! `sonic bench`: a load test, which ends with the settings to use.

mod advice;
mod entries;
mod flags;
mod load;
mod measure;
mod plot;
mod point;
mod report;
mod served;
mod sweep;

use std::path::PathBuf;

use sonic_client::BoxError;
use sonic_job::host::tool::{Session, Tool};
use sonic_server::LocalServer;
use sonic_text::quoted;

use self::advice::Advice;
use self::entries::Entries;
pub(crate) use self::flags::Bench;
use self::flags::MOST_IN_FLIGHT;
use self::measure::Measurer;
use self::point::Point;
use self::report::Report;
use self::sweep::Sweep;
use crate::run;
use crate::tool;

/// The settings that keep the client from making a server look better or worse than it is.
const PLAIN_CLIENT: [&str; 7] = [
    "mode=async",
    "allowed_tries=1",
    "retry_window=0",
    "hedging=false",
    "ejection=false",
    "batch_size=0",
    "batch_delay=0",
];
const WHY_PLAIN: &str = "a load test sends each request once, as --batch and --concurrency say";

#[derive(Debug, thiserror::Error)]
enum BenchError {
    #[error("a load test needs a server: give --server ADDR")]
    NoServer,
    #[error("a load test needs one answer to each request, but {} is a sequence or decoupled model", quoted(.0))]
    NotPlain(&'static str),
    #[error("no request succeeded")]
    NothingAnswered,
}

impl Bench {
    pub(crate) fn main(&self) -> u8 {
        let paths = [&self.model.model]
            .into_iter()
            .chain(&self.events)
            .chain(&self.plot);
        tool::end(self.run(), &self.servers, paths.map(PathBuf::as_path))
    }

    fn run(&self) -> Result<(), BoxError> {
        let job_keys = ["allow_stand_in", "columns", "on_error", "producer"];
        let used = if self.events.is_some() {
            &job_keys[..]
        } else {
            &job_keys[..1]
        };
        let mut tool = Tool::new(&self.servers, used)?;
        if tool.settings().servers().is_empty() {
            return Err(BenchError::NoServer.into());
        }
        if let Some(path) = &self.plot {
            let inputs = [&self.model.model].into_iter().chain(&self.events);
            tool.check_plot(path, self.overwrite, inputs)?;
        }
        let found = run::find(&self.model, &tool.settings())?;
        let signature = found.signature;
        if !signature.is_plain() {
            return Err(BenchError::NotPlain(signature.name).into());
        }
        for assignment in PLAIN_CLIENT {
            tool.impose(assignment, WHY_PLAIN)?;
        }
        tool.impose(&format!("max_in_flight={MOST_IN_FLIGHT}"), WHY_PLAIN)?;
        if tool
            .settings()
            .model_tables()
            .any(|table| table == signature.name)
        {
            let key = format!("model.\"{}\".max_in_flight", signature.name);
            tool.impose(&format!("{key}={MOST_IN_FLIGHT}"), WHY_PLAIN)?;
        }
        let settings = tool.settings();
        let session = tool.connect(settings, signature, None::<LocalServer>)?;
        let entries = match &self.events {
            Some(events) => Entries::of_events(&session, &found, events, &self.column)?,
            None => Entries::made_up(&self.made_up, &session.model)?,
        };
        let sweep = Sweep::new(self, signature, entries.largest)?;
        session.block_on(self.load_test(&session, &entries, &sweep))
    }

    async fn load_test(
        &self,
        session: &Session,
        entries: &Entries,
        sweep: &Sweep,
    ) -> Result<(), BoxError> {
        let (client, model, stop) = (session.client(), &session.model, &session.interruption);
        let controls = client.servers().await?;
        let servers: Vec<_> = controls.iter().map(|own| own.name().to_owned()).collect();
        let mut measurer = Measurer::new(self, client, model, controls);
        self.introduce(model, &servers, entries)?;

        let served = client.describe(model.name()).await.ok();
        let cache = served.and_then(|served| served.config.ok()?.response_cache);
        let mut is_cached = cache.is_some_and(|cache| cache.enable);
        let mut points = Vec::<Point>::new();
        for loads in sweep.loads.chunk_by(|a, b| a.batch == b.batch) {
            if stop.peek().is_some() || sweep.skips(loads[0], &points) {
                break;
            }
            let requests = entries.requests(model, loads[0].batch);
            for &load in loads {
                if stop.peek().is_some() || sweep.skips(load, &points) {
                    break;
                }
                if let Some(point) = measurer.measure(load, &requests, stop).await? {
                    self.show(&point, &points)?;
                    points.push(point);
                }
            }
        }
        // A config may ask for a cache that its server lacks, so statistics have the last word.
        let mut hits = points.iter().filter_map(|point| point.server).peekable();
        if hits.peek().is_some() {
            is_cached = hits.any(|served| served.cached > 0);
        } else if is_cached {
            measurer.warn("the model has a response cache, so the figures may not be its own; turn `response_cache` off");
        }
        self.conclude(&Report {
            model: model.name(),
            version: model.version(),
            settings: Advice::new(&points, servers.len()).filter(|_| !is_cached),
            servers,
            points: &points,
            warnings: measurer.warnings,
            interrupted: stop.peek().is_some(),
        })?;
        match stop.peek() {
            Some(&interrupted) => Err(interrupted.into()),
            None if points.iter().any(|point| point.answered > 0) => Ok(()),
            None => Err(BenchError::NothingAnswered.into()),
        }
    }
}
