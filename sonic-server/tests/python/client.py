"""Calls a server with NVIDIA's client."""

from tritonclient.grpc import InferenceServerClient, InferInput
from tritonclient.utils import np_to_triton_dtype


def infer(client, model, arrays, **options):
    inputs = []
    for name, array in arrays.items():
        inputs.append(InferInput(name, array.shape, np_to_triton_dtype(array.dtype)))
        inputs[-1].set_data_from_numpy(array)
    return client.infer(model, inputs, **options)


def engine(client: InferenceServerClient, model: str) -> str:
    config = client.get_model_config(model).config
    return str(config.parameters["sonic.engine"].string_value)
