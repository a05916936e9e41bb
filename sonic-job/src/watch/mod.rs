//! Watches a job's tensors, to compare them with a second server's or to measure their ranges.

mod difference;
mod flags;
mod plot;
mod range;
mod reservoir;
mod tap;
mod values;

use std::cell::RefCell;
use std::fmt::Write;
use std::fs;
use std::sync::Arc;

pub(crate) use self::flags::WatchFlags;
use self::plot::Panel;
use self::tap::Tap;
pub(crate) use self::tap::for_event;
use crate::read::InputFile;
use crate::write::Stop;
use sonic_client::untyped::Model;
use sonic_client::{Client, Error, Result, Settings, SettingsFile, Stats};

pub(crate) struct Watch {
    flags: WatchFlags,
    /// The client of the side that the job's own is compared with.
    second: Option<Client>,
    taps: RefCell<Vec<Arc<Tap>>>,
}

/// What the watch has seen.
pub(crate) struct Findings {
    pub(crate) report: String,
    /// Why a job that did all its events fails all the same.
    failure: Option<String>,
    /// Whether a job that ends early has failed to do what it was asked.
    needs_all_events: bool,
}

impl Watch {
    /// `None` if the flags ask for nothing. `own` is what the job's client was made from.
    pub(crate) fn new(flags: &WatchFlags, own: &Settings) -> Result<Option<Self>> {
        if !flags.is_on() {
            return Ok(None);
        }
        let second = flags.compares().then(|| second_client(flags, own));
        Ok(Some(Self {
            flags: flags.clone(),
            second: second.transpose()?,
            taps: RefCell::default(),
        }))
    }

    /// Whether `--compare` names a server.
    pub(crate) fn has_own_server(&self) -> bool {
        self.flags.compare.is_some()
    }

    pub(crate) async fn attach(&self, model: &Model) -> Result<()> {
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
        let tap = Tap::attach(model, second.as_ref(), &self.flags);
        self.taps.borrow_mut().push(tap);
        Ok(())
    }

    /// Also writes the picture. `own` is the statistics of the job's client.
    pub(crate) fn findings(&self, own: &Stats, inputs: &[InputFile]) -> Findings {
        let taps = self.taps.borrow();
        let seen: Vec<_> = taps.iter().map(|tap| (tap, tap.seen.lock())).collect();
        let mut report = String::new();
        for (tap, seen) in seen.iter().filter(|_| self.flags.ranges) {
            _ = writeln!(report, "\nranges of `{}`", tap.model.escape_debug());
            seen.ranges
                .iter()
                .for_each(|range| _ = writeln!(report, "  {range}"));
        }

        let mut panels = Vec::new();
        if let Some(second) = &self.second {
            let theirs = second.stats();
            let servers = [own, &theirs].map(|stats| {
                let servers: Vec<_> = stats
                    .served_by
                    .keys()
                    .map(|server| server.escape_debug().to_string())
                    .collect();
                if servers.is_empty() {
                    "no server".to_owned()
                } else {
                    servers.join(", ")
                }
            });
            for (tap, seen) in &seen {
                let sides = [0, 1].map(|side| match &tap.versions[side] {
                    Some(version) => {
                        format!("version {} on {}", version.escape_debug(), servers[side])
                    }
                    None => servers[side].clone(),
                });
                for difference in &seen.differences {
                    let title = format!(
                        "`{}` of `{}`",
                        difference.tensor.escape_debug(),
                        tap.model.escape_debug()
                    );
                    _ = writeln!(report, "\n{title}: {} against {}", sides[0], sides[1]);
                    report.push_str(&difference.report(inputs));
                    panels.push(Panel {
                        title,
                        sides: sides.clone(),
                        difference,
                    });
                }
            }
            // The summary counts only those of the job's own side.
            for ((model, tensor), losses) in &theirs.losses {
                _ = writeln!(
                    report,
                    "\n`{}` of `{}`, as converted for {}: {} overflowed, {} not finite",
                    tensor.escape_debug(),
                    model.escape_debug(),
                    servers[1],
                    losses.overflowed,
                    losses.not_finite
                );
            }
        }
        Findings {
            report,
            failure: self
                .save(&panels)
                .err()
                .into_iter()
                .chain(self.verdict(&panels))
                .reduce(|a, b| format!("{a}; {b}")),
            needs_all_events: self.flags.tolerance.is_some(),
        }
    }

    fn save(&self, panels: &[Panel<'_>]) -> Result<(), String> {
        let Some(path) = &self.flags.plot else {
            return Ok(());
        };
        let saved = plot::draw(panels).and_then(|svg| Ok(fs::write(path, svg)?));
        saved.map_err(|error| format!("cannot write {}: {error}", path.display()))
    }

    fn verdict(&self, panels: &[Panel<'_>]) -> Option<String> {
        let tolerance = self.flags.tolerance?;
        let compared: u64 = panels.iter().map(|panel| panel.difference.count()).sum();
        let past: u64 = panels
            .iter()
            .map(|panel| panel.difference.past_tolerance)
            .sum();
        if compared == 0 {
            Some("no value was compared, so --tolerance has shown nothing".to_owned())
        } else {
            (past > 0)
                .then(|| format!("{past} of {compared} values differ by more than {tolerance}"))
        }
    }

    pub(crate) async fn close(&self) {
        if let Some(second) = self.second.clone() {
            second.close().await;
        }
    }
}

impl Findings {
    /// How the job ends, if it would otherwise end with `stop`.
    pub(crate) fn overrule(self, stop: Stop) -> Stop {
        match (stop, self.failure) {
            (Stop::Finished | Stop::PipeClosed, Some(failure)) => Stop::Failed(failure),
            (Stop::PipeClosed, None) if self.needs_all_events => {
                Stop::Failed("the results' pipe closed before all events were compared".to_owned())
            }
            (stop, _) => stop,
        }
    }
}

fn second_client(flags: &WatchFlags, own: &Settings) -> Result<Client> {
    let mut file = SettingsFile::over(own.clone());
    file.set_flag("--compare", "servers", flags.compare.as_slice())?;
    file.set_flag(
        "--compare-version",
        "model_version",
        flags.compare_version.as_slice(),
    )?;
    let mut settings = file.settings();
    if flags.compare.is_some() {
        // The fallback would agree with itself, and pass for the server that was named.
        settings.fallback = None;
    }
    Client::new(settings)
}
