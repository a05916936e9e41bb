"""DeepMET, FACILE and ParticleNet, on arrays of events."""

from .sonic_producers import *  # noqa: F403
