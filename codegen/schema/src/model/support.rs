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
        (None, None) => "inputs or outputs",
        (None, Some(_)) => "inputs",
        (Some(_), None) => "outputs",
        (Some(_), Some(_)) => return,
    };
    let error = config.error(&(0..0), format!("the config declares no {missing}"));
    report.push(error.help(AUTO_COMPLETE));
}

/// Checks the tensors that one side of a call would carry.
pub(super) fn check_tensors(
    target: Target,
    side: Side,
    tensors: &[DeclaredTensor<'_>],
    report: &mut Report,
) {
    let mut total = Some(0);
    for tensor in tensors {
        report.check(check_tensor(tensor));
        report.check(check_datatype(target, tensor));
        let bytes = report.check(smallest_size(tensor)).unwrap_or(0);
        let bytes = if tensor.optional { 0 } else { bytes };
        total = total.map(|total| total + bytes);
        if let Some(bytes) = total.take_if(|total| *total > MAX_ENTRY_BYTES) {
            let message = format!(
                "with {tensor}, one entry's {side}s take {bytes} bytes, past the limit of 2 GiB"
            );
            report.push(tensor.error("dims", message));
        }
    }
}

fn check_tensor(tensor: &DeclaredTensor<'_>) -> Result<(), Diagnostic> {
    if tensor.fields().set("is_shape_tensor").is_some() {
        return Err(tensor.error("is_shape_tensor", "shape tensors are not supported yet"));
    }
    if let (Some(written), None) = (tensor.fields().set("data_type"), tensor.datatype) {
        let number = written.integer();
        let message = format!("{tensor} has the `data_type` {number}, which is no known type");
        return Err(tensor.error("data_type", message));
    }
    if tensor.name.contains(char::REPLACEMENT_CHARACTER) {
        let message = format!("the name of {tensor} is not UTF-8, so gRPC cannot carry it");
        return Err(tensor.error("name", message));
    }
    if tensor.dims.len() > MAX_RANK {
        let message = format!("{tensor} has more dimensions than the limit of {MAX_RANK}");
        return Err(tensor.error("dims", message));
    }
    Ok(())
}

fn check_datatype(target: Target, tensor: &DeclaredTensor<'_>) -> Result<(), Diagnostic> {
    let refused = |datatype| Some((datatype, target.refusal_of(datatype)?));
    let Some((datatype, reason)) = tensor.datatype.and_then(refused) else {
        return Ok(());
    };
    let message = format!("{tensor} is {datatype}, and {reason}");
    let help = match tensor.side {
        Side::Input => "`bindings --target cpp` types it for another client",
        Side::Output => "ask for the other outputs only, with `--outputs`",
    };
    Err(tensor.error("data_type", message).help(help))
}

/// The bytes of one entry, with every variable dimension at 1 and every string empty.
fn smallest_size(tensor: &DeclaredTensor<'_>) -> Result<i64, Diagnostic> {
    let element = tensor.datatype.map_or(1, |own| own.size().unwrap_or(4));
    let mut sizes = tensor.dims.iter().copied().filter(|&size| size > 0);
    let element = i64::try_from(element).ok();
    let bytes = element.and_then(|element| sizes.try_fold(element, i64::checked_mul));
    let message = match bytes {
        Some(bytes @ ..=MAX_ENTRY_BYTES) => return Ok(bytes),
        Some(bytes) => {
            format!("one entry of {tensor} takes {bytes} bytes, past the limit of 2 GiB")
        }
        None => format!("the size of {tensor} overflows, far past the limit of 2 GiB an entry"),
    };
    Err(tensor.error("dims", message))
}
