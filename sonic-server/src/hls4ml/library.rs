//! Loads and calls a project's native code.

#![expect(unsafe_code, reason = "a simulation is a C++ library")]

use std::ffi::c_void;
use std::{fs, path, ptr, thread};

use parking_lot::Mutex;

use super::project::{Argument, Project};
use super::weights;
use crate::error::Error;

/// Held during every use of any library. Each keeps its weights and tables in statics, and two
/// servers that load one file get the same statics.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// A simulation keeps every product of a layer on the stack. Only the pages it touches cost memory.
const STACK_BYTES: usize = 512 << 20;

/// As many arguments as [`call`] has cases for.
const MAX_ARGUMENTS: usize = 32;

type Pointer = *mut c_void;

#[derive(Debug)]
pub(super) struct Library {
    /// The entry point, whose true type has a pointer for each input, output and unused reference.
    function: unsafe extern "C" fn(),
    /// The number of values in one entry of each input, and of each output.
    input_lens: Vec<usize>,
    output_lens: Vec<usize>,
    unused: usize,
    /// Keeps `function` in memory.
    _loaded: libloading::Library,
}

impl Library {
    pub(super) fn load(project: &Project) -> Result<Self, Error> {
        let fail = |reason: &dyn std::fmt::Display| Error::at(&project.library, reason);
        if project.inputs.len() + project.outputs.len() + project.unused > MAX_ARGUMENTS {
            let reason = format!("it takes more than {MAX_ARGUMENTS} arguments");
            return Err(fail(&reason));
        }
        let image = fs::read(&project.library).map_err(|error| fail(&error))?;
        if is_cut_short(&image) {
            return Err(fail(&"this file is cut short. Compile the project again"));
        }
        weights::check(project, &image)?;

        // The system's loader would look for a relative path in its own folders too.
        let file = path::absolute(&project.library).map_err(|error| fail(&error))?;
        let refused = |error| fail(&format_args!("it cannot be loaded: {}", with_cause(&error)));
        let alone = ONE_AT_A_TIME.lock();
        // SAFETY: loading runs the library's initialisers. Whoever named the project vouches for it.
        let loaded = unsafe { libloading::Library::new(&file) }.map_err(refused)?;
        // SAFETY: the symbol is a function, and `call` gives it its true type before it is called.
        let function = *unsafe { loaded.get(project.function.as_str()) }.map_err(refused)?;
        drop(alone);

        let lens = |arguments: &[Argument]| arguments.iter().map(Argument::entry_len).collect();
        let library = Self {
            function,
            input_lens: lens(&project.inputs),
            output_lens: lens(&project.outputs),
            unused: project.unused,
            _loaded: loaded,
        };
        // The first call reads the weights. Making it now leaves the folder free to change later.
        let first = library.run(zeros(&library.input_lens, 1), 1);
        first.map_err(|reason| fail(&reason))?;
        Ok(library)
    }

    /// Simulates `entries` entries, one after another. Tensors are in the project's order.
    pub(super) fn run(
        &self,
        mut inputs: Vec<Vec<f64>>,
        entries: usize,
    ) -> Result<Vec<Vec<f64>>, String> {
        assert_eq!(inputs.len(), self.input_lens.len(), "every input is bound");
        let mut outputs = zeros(&self.output_lens, entries);
        let simulate = || {
            let (mut pointers, mut unused) = (Vec::new(), vec![0_u16; self.unused]);
            for entry in 0..entries {
                let tensors = inputs.iter_mut().chain(&mut outputs);
                let lens = self.input_lens.iter().chain(&self.output_lens);
                pointers.clear();
                for (values, &len) in tensors.zip(lens) {
                    pointers.push(values[entry * len..][..len].as_mut_ptr().cast());
                }
                pointers.extend(unused.iter_mut().map(|unused| ptr::from_mut(unused).cast()));
                // SAFETY: there is a pointer for each parameter in the project's bridge, to as many
                // values as the bridge converts, and the caller holds `ONE_AT_A_TIME`.
                unsafe { call(self.function, &pointers) };
            }
        };
        let _alone = ONE_AT_A_TIME.lock();
        let thread = thread::Builder::new()
            .name("sonic-hls4ml".to_owned())
            .stack_size(STACK_BYTES);
        thread::scope(|scope| thread.spawn_scoped(scope, simulate).map(drop))
            .map_err(|error| format!("cannot start the simulation's thread: {error}"))?;
        Ok(outputs)
    }
}

/// Room for `entries` entries of each tensor.
fn zeros(lens: &[usize], entries: usize) -> Vec<Vec<f64>> {
    lens.iter().map(|len| vec![0.0; len * entries]).collect()
}

/// # Safety
///
/// `function` must take exactly these pointers, and be safe to call with them.
unsafe fn call(function: unsafe extern "C" fn(), pointers: &[Pointer]) {
    macro_rules! pointer_for {
        ($name:ident) => {
            Pointer
        };
    }
    macro_rules! call_with_up_to {
        () => {
            unreachable!("`Library::load` has counted the arguments")
        };
        ($first:ident $($rest:ident)*) => {
            if let &[$first, $($rest),*] = pointers {
                type Function = unsafe extern "C" fn(Pointer, $(pointer_for!($rest)),*);
                // SAFETY: the caller promises that this is its type.
                unsafe { std::mem::transmute::<unsafe extern "C" fn(), Function>(function)($first, $($rest),*) }
            } else {
                call_with_up_to!($($rest)*)
            }
        };
    }
    call_with_up_to!(
        p1 p2 p3 p4 p5 p6 p7 p8 p9 p10 p11 p12 p13 p14 p15 p16
        p17 p18 p19 p20 p21 p22 p23 p24 p25 p26 p27 p28 p29 p30 p31 p32
    );
}

/// The loader maps an ELF file without checking its length, and dies where it reads past the end.
/// Linkers write the table of sections last, and a 64-bit header has its offset at byte 40.
fn is_cut_short(image: &[u8]) -> bool {
    let sections = image.get(40..).and_then(<[u8]>::first_chunk).copied();
    image.starts_with(b"\x7fELF\x02")
        && sections.is_none_or(|offset| u64::from_ne_bytes(offset) >= image.len() as u64)
}

/// The system's own words are in the error's source.
fn with_cause(error: &libloading::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
}
