//! The one real Triton that the tests of `call` and `bench` share.

use std::fs;
use std::sync::OnceLock;

use sonic_tests::{Triton, python, root};

const PAIR: &str = r#"
    max_batch_size: 4
    input { name: "x" data_type: TYPE_FP32 dims: 2 }
    output { name: "y" data_type: TYPE_FP32 dims: 2 }"#;

/// The server's address, or `None` if the test has to skip.
pub(crate) fn triton() -> Option<String> {
    static TRITON: OnceLock<Option<Triton>> = OnceLock::new();
    let python = python()?;
    let start = || {
        let config =
            |name| fs::read_to_string(root().join(format!("tests/models/{name}/config.pbtxt")));
        let caches = "lib/python3.11/site-packages/pytriton/tritonserver/caches";
        let caches = python.parent()?.parent()?.join(caches);
        Triton::builder()
            .echo("types", &config("types").unwrap())
            .echo("ragged", &config("ragged").unwrap())
            .echo(
                "cached",
                &format!("{PAIR} response_cache {{ enable: true }}"),
            )
            .own("sleeping", "sleeping_model.py")
            .own("repeat", "repeat_model.py")
            .own("counter", "counter_model.py")
            .flag("--cache-config=local,size=16777216")
            .flag(format!("--cache-directory={}", caches.display()))
            .start()
    };
    Some(TRITON.get_or_init(start).as_ref()?.address().to_string())
}
