//! All that a job says on stderr: warnings, the progress bar and the summary.

use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use sonic_client::Stats;
use tracing::Level;
use tracing_subscriber::Registry;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};

use crate::outcome::{Outcome, Remedy, Stop, Totals};

#[derive(Clone)]
pub(crate) struct Console {
    bar: ProgressBar,
    quiet: bool,
    /// The events of this run.
    events: Arc<AtomicU64>,
    /// The bytes in the inputs of earlier outputs.
    position: u64,
}

/// What a summary tells of the requests of a run.
#[derive(Clone, Copy)]
pub(crate) struct Speed<'a> {
    pub(crate) stats: &'a Stats,
    pub(crate) elapsed: Duration,
    /// The setting to advise, if any.
    pub(crate) batch_size: Option<usize>,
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
        Self {
            bar: ProgressBar::hidden(),
            quiet,
            events: Arc::default(),
            position: 0,
        }
    }

    /// The console for an output whose inputs come after so many bytes.
    pub(crate) fn after(&self, position: u64) -> Self {
        Self {
            position,
            ..self.clone()
        }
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

    pub(crate) fn advance(&self, more: u64, position: u64) {
        if !self.bar.is_hidden() && more > 0 {
            let events = self.events.fetch_add(more, Ordering::Relaxed) + more;
            let rate = rate(events, self.bar.elapsed());
            self.bar.set_position(self.position + position);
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

    /// Tells how the job went. It had so many `files`, and lists the bad ones in `list`.
    pub(crate) fn summarise(
        &self,
        outcome: &Outcome,
        (files, list): (usize, &Path),
        speed: Option<Speed<'_>>,
    ) {
        self.bar.finish_and_clear();
        let Outcome {
            stop,
            totals,
            resumable,
        } = outcome;
        if matches!(stop, Stop::PipeClosed) {
            return;
        }
        if !self.quiet {
            self.say(&summary(totals, files, speed).join("\n"));
        }
        if let count @ 1.. = totals.bad_files.len() {
            tracing::warn!(
                "{} lists the skipped files ({count}), with the causes",
                list.display()
            );
        }
        if let Some((first, others)) = totals.rejects.split_first() {
            let count = totals.events.rejected;
            let subject = match others.len() {
                0 => format!("{first} has"),
                more => format!("{first} and {more} more like it have"),
            };
            tracing::warn!("{subject} the rejected events ({count}), with the reasons");
        }
        if let count @ 1.. = totals.events.not_finite {
            tracing::warn!("some results ({count}) have a number that is NaN or infinite");
        }
        if let Some(path) = resumable.as_deref().map(Path::display)
            && let Stop::Signal(_) | Stop::BadEvent(..) | Stop::Failed(_) = stop
        {
            let condition = match stop.remedy() {
                Some(Remedy::SkipEvents) => ", and with --on-error skip passes a bad event",
                Some(Remedy::SkipFiles) => ", and with --on-file-error skip passes a bad file",
                _ => "",
            };
            tracing::info!("the results so far are saved; --resume continues {path}{condition}");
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

fn summary(totals: &Totals, files: usize, speed: Option<Speed<'_>>) -> Vec<String> {
    let mut lines = Vec::new();
    let mut row = |label: &str, value: String| lines.push(format!("{label:<11}{value}"));

    let skipped = totals.bad_files.len();
    if files > 1 || skipped > 0 {
        row("files", format!("{files} ({skipped} skipped)"));
    }
    let (total, resumed) = (totals.events, totals.resumed);
    let (written, dropped, rejected) = (total.written, total.dropped, total.rejected);
    let fates = format!("{written} written, {dropped} dropped, {rejected} rejected");
    row("events", format!("{} ({fates})", total.events()));
    if resumed > 0 {
        let note = "the rest is about this run";
        row("resumed", format!("after event {resumed}; {note}"));
    }
    let Some(Speed {
        stats,
        elapsed,
        batch_size,
    }) = speed
    else {
        return lines;
    };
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
