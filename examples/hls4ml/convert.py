"""Converts an ONNX network to an hls4ml project with one precision throughout, and compiles it."""

import argparse
from pathlib import Path

import hls4ml
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.util.cleanup import cleanup_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", help="an ONNX file")
    parser.add_argument("precision", help="such as ap_fixed<16,6>")
    parser.add_argument("project", help="the folder to write")
    arguments = parser.parse_args()
    if Path(arguments.project).exists():
        parser.error(f"{arguments.project} exists, and hls4ml would overwrite what is in it")

    # hls4ml needs constants folded and every shape known, for a batch of one.
    network = cleanup_model(ModelWrapper(arguments.network), override_inpsize=1)
    config = hls4ml.utils.config_from_onnx_model(
        network, granularity="model", default_precision=arguments.precision
    )
    model = hls4ml.converters.convert_from_onnx_model(
        network, hls_config=config, output_dir=arguments.project, backend="Vitis"
    )
    model.compile()


if __name__ == "__main__":
    main()
