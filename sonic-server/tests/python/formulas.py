"""Checks the stand-ins on the server at ADDRESS against the formulas of models/README.md."""

import sys

import numpy as np
from client import infer
from numpy.testing import assert_allclose
from tritonclient.grpc import InferenceServerClient

client = InferenceServerClient(sys.argv[1])
rng = np.random.default_rng(1)


def random(*shape):
    return rng.standard_normal(shape, np.float32)


assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("deepmet")
assert client.get_server_metadata().name == "sonic-server"
assert client.get_model_metadata("deepmet").inputs[0].shape == [-1, 4500, 8]
config = client.get_model_config("deepmet").config
assert config.max_batch_size == 100 and config.dynamic_batching.preferred_batch_size == [8, 16]

# The full batch is 20 MB, well past gRPC's default limit.
for events, compression in [(100, None), (1, "gzip"), (2, "deflate")]:
    rows = random(events, 4500, 8)
    arrays = {"input": rows} | {f"input_cat{i}": random(events, 4500, 1) for i in range(3)}
    result = infer(client, "deepmet", arrays, compression_algorithm=compression, request_id="7")
    missing = -np.einsum("ec,ecm->em", rows[:, :, 5], rows[:, :, 6:], dtype=np.float64)
    assert_allclose(result.as_numpy("output/BiasAdd"), missing, atol=1e-2)
    assert result.get_response().id == "7"

channels = random(16_000, 47)
result = infer(client, "facile_all_v2", {"input": channels})
means = np.average(channels, axis=1, weights=range(1, 48), keepdims=True)
assert_allclose(result.as_numpy("output/BiasAdd"), means, atol=1e-5)

arrays, means = {}, []
for kind, features, lengths in [("pf", 20, [9, 4, 0]), ("sv", 11, [0, 2, 1])]:
    rows = random(3, 2 + features, max(lengths))
    mask = np.arange(max(lengths)) < np.reshape(lengths, (3, 1, 1))
    arrays[f"{kind}_points"], arrays[f"{kind}_features"] = rows[:, :2], rows[:, 2:]
    arrays[f"{kind}_mask"] = mask.astype(np.float32)
    means.append([jet[:, :n].sum(axis=1) / max(n, 1) for jet, n in zip(rows, lengths, strict=True)])
weights = [[(i * k % 37 - 18) / 64 for k in range(1, 9)] for i in range(1, 36)]
odds = np.exp(np.hstack(means) @ weights)
scores = infer(client, "particlenet_AK4", arrays).as_numpy("softmax")
assert_allclose(scores, odds / odds.sum(axis=1, keepdims=True), atol=1e-5)
