//! Loads and runs an ONNX file: on ONNX Runtime if its library is named, and otherwise on rten.

mod built_in;
mod onnx_runtime;

use std::fmt::Debug;
use std::process;
use std::sync::Arc;

use sonic_repository::network::Network;

pub(crate) use self::onnx_runtime::forbid_telemetry;
pub use self::onnx_runtime::use_onnx_runtime;
use crate::array::Array;
use crate::engine::Fault;
use crate::threads::Threads;

/// A loaded network, which any number of threads may run at once.
pub(crate) trait Runner: Debug + Send + Sync {
    /// Blocks while computing `outputs`. Tensors have the network's own names and datatypes, and a
    /// fault counts its position in the arguments.
    fn run(
        &self,
        inputs: &[(&str, Array)],
        outputs: &[&str],
        threads: &Threads,
    ) -> Result<Vec<Array>, Fault>;

    /// Whether a run never spreads over several threads.
    fn has_one_thread(&self) -> bool {
        false
    }

    /// The engine's name and version.
    fn engine(&self) -> &'static str;

    /// The value that the file's metadata has for `key`.
    fn metadata(&self, key: &str) -> Option<String>;
}

/// Whether a network's weights stay in the cache, and so do its layers' values for a few entries.
pub(crate) fn is_small(network: &Network) -> bool {
    const MOST_BYTES: u64 = 2 << 20;
    let file = network.file.path.metadata();
    network.weight_files.is_empty() && file.is_ok_and(|own| own.len() <= MOST_BYTES)
}

/// What a [`Network`] keeps once it has been loaded.
struct Kept {
    /// The child of a fork loads anew, since a thread that it lacks may have held the engine's locks.
    process: u32,
    runner: Arc<dyn Runner>,
}

/// Loads a network so that it computes what its file says, unless that has been done.
pub(crate) fn load(network: &Network) -> Result<Arc<dyn Runner>, String> {
    let process = process::id();
    let kept = (network.loaded.get()).and_then(|own| own.downcast_ref::<Kept>());
    if let Some(kept) = kept.filter(|kept| kept.process == process) {
        return Ok(Arc::clone(&kept.runner));
    }
    let runner: Arc<dyn Runner> = match onnx_runtime::library()? {
        Some(library) => Arc::new(onnx_runtime::OnnxRuntime::load(library, network)?),
        None => Arc::new(built_in::Rten::load(network)?),
    };
    network.loaded.get_or_init(|| {
        let runner = Arc::clone(&runner);
        Arc::new(Kept { process, runner })
    });
    Ok(runner)
}
