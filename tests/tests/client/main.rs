//! The client against scripted faults and against real Triton.

mod batches;
mod blame;
mod blocking;
mod certificates;
mod chaos;
mod fallback;
mod fleet;
mod merging;
mod model_check;
mod names;
mod optional_calls;
mod protocol;
mod real_triton;
mod replies;
mod retries;
mod security;
mod settings;
mod shared_memory;
mod sick_servers;
mod support;
