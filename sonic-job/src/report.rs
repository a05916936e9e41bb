//! All that a job says on stderr: warnings, the progress bar and the summary.

use std::fmt::{self, Write as _};
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use tracing::{Level, Subscriber};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, format};
use tracing_subscriber::registry::LookupSpan;

use crate::write::{Outcome, Stop};
use sonic_client::Stats;

#[derive(Clone)]
pub(crate) struct Console {
    bar: ProgressBar,
    quiet: bool,
}

impl Console {
    /// Also becomes the `tracing` subscriber, unless the program has its own.
    pub(crate) fn new(quiet: bool) -> Self {
        let bar = ProgressBar::hidden();
        let console = Self { bar, quiet };
        let writer = console.clone();
        let subscriber = tracing_subscriber::fmt()
            .with_max_level(if quiet { Level::WARN } else { Level::INFO })
            .with_writer(move || writer.clone())
            .event_format(Plain)
            .finish();
        _ = tracing::subscriber::set_global_default(subscriber);
        console
    }

    /// For a job inside another program, which has the subscriber and the terminal.
    #[cfg(feature = "host")]
    pub(crate) fn silent() -> Self {
        Self {
            bar: ProgressBar::hidden(),
            quiet: true,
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

    pub(crate) fn advance(&self, events: u64, position: u64) {
        if !self.bar.is_hidden() {
            let rate = rate(events, self.bar.elapsed());
            self.bar.set_position(position);
            self.bar
                .set_message(format!("{} events, {rate}", HumanCount(events)));
        }
    }

    /// Takes the bar off the terminal while something else is written to it.
    pub(crate) fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        self.bar.suspend(write)
    }

    /// `batch_size` is the setting to advise, if any.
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
            self.say(summary(outcome, stats, elapsed, batch_size).trim_end());
        }
        if let Some(path) = &outcome.rejects {
            let (count, path) = (outcome.total.rejected, path.display());
            tracing::warn!("{path} has the rejected events ({count}), with the reasons");
        }
        if outcome.total.not_finite > 0 {
            let count = outcome.total.not_finite;
            tracing::warn!("some results ({count}) have a number that is NaN or infinite");
        }
        if let (Some(path), Stop::Signal(_) | Stop::BadEvent { .. } | Stop::Failed(_)) =
            (&outcome.resumable, &outcome.stop)
        {
            tracing::info!(
                "the results so far are saved; --resume continues {}",
                path.display()
            );
        }
    }

    /// Gives the exit status.
    pub(crate) fn end(&self, stop: &Stop) -> u8 {
        self.bar.finish_and_clear();
        match (stop, stop.error()) {
            (_, Some(reason)) => {
                self.say(&format!("error: {reason}"));
                1
            }
            (Stop::Signal(number), _) => {
                self.say("interrupted");
                128 + number
            }
            _ => 0,
        }
    }

    /// Unlike `eprintln!`, this does not panic if stderr is closed.
    pub(crate) fn say(&self, line: &str) {
        _ = self.clone().write_all(format!("{line}\n").as_bytes());
    }
}

impl Write for Console {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A job goes on when nobody reads its messages.
        _ = self.suspend(|| io::stderr().write_all(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `warning: text`, with no time or module.
struct Plain;

impl<S, N> FormatEvent<S, N> for Plain
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: format::Writer<'_>,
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
) -> String {
    let mut text = String::new();
    let mut row = |label: &str, value: fmt::Arguments<'_>| _ = writeln!(text, "{label:<11}{value}");
    let list = |items: Vec<String>| match items.as_slice() {
        [] => "none".to_owned(),
        _ => items.join("; "),
    };

    let (total, events) = (outcome.total, outcome.total.events() - outcome.resumed);
    row(
        "events",
        format_args!(
            "{} ({} written, {} dropped, {} rejected)",
            total.events(),
            total.written,
            total.dropped,
            total.rejected
        ),
    );
    if outcome.resumed > 0 {
        row(
            "resumed",
            format_args!(
                "after event {}; the rest is about this run",
                outcome.resumed
            ),
        );
    }
    row(
        "rate",
        format_args!("{} over {elapsed:.2?}", rate(events, elapsed)),
    );
    let [median, slow, slowest] = [50.0, 99.0, 100.0].map(|share| stats.latency(share));
    row(
        "latency",
        format_args!("{median:.1?} median, {slow:.1?} p99, {slowest:.1?} max"),
    );
    row(
        "requests",
        format_args!(
            "{} ({} retries, {} sent, {} received)",
            stats.requests,
            stats.retries,
            HumanBytes(stats.bytes_sent),
            HumanBytes(stats.bytes_received)
        ),
    );
    if stats.hedges + stats.probes > 0 {
        let (hedges, probes) = (stats.hedges, stats.probes);
        row("of those", format_args!("{hedges} hedges, {probes} probes"));
    }
    let servers = stats
        .served_by
        .iter()
        .map(|(server, count)| format!("{server}: {count}"));
    row("served by", format_args!("{}", list(servers.collect())));
    for mixed in stats.mixed_converters() {
        row("converters", format_args!("{mixed}"));
    }
    let losses = stats.losses.iter().map(|((model, tensor), losses)| {
        let (over, odd) = (losses.overflowed, losses.not_finite);
        format!("`{tensor}` of `{model}`: {over} overflowed, {odd} not finite")
    });
    row(
        "overflows",
        format_args!("{} (inputs only)", list(losses.collect())),
    );
    row("not finite", format_args!("{} results", total.not_finite));
    if let Some(size) = batch_size {
        let advice = "would merge these small requests, which is much faster but may change results' last bits";
        row("advice", format_args!("`--set batch_size={size}` {advice}"));
    }
    text
}

#[expect(
    clippy::cast_precision_loss,
    reason = "a rate is shown to a few digits"
)]
fn rate(events: u64, elapsed: Duration) -> String {
    format!(
        "{:.1} events/s",
        events as f64 / elapsed.as_secs_f64().max(1e-9)
    )
}
