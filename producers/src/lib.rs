//! CMS producers, written as a user of `sonic-runtime` would write them.
//!
//! ```
//! use sonic_producers::deepmet::{self, DeepMetProducer};
//! use sonic_runtime::{Client, Settings, job};
//! use sonic_server::LocalServer;
//!
//! let client = Client::new(Settings::new().fallback(LocalServer::new(sonic_producers::MODELS)))?;
//! let producer = client.connect_blocking(DeepMetProducer::default())?;
//! for line in deepmet::SAMPLE.lines() {
//!     let met = producer.process_blocking(&job::parse_event(line)?)?;
//!     println!("{} GeV", met.pt);
//! }
//! # Ok::<(), sonic_runtime::Error>(())
//! ```

mod azimuth;
pub mod deepmet;
pub mod facile;
pub mod jobs;
pub mod particlenet;
pub mod pfnano;

/// The project's model repository, which has a stand-in network for each producer.
pub const MODELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../models");

#[cfg(feature = "python")]
sonic_python::module!(sonic_producers {
    DeepMet: deepmet::DeepMetProducer = jobs::deepmet,
    DeepMetPfNano: pfnano::DeepMetPfNanoProducer = jobs::pfnano,
    Facile: facile::FacileProducer = jobs::facile,
    ParticleNet: particlenet::ParticleNetProducer = jobs::particlenet,
});
