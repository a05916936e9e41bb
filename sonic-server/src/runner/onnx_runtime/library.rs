//! Finds ONNX Runtime's library, and loads it once for the process.

use std::env;
use std::error::Error;
use std::ffi::CStr;
use std::path::{self, Path, PathBuf};
use std::sync::{Once, OnceLock};

use ort::environment::Environment;
use ort::logging::LogLevel;
use ort::sys::OrtApiBase;
use sonic_text::shown;

const PATH_VARIABLE: &str = "ORT_DYLIB_PATH";

/// Without this, Microsoft's builds report their start to Microsoft before any call can stop them.
const NO_TELEMETRY_VARIABLE: &str = "ORT_DISABLE_TELEMETRY";

static NAMED_BY_HOST: OnceLock<PathBuf> = OnceLock::new();

pub(crate) struct Library {
    pub(super) environment: Environment,
    /// The engine's name, with its version.
    pub(super) name: String,
}

/// Has networks run on the ONNX Runtime in `library`, unless `ORT_DYLIB_PATH` names another.
///
/// The first call counts. The library is loaded with the first network.
pub fn use_onnx_runtime(library: PathBuf) {
    NAMED_BY_HOST.get_or_init(|| library);
    forbid_telemetry();
}

/// The library that is named, if one is.
pub(crate) fn library() -> Result<Option<&'static Library>, String> {
    static LOADED: OnceLock<Result<Library, String>> = OnceLock::new();
    let Some((path, origin)) = named() else {
        return Ok(None);
    };
    let loaded = LOADED.get_or_init(|| {
        forbid_telemetry();
        Library::load(&path).map_err(|error| {
            let cause = error.source().unwrap_or(&*error);
            let path = shown(&path);
            format!("{origin} names {path}, which does not load as ONNX Runtime's library: {cause}")
        })
    });
    loaded.as_ref().map(Some).map_err(String::clone)
}

/// The library's path, and what has named it.
fn named() -> Option<(PathBuf, &'static str)> {
    match env::var_os(PATH_VARIABLE).filter(|path| !path.is_empty()) {
        Some(path) => Some((path.into(), PATH_VARIABLE)),
        None => Some((NAMED_BY_HOST.get()?.clone(), "this program")),
    }
}

/// Sets the variable that keeps the library from starting its uploader, unless the user has set it.
/// Call this as early as can be, while the process has few threads.
#[expect(unsafe_code, reason = "the library reads only the environment")]
pub(crate) fn forbid_telemetry() {
    static SET: Once = Once::new();
    if named().is_some() && env::var_os(NO_TELEMETRY_VARIABLE).is_none() {
        // SAFETY: Rust's readers of the environment share a lock with this call. Ours in C are the
        // library and the resolver of a client's addresses, and a fallback is made before either runs.
        SET.call_once(|| unsafe { env::set_var(NO_TELEMETRY_VARIABLE, "1") });
    }
}

impl Library {
    #[expect(unsafe_code, reason = "`ort` does not tell the library's version")]
    fn load(path: &Path) -> Result<Self, Box<dyn Error>> {
        // `ort` would look beside the program first. A bare name is left to the system's search.
        let path = if path.exists() {
            path::absolute(path)?
        } else {
            path.to_owned()
        };
        // SAFETY: the user has named this file as ONNX Runtime's library, and so trusts its code.
        let library = unsafe { libloading::Library::new(&path) }?;
        // SAFETY: this is the function's type in `onnxruntime_c_api.h`. It gives a static table,
        // and the version is a static string, which is copied while `library` is open.
        let name = unsafe {
            type GetApiBase = unsafe extern "system" fn() -> *const OrtApiBase;
            let base = library.get::<GetApiBase>(b"OrtGetApiBase")?();
            let version = CStr::from_ptr(((*base).GetVersionString)());
            format!("ONNX Runtime {}", version.to_string_lossy())
        };
        let environment = ort::init_from(&path)?.with_telemetry(false).build()?;
        // Each failure comes back as an error too.
        environment.set_log_level(LogLevel::Fatal);
        Ok(Self { environment, name })
    }
}
