//! What Triton checks in every config once it has parsed.
//!
//! The local fallback applies these rules too. Those on backends, versions, sequences and
//! ensembles are for `sonic-codegen check` alone, and live there.

use std::path::PathBuf;

use super::{Config, DeclaredTensor, scheduling};
use crate::diagnostic::{Report, quoted};
use crate::{Diagnostic, Diagnostics, Side};

pub(super) const ONLY_TENSORRT: &str = "remove it; only TensorRT has a use for it";

pub(crate) const AUTO_COMPLETE: &str = "`sonic-codegen inspect --pbtxt MODEL` prints a whole config \
    for an .onnx file or a model's folder that has one; with `--from-server ADDR`, for any model on a server";

/// What the rules need to know of a model's backend. The default goes by the config alone.
#[derive(Clone, Copy, Debug, Default)]
pub struct BackendTraits {
    /// Whether the platform is `tensorrt_plan`, once Triton has filled it in.
    pub is_tensorrt: Option<bool>,
    /// Whether the backend may fill in what a tensor lacks.
    pub completes_tensors: bool,
}

impl Config {
    /// Checks the rules that Triton has for every model, whether or not we can type it.
    ///
    /// # Errors
    ///
    /// Every rule that the config breaks.
    pub fn check_load_rules(&self) -> Result<(), Diagnostics> {
        let mut report = Report::default();
        self.report_load_rules(BackendTraits::default(), &mut report);
        report.finish().map(drop)
    }

    /// As [`check_load_rules`](Self::check_load_rules), for a caller who knows the backend.
    pub fn report_load_rules(&self, backend: BackendTraits, report: &mut Report) {
        let name = self.root.set("name");
        if let Some(name) = name.filter(|name| name.text() != self.folder_name) {
            let (written, folder) = (quoted(name.text()), quoted(&self.folder_name));
            let message = format!("the model is named {written}, but its folder is {folder}");
            let help = "Triton needs them to be the same; without a `name` it takes the folder's";
            report.push(self.error(&name.span, message).help(help));
        }
        self.check_signature(backend, report);
        for output in self.outputs() {
            // Triton also reads labels from outside the model's folder, which typing does not.
            let name = output.label_filename.unwrap_or_default();
            if !self.folder().join(name.trim_start_matches('/')).is_file() {
                report.check(self.label_file(&output));
            }
        }
        scheduling::check(self, backend, report);
    }

    /// The rules on what clients see, without which there is nothing to type.
    pub(crate) fn check_signature(&self, backend: BackendTraits, report: &mut Report) {
        let size = self.root.get("max_batch_size");
        if let Some(size) = size.filter(|size| size.integer() < 0) {
            let error = self.error(&size.span, "`max_batch_size` cannot be negative");
            report.push(error.help("0 means that tensors have no batch axis"));
        }
        let batches = self.max_batch_size() != 0;
        let is_tensorrt = backend.is_tensorrt.unwrap_or(self.is_tensorrt());
        for tensor in [self.inputs(), self.outputs()].iter().flatten() {
            if !backend.completes_tensors {
                self.check_complete(tensor, report);
            }
            if self.check_sizes(tensor, report) {
                report.check(check_reshape(tensor, batches));
            }
            report.check(check_format(tensor));
            for flag in ["is_shape_tensor", "is_non_linear_format_io"] {
                if let Some(entry) = tensor.fields().set(flag).filter(|_| !is_tensorrt) {
                    let message =
                        format!("{tensor} sets `{flag}`, which needs the platform `tensorrt_plan`");
                    report.push(self.error(&entry.span, message).help(ONLY_TENSORRT));
                }
            }
        }
    }

    pub(super) fn is_tensorrt(&self) -> bool {
        self.platform() == "tensorrt_plan" || self.backend() == "tensorrt"
    }

    fn check_complete(&self, tensor: &DeclaredTensor<'_>, report: &mut Report) {
        let missing = [
            tensor.name.is_empty().then_some("`name`"),
            (tensor.fields().set("data_type").is_none()).then_some("`data_type`"),
            tensor.dims.is_empty().then_some("`dims`"),
        ];
        let missing: Vec<_> = missing.into_iter().flatten().collect();
        if !missing.is_empty() {
            let message = format!("{tensor} has no {}", missing.join(" and no "));
            let help = match tensor.reshape {
                Some(_) if missing == ["`dims`"] => {
                    "a `reshape` does not replace them; a scalar has `dims: [ 1 ]`"
                }
                _ => AUTO_COMPLETE,
            };
            report.push(self.error(&tensor.span(), message).help(help));
        }
    }

    /// Whether there are `dims`, and every size in them and in `reshape` is legal.
    fn check_sizes(&self, tensor: &DeclaredTensor<'_>, report: &mut Report) -> bool {
        let fields = tensor.fields();
        let reshape = fields.message("reshape");
        let sizes = fields.all("dims").chain(reshape.all("shape"));
        let mut are_legal = !tensor.dims.is_empty();
        for size in sizes.filter(|size| size.integer() < -1 || size.integer() == 0) {
            let message = format!("{tensor} has a dimension of {}", size.integer());
            let help = "a dimension is at least 1, or -1 for any size";
            report.push(self.error(&size.span, message).help(help));
            are_legal = false;
        }
        are_legal
    }

    /// The path of an output's label file, if it names one.
    pub(crate) fn label_file(
        &self,
        output: &DeclaredTensor<'_>,
    ) -> Result<Option<PathBuf>, Diagnostic> {
        let Some(name) = output.label_filename else {
            return Ok(None);
        };
        if let Some(path) = self.file(name).filter(|path| path.is_file()) {
            return Ok(Some(path));
        }
        let name = quoted(name);
        let message = format!("the label file {name} is not in the model's folder");
        Err(output.error("label_filename", message))
    }
}

fn check_reshape(tensor: &DeclaredTensor<'_>, batches: bool) -> Result<(), Diagnostic> {
    let Some(reshape) = &tensor.reshape else {
        return Ok(());
    };
    if reshape.is_empty() && !batches {
        let message = format!("{tensor} is reshaped to a scalar, which needs a batch axis");
        let help = "set `max_batch_size`, or remove the `reshape`";
        return Err(tensor.error("reshape", message).help(help));
    }
    let message = match (&fixed_runs(&tensor.dims)[..], &fixed_runs(reshape)[..]) {
        (from, to) if from == to => return Ok(()),
        ([from], [to]) => format!("`reshape` turns the {from} elements of {tensor} into {to}"),
        (from, to) if from.len() != to.len() => {
            format!("`reshape` and `dims` of {tensor} need equally many -1s")
        }
        _ => format!("`reshape` changes the number of elements between the -1s of {tensor}"),
    };
    let error = tensor.error("reshape", message);
    Err(tensor.label(error, "dims", "the shape that clients use"))
}

fn check_format(tensor: &DeclaredTensor<'_>) -> Result<(), Diagnostic> {
    let rank = tensor.dims.len();
    let is_image = tensor.side == Side::Input && matches!(tensor.fields().integer("format"), 1 | 2);
    if is_image && rank != 3 {
        let message = format!("an image format needs 3 `dims`, but {tensor} has {rank}");
        let help = "give channels, height and width in `dims`, or remove the `format`";
        return Err(tensor.error("format", message).help(help));
    }
    Ok(())
}

/// The number of elements in each run of fixed dimensions between -1s.
fn fixed_runs(shape: &[i64]) -> Vec<i64> {
    let product = |run: &[i64]| run.iter().copied().fold(1, i64::saturating_mul);
    shape.split(|&size| size == -1).map(product).collect()
}
