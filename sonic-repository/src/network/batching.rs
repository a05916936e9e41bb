//! Decides whether a network's first axis is a batch.
//!
//! Triton takes any variable first axis for one. But a server joins and a client splits batches, so
//! that changes the results of a network whose first axis counts, say, the nodes of one graph.

use sonic_schema::Diagnostic;
use sonic_text::quoted;

use super::interface::{Network, Port};
use super::local::Host;

/// What Triton gives a model that can batch, unless it is started with another default.
const TRITON_MAX_BATCH_SIZE: i32 = 4;

/// A local engine needs no limit of its own, since its callers bound a request by its bytes.
const LOCAL_MAX_BATCH_SIZE: i32 = 65_536;

/// What a trial showed about the rows of a network's first axis.
pub enum Rows {
    /// No row affected another.
    Independent,
    /// A row of the output of this name depended on the others.
    Mixed(String),
    /// The trial showed nothing, for this reason.
    Unknown(String),
}

/// What was decided about the first axis.
pub struct Batching {
    pub(super) max_batch_size: i32,
    /// Says what was decided, and why.
    pub(crate) warning: Diagnostic,
    /// Whether a trial showed that Triton's own assumption would be wrong.
    pub mixes_rows: bool,
    /// Whether the model may have lost a batch axis, for want of a trial that shows one.
    pub(crate) is_in_doubt: bool,
}

/// `asked` is the user's `max_batch_size`.
pub(super) fn batching(
    network: &Network,
    asked: Option<i32>,
    trial: fn(&Network) -> Rows,
    host: Host,
) -> Result<Batching, Diagnostic> {
    let file = network.shown();
    let say =
        |what: &str| Diagnostic::warning(format!("the config is completed from {file}, {what}"));
    let none = |why: &str| say(&format!("with no batch axis, since {why}"));
    let batch = |size: i32, why: &str| {
        say(&format!(
            "with each tensor's first axis as the batch, of up to {size} entries{why}"
        ))
    };
    let by_default = |why| {
        let size = match host {
            Host::Triton => TRITON_MAX_BATCH_SIZE,
            Host::Local(_) => LOCAL_MAX_BATCH_SIZE,
        };
        let help = "`--max-batch-size N` sets another limit, and 0 makes it an ordinary axis";
        (size, batch(size, why).help(help))
    };
    let (mut mixes_rows, mut is_in_doubt) = (false, false);
    let (max_batch_size, warning) = match (asked, obstacle(network)) {
        (Some(0), _) => (0, say("with no batch axis")),
        (None, Some(obstacle)) => (0, none(&obstacle)),
        (Some(size), Some(obstacle)) => {
            let problem = format!("max_batch_size is {size}, but {file} cannot batch: {obstacle}");
            return Err(Diagnostic::error(problem).help(
                "leave it unset, or export the network with a variable first axis on every tensor",
            ));
        }
        (Some(size), None) => (size, batch(size, "")),
        (None, None) if network.inputs.iter().all(is_named_batch) => {
            by_default(", since the network calls it that")
        }
        (None, None) => match trial(network) {
            Rows::Independent => by_default(", since no entry affected another in a trial"),
            Rows::Mixed(output) => {
                mixes_rows = true;
                let output = quoted(&output);
                let why =
                    format!("in a trial, a row of output {output} depended on the other rows");
                let help = "give Triton the completed config, since by itself it would take the \
                    first axis for a batch";
                (0, none(&why).help(help))
            }
            // An encoder of categories takes no made-up values.
            Rows::Unknown(_) if network.is_estimator => {
                by_default(", since an estimator answers each row by itself")
            }
            Rows::Unknown(why) => {
                is_in_doubt = true;
                let why = format!("no trial could show that the first axis is one: {why}");
                let help = "if that axis counts independent entries, give `--max-batch-size N`";
                (0, none(&why).help(help))
            }
        },
    };
    Ok(Batching {
        max_batch_size,
        warning,
        mixes_rows,
        is_in_doubt,
    })
}

/// Why the network cannot batch at all.
fn obstacle(network: &Network) -> Option<String> {
    network.ports().find_map(|(side, port)| {
        let why = match port.tensor.as_ref().ok()?.shape.as_ref()?.first() {
            Some(-1) => return None,
            Some(size) => format!("has a first axis of the fixed size {size}"),
            None => "is a scalar".to_owned(),
        };
        Some(format!("{side} {} {why}", quoted(&port.name)))
    })
}

fn is_named_batch(port: &Port) -> bool {
    let first = port.tensor.iter().find_map(|own| own.axis_names.first());
    first.is_some_and(|name| name.to_lowercase().contains("batch"))
}
