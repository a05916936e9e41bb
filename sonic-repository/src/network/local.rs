//! Takes a network as its exporter wrote it, where Triton would want it exported again.

use std::fs;

use sonic_schema::{Datatype, Diagnostic};

use super::interface::{Network, Port, TensorType};
use super::locate::NetworkFile;
use super::zipmap::unzip;

/// Loads a network, and gives the shapes that its outputs had in each of some runs on inputs of
/// different sizes. There are no runs if it takes no made-up values.
pub type Measure = fn(&Network) -> Result<Vec<Vec<Vec<usize>>>, String>;

/// What will run a network.
#[derive(Clone, Copy)]
pub enum Host {
    /// Triton, whose rules and defaults hold.
    Triton,
    /// An engine in this process.
    Local(Measure),
}

impl NetworkFile {
    /// Reads the network for a local engine, to which a `ZipMap` is a tensor with labels.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or is no ONNX network.
    pub fn read_locally(&self) -> Result<Network, Diagnostic> {
        let mut network = self.read()?;
        if network.outputs.iter().all(|port| port.tensor.is_ok()) {
            return Ok(network);
        }
        let file = network.shown();
        let unreadable = |cause: String| Diagnostic::error(format!("cannot read {file}: {cause}"));
        let contents = fs::read(&self.path).map_err(|cause| unreadable(cause.to_string()))?;
        let unzipped = unzip(contents.into()).map_err(|cause| unreadable(cause.to_string()))?;
        let Some(unzipped) = unzipped else {
            return Ok(network);
        };
        let rows = network.rows();
        for (name, labels) in unzipped.outputs {
            for port in network.outputs.iter_mut().filter(|port| port.name == name) {
                port.tensor = Ok(TensorType {
                    datatype: Ok(Datatype::Fp32),
                    shape: Some(vec![rows, signed(labels.len())]),
                    axis_names: Vec::new(),
                });
            }
            network.labels.insert(name, labels);
        }
        network.rewritten = Some(unzipped.contents.into());
        Ok(network)
    }
}

impl Network {
    /// Replaces what the file declares of its outputs' shapes where runs contradict it, or where it
    /// says nothing. ONNX Runtime holds no output to its shape, so exporters get away with wrong ones.
    pub(super) fn correct_shapes(&mut self, measure: Measure) -> Result<(), Diagnostic> {
        let runs = measure(self)
            .map_err(|why| Diagnostic::error(format!("cannot run {}: {why}", self.shown())))?;
        let (is_estimator, rows) = (self.is_estimator, self.rows());
        for (position, Port { name, tensor }) in self.outputs.iter_mut().enumerate() {
            // Labels that are not one for each column would name the wrong scores.
            let (Ok(TensorType { shape, .. }), None) = (tensor, self.labels.get(name)) else {
                continue;
            };
            let seen: Vec<_> = runs.iter().map(|run| &run[position][..]).collect();
            if let Some(common) = common_shape(&seen) {
                *shape = Some(corrected(shape.as_deref(), &common, is_estimator));
            } else if let (true, Some([first, ..])) = (is_estimator, shape.as_deref_mut()) {
                *first = rows;
            }
        }
        Ok(())
    }

    /// The size of the first input's first axis, or -1.
    fn rows(&self) -> i64 {
        let tensor = self.inputs.first().and_then(|own| own.tensor.as_ref().ok());
        let shape = tensor.and_then(|own| own.shape.as_deref());
        if let Some([rows, _, ..]) = shape {
            *rows
        } else {
            -1
        }
    }
}

/// The sizes that all shapes have, with -1 where they differ. `None` unless they have one rank.
fn common_shape(shapes: &[&[usize]]) -> Option<Vec<i64>> {
    let first = shapes.first()?;
    let size = |(axis, &size): (usize, &usize)| {
        let is_steady = size > 0 && shapes.iter().all(|shape| shape[axis] == size);
        if is_steady { signed(size) } else { -1 }
    };
    let has_one_rank = shapes.iter().all(|shape| shape.len() == first.len());
    has_one_rank.then(|| first.iter().enumerate().map(size).collect())
}

/// A size that a few runs share may still depend on the values, as a number of detections does.
/// So it is taken as fixed only if the file says so too, or if the network is an estimator.
fn corrected(declared: Option<&[i64]>, seen: &[i64], is_estimator: bool) -> Vec<i64> {
    let declared = declared.filter(|own| own.len() == seen.len());
    let size = |(axis, &size): (usize, &i64)| {
        let is_said_fixed = declared.is_some_and(|own| own[axis] > 0);
        if is_said_fixed || is_estimator {
            size
        } else {
            -1
        }
    };
    seen.iter().enumerate().map(size).collect()
}

fn signed(size: usize) -> i64 {
    size.try_into().unwrap_or(-1)
}
