//! What a job records beside its output, and how a later run tells whether it may go on from there.

mod digest;
#[cfg(feature = "parquet")]
pub(crate) mod embedded;
mod examples;
mod identity;
mod model;
#[cfg(feature = "host")]
mod outlines;
mod replay;
mod stamp;
mod state;
mod weights;

pub(crate) use self::identity::JobIdentity;
pub(crate) use self::model::ModelIdentity;
pub(crate) use self::replay::{Products, Replay};
pub(crate) use self::stamp::Fingerprint;
pub(crate) use self::state::{Checkpoint, State};
pub use self::weights::Weights;
