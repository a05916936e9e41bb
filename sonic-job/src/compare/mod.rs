//! `--compare` and `--ranges`: how a job's tensors compare with a second server's, and with what
//! fixed-point types can hold.

mod difference;
mod flags;
mod owners;
mod plot;
mod range;
mod reservoir;
mod tap;
mod values;

use std::cell::RefCell;
use std::fmt::Write;
use std::fs;
use std::mem::take;
use std::sync::Arc;

use sonic_client::settings::Layer;
use sonic_client::untyped::Model;
use sonic_client::{Client, Error, Result, Settings, SettingsFile, Stats};

use self::difference::Difference;
pub(crate) use self::flags::CompareFlags;
#[cfg(feature = "host")]
pub use self::flags::svg_file;
pub(crate) use self::owners::{CURRENT_EVENTS, Owners};
use self::plot::Panel;
use self::tap::Tap;
use crate::error::{CompareError, cannot_write};
use crate::outcome::Stop;
use crate::read::InputFile;
use crate::report::Console;

pub(crate) struct Comparer {
    flags: CompareFlags,
    /// The client of the side that the job's own is compared with.
    second: Option<Client>,
    taps: RefCell<Vec<Arc<Tap>>>,
}

/// What the comparison has shown.
pub(crate) struct Findings {
    report: String,
    /// Why a job that did all its events fails all the same.
    failure: Option<CompareError>,
}

impl Comparer {
    /// Makes a comparer, which is idle unless `flags` ask for something. `own` is what the job's
    /// client was made from.
    pub(crate) fn new(flags: &CompareFlags, own: &Settings) -> Result<Self> {
        let second = flags.compares().then(|| second_client(flags, own));
        Ok(Self {
            flags: flags.clone(),
            second: second.transpose()?,
            taps: RefCell::default(),
        })
    }

    /// Whether `--compare` names a server.
    pub(crate) fn has_own_server(&self) -> bool {
        self.flags.compare.is_some()
    }

    pub(crate) async fn attach(&self, model: &Model) -> Result<()> {
        if !self.flags.is_on() {
            return Ok(());
        }
        if !model.signature().is_plain() {
            return Err(Error::settings(format!(
                "--compare and --ranges need one answer to each request, but `{}` is a sequence or \
                 decoupled model",
                model.name()
            )));
        }
        let second = match &self.second {
            Some(client) => Some(client.untyped_model(model.signature()).await?),
            None => None,
        };
        let tap = Arc::new(Tap::new(model, second, &self.flags));
        model.observe(Arc::clone(&tap) as _);
        self.taps.borrow_mut().push(tap);
        Ok(())
    }

    /// Ends the comparison, and writes the picture. `own` is the statistics of the job's client.
    pub(crate) fn findings(&self, own: &Stats, inputs: &[InputFile]) -> Findings {
        let (taps, mut report) = (self.taps.take(), String::new());
        for tap in taps.iter().filter(|_| self.flags.ranges) {
            _ = writeln!(report, "\nranges of `{}`", tap.model.escape_debug());
            for range in &*tap.ranges.lock() {
                _ = writeln!(report, "  {range}");
            }
        }

        let mut panels = Vec::new();
        if let Some(theirs) = &self.second.as_ref().map(Client::stats) {
            let stats = [own, theirs];
            for tap in &taps {
                let sides = [0, 1].map(|n| side(tap.versions[n].as_deref(), stats[n]));
                for mut difference in take(&mut *tap.differences.lock()) {
                    let (title, sides) = (title(difference.tensor, &tap.model), sides.clone());
                    _ = writeln!(report, "\n{title}: {} against {}", sides[0], sides[1]);
                    _ = difference.report(&mut report, inputs);
                    panels.push(Panel {
                        title,
                        sides,
                        difference,
                    });
                }
            }
            // The summary counts only the losses of the job's own side.
            for ((model, tensor), losses) in &theirs.losses {
                let (title, servers) = (title(tensor, model), side(None, theirs));
                let (over, odd) = (losses.overflowed, losses.not_finite);
                let losses = format!("{over} overflowed, {odd} not finite");
                _ = writeln!(report, "\n{title}, as converted for {servers}: {losses}");
            }
        }
        let failures = [self.save(&panels), self.judge(&panels)].into_iter();
        let both = |first, second| CompareError::Both(Box::new(first), Box::new(second));
        Findings {
            report,
            failure: failures.filter_map(Result::err).reduce(both),
        }
    }

    fn save(&self, panels: &[Panel]) -> Result<(), CompareError> {
        let Some(path) = &self.flags.plot else {
            return Ok(());
        };
        let saved = plot::draw(panels).and_then(|svg| Ok(fs::write(path, svg)?));
        (saved.map_err(cannot_write(path))).map_err(CompareError::Plot)
    }

    fn judge(&self, panels: &[Panel]) -> Result<(), CompareError> {
        let differences = || panels.iter().map(|panel| &panel.difference);
        let compared = differences().map(Difference::count).sum();
        let past = differences().map(|one| one.past_tolerance).sum();
        match self.flags.tolerance {
            Some(_) if compared == 0 => Err(CompareError::NothingCompared),
            Some(most) if past > 0 => Err(CompareError::PastTolerance(past, compared, most)),
            _ => Ok(()),
        }
    }

    /// Prints the findings, and tells how a job ends that would otherwise end with `stop`.
    pub(crate) async fn conclude(&self, findings: Findings, stop: Stop, console: &Console) -> Stop {
        if let Some(second) = self.second.clone() {
            second.close().await;
        }
        if self.flags.is_on() {
            console.say(findings.report.trim_end());
        }
        let needs_all_events = self.flags.tolerance.is_some();
        match (stop, findings.failure) {
            (Stop::Finished | Stop::PipeClosed, Some(failure)) => failure.into(),
            (Stop::PipeClosed, None) if needs_all_events => CompareError::CutShort.into(),
            (stop, _) => stop,
        }
    }
}

fn title(tensor: &str, model: &str) -> String {
    format!("`{}` of `{}`", tensor.escape_debug(), model.escape_debug())
}

/// Names the servers of one side, and the model's version on them.
fn side(version: Option<&str>, stats: &Stats) -> String {
    let names = (stats.served_by.keys()).map(|server| server.escape_debug().to_string());
    let names = names.reduce(|all, next| format!("{all}, {next}"));
    let names = names.unwrap_or_else(|| "no server".to_owned());
    match version {
        Some(version) => format!("version {} on {names}", version.escape_debug()),
        None => names,
    }
}

fn second_client(flags: &CompareFlags, own: &Settings) -> Result<Client> {
    let server = Layer::flag("--compare", "servers", flags.compare.as_slice());
    let version = flags.compare_version.as_slice();
    let version = Layer::flag("--compare-version", "model_version", version);
    let file = SettingsFile::over(own.clone());
    let mut settings = file.with(&server)?.with(&version)?.settings();
    if flags.compare.is_some() {
        // The fallback would agree with itself, and pass for the server that was named.
        settings = settings.without_fallback();
    }
    Client::new(settings)
}
