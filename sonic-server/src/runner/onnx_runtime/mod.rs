//! Runs a network on ONNX Runtime.
//!
//! A run computes on its caller's thread alone, as in CMSSW. The library then has no threads to spin
//! or to lose in a fork, and the order of a forest's sum does not depend on the number of cores.

mod library;
mod values;

use std::ffi::CString;
use std::ptr::{self, NonNull};

use ort::AsPointer;
use ort::ep::CPU;
use ort::logging::LogLevel;
use ort::session::{Session, SessionInputValue};
use ort::value::DynValue;
use sonic_repository::network::{Network, Port};

use self::library::Library;
pub use self::library::use_onnx_runtime;
pub(crate) use self::library::{forbid_telemetry, library};
use super::{Runner, is_small};
use crate::array::Array;
use crate::engine::Fault;
use crate::threads::Threads;

/// The option that says where the weights are, for a network that is loaded from memory.
const WEIGHTS_FOLDER: &str = "session.model_external_initializers_file_folder_path";

#[derive(Debug)]
pub(super) struct OnnxRuntime {
    session: Session,
    name: &'static str,
}

impl OnnxRuntime {
    pub(super) fn load(library: &'static Library, network: &Network) -> Result<Self, String> {
        let name = library.name.as_str();
        let session = session(library, network);
        let session = session.map_err(|error| format!("{name} cannot load it: {error}"))?;
        Ok(Self { session, name })
    }

    /// `ort` lets one thread run a session at a time, for the sake of the GPU providers. A session
    /// for each thread would multiply the memory and the time to load.
    #[expect(unsafe_code, reason = "`Session::run` takes `&mut self`")]
    fn run_shared(
        &self,
        inputs: &[(&str, SessionInputValue<'_>)],
        outputs: &[&str],
    ) -> ort::Result<Vec<DynValue>> {
        let names = inputs.iter().map(|(name, _)| name).chain(outputs);
        let names = names.map(|&name| CString::new(name));
        let names = names.collect::<Result<Vec<_>, _>>()?;
        let names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let (input_names, output_names) = names.split_at(inputs.len());
        let given: Vec<_> = inputs.iter().map(|(_, value)| value.ptr()).collect();
        let mut made = vec![ptr::null_mut(); outputs.len()];
        // SAFETY: the session has only the CPU provider, on which `Run` may be called from several
        // threads at once, as Triton and CMSSW do. Each list has the length that is given for it,
        // and outlives the call. The status is the call's own, and is released once.
        let outcome = unsafe {
            ort::Error::result_from_status((ort::api().Run)(
                self.session.ptr().cast_mut(),
                ptr::null(),
                input_names.as_ptr(),
                given.as_ptr(),
                given.len(),
                output_names.as_ptr(),
                made.len(),
                made.as_mut_ptr(),
            ))
        };
        // SAFETY: `Run` hands over each value that it has made, and none outlives the session.
        let own = |value| unsafe { DynValue::from_ptr(value, Some(self.session.allocator())) };
        let made = made.into_iter().filter_map(NonNull::new).map(own).collect();
        outcome.map(|()| made)
    }
}

fn session(library: &Library, network: &Network) -> ort::Result<Session> {
    let path = &network.file.path;
    // A plan of a run's memory is kept for every shape that has ever come.
    let has_plans = has_few_shapes(network);
    // With no plan, the arena hands one thread's memory to another, whose core must then fetch it.
    // But malloc would give the tensors of a large network back to the kernel.
    let has_arena = has_plans || !is_small(network);
    let mut builder = Session::builder(&library.environment)?
        .with_intra_threads(1)?
        .with_inter_threads(1)?
        .with_log_level(LogLevel::Fatal)?
        .with_memory_pattern(has_plans)?
        .with_execution_providers([CPU::default().with_arena_allocator(has_arena).build()])?;
    let Some(contents) = &network.rewritten else {
        return builder.commit_from_file(path);
    };
    let folder = path.with_file_name(".");
    (builder.with_config_entry(WEIGHTS_FOLDER, folder.to_string_lossy())?)
        .commit_from_memory(contents)
}

/// Whether only the number of entries varies, and they are too large for it to vary much.
fn has_few_shapes(network: &Network) -> bool {
    const LARGE_ENTRY: i64 = 1 << 12;
    let elements = |port: &Port| {
        let entry = port.tensor.as_ref().ok()?.shape.as_ref()?.iter().skip(1);
        (entry.copied()).try_fold(1_i64, |all, size| {
            (size >= 0).then(|| all.saturating_mul(size))
        })
    };
    (network.inputs.iter()).all(|port| elements(port) >= Some(LARGE_ENTRY))
}

impl Runner for OnnxRuntime {
    fn run(
        &self,
        inputs: &[(&str, Array)],
        outputs: &[&str],
        _: &Threads,
    ) -> Result<Vec<Array>, Fault> {
        let mut given = Vec::new();
        for (position, (name, array)) in inputs.iter().enumerate() {
            let value = values::to_value(array);
            let value = value.map_err(|error| Fault::Input(position, error.to_string()))?;
            given.push((*name, value));
        }
        let made = self.run_shared(&given, outputs);
        let made = made.map_err(|error| Fault::Network(error.to_string()))?;
        let array = |(position, value)| {
            values::to_array(value).map_err(|error| Fault::Output(position, error.to_string()))
        };
        made.iter().enumerate().map(array).collect()
    }

    fn has_one_thread(&self) -> bool {
        true
    }

    fn engine(&self) -> &'static str {
        self.name
    }

    fn metadata(&self, key: &str) -> Option<String> {
        self.session.metadata().ok()?.custom(key)
    }
}
