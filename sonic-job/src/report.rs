//! All that a job says on stderr: warnings, the progress bar and the summary.

use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use sonic_client::Stats;
use tracing::Level;
use tracing_subscriber::Registry;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};

use crate::outcome::{Outcome, Stop};

#[derive(Clone)]
pub(crate) struct Console {
    bar: ProgressBar,
    quiet: bool,
}

impl Console {
    /// Makes a console that becomes the `tracing` subscriber, unless the program has its own.
    pub(crate) fn new(quiet: bool) -> Self {
        let console = Self::unsubscribed(quiet);
        let writer = console.clone();
        let subscriber = tracing_subscriber::fmt()
            .with_max_level(if quiet { Level::WARN } else { Level::INFO })
            .with_writer(move || writer.clone())
            .event_format(Plain)
            .finish();
        _ = tracing::subscriber::set_global_default(subscriber);
        console
    }

    /// Leaves the subscriber alone, as a job inside another program must.
    pub(crate) fn unsubscribed(quiet: bool) -> Self {
        let bar = ProgressBar::hidden();
        Self { bar, quiet }
    }

    /// Shows the bar, if stderr is a terminal. Progress counts in bytes of the input files.
    pub(crate) fn start(&self, total: Option<u64>, position: u64) {
        if self.quiet || !io::stderr().is_terminal() {
            return;
        }
        let template = match total {
            Some(_) => "{wide_bar} {percent:>3}%  {msg}, {eta} left",
            None => "{spinner} {msg}",
        };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        self.bar.set_style(style);
        self.bar.set_length(total.unwrap_or(0));
        self.bar.set_position(position);
        self.bar.set_message("0 events");
        self.bar.reset_eta();
        self.bar.reset_elapsed();
        self.bar.set_draw_target(ProgressDrawTarget::stderr());
        self.bar.enable_steady_tick(Duration::from_millis(200));
    }

    pub(crate) fn advance(&self, events: u64, position: u64) {
        if !self.bar.is_hidden() {
            let rate = rate(events, self.bar.elapsed());
            self.bar.set_position(position);
            self.bar
                .set_message(format!("{} events, {rate}", HumanCount(events)));
        }
    }

    /// Writes results to stdout. If that is the bar's terminal, the bar makes way for them.
    pub(crate) fn print(&self, lines: &[u8]) -> io::Result<()> {
        if self.bar.is_hidden() || !io::stdout().is_terminal() {
            return io::stdout().write_all(lines);
        }
        self.bar.suspend(|| io::stdout().write_all(lines))
    }

    /// Tells how the job went. `batch_size` is the setting to advise, if any.
    pub(crate) fn summarise(
        &self,
        outcome: &Outcome,
        stats: &Stats,
        elapsed: Duration,
        batch_size: Option<usize>,
    ) {
        self.bar.finish_and_clear();
        if matches!(outcome.stop, Stop::PipeClosed) {
            return;
        }
        if !self.quiet {
            self.say(&summary(outcome, stats, elapsed, batch_size).join("\n"));
        }
        if let Some(path) = &outcome.rejects {
            let (count, path) = (outcome.total.rejected, path.display());
            tracing::warn!("{path} has the rejected events ({count}), with the reasons");
        }
        if let count @ 1.. = outcome.total.not_finite {
            tracing::warn!("some results ({count}) have a number that is NaN or infinite");
        }
        if let Some(path) = outcome.resumable.as_deref().map(Path::display)
            && let Stop::Signal(_) | Stop::BadEvent(..) | Stop::Failed(_) = outcome.stop
        {
            tracing::info!("the results so far are saved; --resume continues {path}");
        }
    }

