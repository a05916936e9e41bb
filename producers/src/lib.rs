//! DeepMET, FACILE and ParticleNet producers.
