"""The benchmark's `sonic.Model`: SERVER MODEL ENTRIES IN_FLIGHT [--await], until it is killed."""

import asyncio
import sys
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import numpy as np

import sonic

server, name, entries, in_flight = sys.argv[1:5]
model = sonic.Model(name, servers=[server], use_shared_memory=False)
random = np.random.default_rng(1)
values = {
    tensor.name: random.random([int(entries), *tensor.shape], np.float32)
    for tensor in model.inputs.values()
}
[output] = model.outputs


def call():
    while True:
        model(**values)[output].sum()


async def call_async():
    while True:
        (await model.call_async(**values))[output].sum()


async def tasks():
    await asyncio.gather(*(call_async() for _ in range(int(in_flight))))


if sys.argv[5:] == ["--await"]:
    asyncio.run(tasks())
else:
    threads = ThreadPoolExecutor(int(in_flight))
    calls = [threads.submit(call) for _ in range(int(in_flight))]
    wait(calls, return_when=FIRST_EXCEPTION).done.pop().result()