    /// Gives the exit status. `scrub` takes tokens out of a failure, which may quote an argument.
    pub(crate) fn end(&self, stop: &Stop, scrub: impl FnOnce(String) -> String) -> u8 {
        self.bar.finish_and_clear();
        let (last_words, status) = match (stop, stop.error()) {
            (Stop::Failed(_), Some(reason)) => (format!("error: {}", scrub(reason)), 1),
            (_, Some(reason)) => (format!("error: {reason}"), 1),
            (Stop::Signal(number), _) => ("interrupted".to_owned(), 128 + number),
            _ => return 0,
        };
        self.say(&last_words);
        status
    }

    /// Prints a line. Unlike `eprintln!`, it does not panic if stderr is closed.
    pub(crate) fn say(&self, line: &str) {
        _ = self.clone().write_all(format!("{line}\n").as_bytes());
    }
}

impl Write for Console {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A job goes on when nobody reads its messages.
        _ = self.bar.suspend(|| io::stderr().write_all(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `warning: text`, with no time or module.
struct Plain;

impl FormatEvent<Registry, DefaultFields> for Plain {
    fn format_event(
        &self,
        context: &FmtContext<'_, Registry, DefaultFields>,
        mut line: Writer<'_>,
        event: &tracing::Event<'_>,
    ) -> fmt::Result {
        line.write_str(match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "note: ",
        })?;
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}

fn summary(
    outcome: &Outcome,
    stats: &Stats,
    elapsed: Duration,
    batch_size: Option<usize>,
) -> Vec<String> {
    let mut lines = Vec::new();
    let mut row = |label: &str, value: String| lines.push(format!("{label:<11}{value}"));

    let (total, resumed) = (outcome.total, outcome.resumed);
    let (written, dropped, rejected) = (total.written, total.dropped, total.rejected);
    let fates = format!("{written} written, {dropped} dropped, {rejected} rejected");
    row("events", format!("{} ({fates})", total.events()));
    if resumed > 0 {
        let note = "the rest is about this run";
        row("resumed", format!("after event {resumed}; {note}"));
    }
    let rate = rate(total.events() - resumed, elapsed);
    row("rate", format!("{rate} over {elapsed:.2?}"));
    let [median, p99, max] = [50.0, 99.0, 100.0].map(|share| stats.latency(share));
    let latency = format!("{median:.1?} median, {p99:.1?} p99, {max:.1?} max");
    row("latency", latency);
    let [sent, received] = [stats.bytes_sent, stats.bytes_received].map(HumanBytes);
    let retries = stats.retries;
    let traffic = format!("{retries} retries, {sent} sent, {received} received");
    row("requests", format!("{} ({traffic})", stats.requests));
    if stats.hedges + stats.probes > 0 {
        let (hedges, probes) = (stats.hedges, stats.probes);
        row("of those", format!("{hedges} hedges, {probes} probes"));
    }
    let servers = (stats.served_by.iter()).map(|(server, count)| format!("{server}: {count}"));
    row("served by", list(servers));
    if !stats.engines.is_empty() {
        row("engine", list(stats.engines.iter().cloned()));
    }
    for mixed in stats.mixed_converters() {
        row("converters", mixed);
    }
    let losses = stats.losses.iter().map(|((model, tensor), losses)| {
        let (over, odd) = (losses.overflowed, losses.not_finite);
        format!("`{tensor}` of `{model}`: {over} overflowed, {odd} not finite")
    });
    row("overflows", format!("{} (inputs only)", list(losses)));
    row("not finite", format!("{} results", total.not_finite));
    if let Some(size) = batch_size {
        let advice = "would merge these small requests, which is much faster but may change results' last bits";
        row("advice", format!("`--set batch_size={size}` {advice}"));
    }
    lines
}

fn list(items: impl Iterator<Item = String>) -> String {
    let joined = items.reduce(|all, next| format!("{all}; {next}"));
    joined.unwrap_or_else(|| "none".to_owned())
}

#[expect(clippy::cast_precision_loss, reason = "few digits are shown")]
fn rate(events: u64, elapsed: Duration) -> String {
    let rate = events as f64 / elapsed.as_secs_f64().max(1e-9);
    format!("{rate:.1} events/s")
}
