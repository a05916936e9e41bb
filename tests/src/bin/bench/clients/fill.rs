//! The least that any request costs: its values written once into memory.

use std::hint::black_box;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use super::IN_FLIGHT;
use crate::workload::Workload;

/// Microseconds of CPU for one request's values. There is a buffer for each request in flight.
pub(crate) fn measure(workload: Workload) -> f64 {
    let cpu = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).expect("it is positive");
    let inputs = workload.inputs();
    let mut buffers = vec![Vec::<f32>::new(); IN_FLIGHT];
    let mut fill = |requests: u32| {
        let started = cpu();
        for turn in (0..IN_FLIGHT).cycle().take(requests as usize) {
            buffers[turn].clear();
            for input in &inputs {
                buffers[turn].extend_from_slice(black_box(&input.values));
            }
            black_box(&buffers[turn]);
        }
        cpu().saturating_sub(started).as_secs_f64() * 1e6 / f64::from(requests)
    };
    fill(100);
    fill(2_000)
}
