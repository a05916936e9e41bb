"""Compares the tutorial's embeddings with ONNX Runtime's."""

import json
from pathlib import Path

import numpy as np
import onnxruntime


def read(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


session = onnxruntime.InferenceSession("minilm/onnx/model.onnx")
events, products = read("events.jsonl"), read("embedder/embeddings.jsonl")
assert len(events) == 3
for event, product, result in zip(events, products, read("means.jsonl"), strict=True):
    ids = np.array([event["tokens"]], np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    mean = session.run(None, inputs)[0][0].mean(axis=0)
    difference = np.abs(mean / np.linalg.norm(mean) - product["embedding"]).max()
    print(f"{difference:.1e} at most for {ids.size} tokens: {product['text']}")
    assert product["text"] == result["text"] == event["text"]
    assert np.abs(mean - result["mean"]).max() < 1e-5
    assert difference < 1e-5
