//! Configs that Triton loads, but that a typed client cannot use.

use crate::config::rules::AUTO_COMPLETE;
use crate::diagnostic::Report;
use crate::{Config, DeclaredTensor, Diagnostic, Side, Target};

/// gRPC's limit on one message.
const MAX_ENTRY_BYTES: i64 = i32::MAX as i64;

/// Nested arrays much deeper than this exhaust rustc's recursion limit.
const MAX_RANK: usize = 64;

pub(super) fn check(config: &Config, report: &mut Report) {
    let root = config.root();
    let missing = match (root.get("input"), root.get("output")) {
        (None, None) => Some("inputs or outputs"),
        (None, Some(_)) => Some("inputs"),
        (Some(_), None) => Some("outputs"),
        (Some(_), Some(_)) => None,
    };
    if let Some(missing) = missing {
        let error = config.error(&(0..0), format!("the config declares no {missing}"));
        report.push(error.help(AUTO_COMPLETE));
    }
}

/// Checks the tensors that one side of a call would carry.
pub(super) fn check_tensors(
    config: &Config,
    target: Target,
    side: Side,
    tensors: &[DeclaredTensor<'_>],
    report: &mut Report,
) {
    let mut total = Some(0);
    for tensor in tensors {
        report.check(check_tensor(config, tensor));
        report.check(check_datatype(config, target, tensor));
        let bytes = report.check(smallest_size(config, tensor)).unwrap_or(0);
        let bytes = if tensor.optional { 0 } else { bytes };
        total = total.map(|total| total + bytes);
        if let Some(bytes) = total.take_if(|total| *total > MAX_ENTRY_BYTES) {
            let message = format!(
                "with {tensor}, one entry's {side}s take {bytes} bytes, past the limit of 2 GiB"
            );
            report.push(config.error(&tensor.span_of("dims"), message));
        }
    }
}

fn check_tensor(config: &Config, tensor: &DeclaredTensor<'_>) -> Result<(), Diagnostic> {
    let refuse = |field, message: String| Err(config.error(&tensor.span_of(field), message));
    if tensor.fields().set("is_shape_tensor").is_some() {
        return refuse(
            "is_shape_tensor",
            "shape tensors are not supported yet".to_owned(),
        );
    }
    if let (Some(written), None) = (tensor.fields().set("data_type"), tensor.datatype) {
        let number = written.integer();
        return refuse(
            "data_type",
            format!("{tensor} has the `data_type` {number}, which is no known type"),
        );
    }
    if tensor.name.contains(char::REPLACEMENT_CHARACTER) {
        return refuse(
            "name",
            format!("the name of {tensor} is not UTF-8, so gRPC cannot carry it"),
        );
    }
    if tensor.dims.len() > MAX_RANK {
        return refuse(
            "dims",
            format!("{tensor} has more dimensions than the limit of {MAX_RANK}"),
        );
    }
    Ok(())
}

fn check_datatype(
    config: &Config,
    target: Target,
    tensor: &DeclaredTensor<'_>,
) -> Result<(), Diagnostic> {
    let refused = |datatype| Some((datatype, target.refusal_of(datatype)?));
    let Some((datatype, reason)) = tensor.datatype.and_then(refused) else {
        return Ok(());
    };
    let message = format!("{tensor} is {datatype}, and {reason}");
    let help = match tensor.side {
        Side::Input => "`bindings --target cpp` types it for another client",
        Side::Output => "ask for the other outputs only, with `--outputs`",
    };
    Err(config
        .error(&tensor.span_of("data_type"), message)
        .help(help))
}

/// The bytes of one entry, with every variable dimension at 1 and every string empty.
fn smallest_size(config: &Config, tensor: &DeclaredTensor<'_>) -> Result<i64, Diagnostic> {
    let element = tensor
        .datatype
        .map_or(1, |datatype| datatype.size().unwrap_or(4));
    let mut sizes = tensor.dims.iter().copied().filter(|&size| size > 0);
    let bytes = i64::try_from(element)
        .ok()
        .and_then(|element| sizes.try_fold(element, i64::checked_mul));
    let message = match bytes {
        Some(bytes @ ..=MAX_ENTRY_BYTES) => return Ok(bytes),
        Some(bytes) => {
            format!("one entry of {tensor} takes {bytes} bytes, past the limit of 2 GiB")
        }
        None => format!("the size of {tensor} overflows, far past the limit of 2 GiB an entry"),
    };
    Err(config.error(&tensor.span_of("dims"), message))
}
