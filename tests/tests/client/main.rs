//! The client against scripted faults and against real Triton.

mod batches;
mod blocking;
mod chaos;
mod fallback;
mod fleet;
mod merging;
mod model_check;
mod real_triton;
mod replies;
mod retries;
mod security;
mod settings;
mod shared_memory;
mod support;
