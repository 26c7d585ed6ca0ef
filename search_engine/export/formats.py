"""The back end and the file name that go with a target."""

from search_engine.architecture.graph import Graph
from search_engine.backends.quantisation import Quantisation
from search_engine.backends.weights import Weights
from search_engine.latency.spec import Target


def encode(graph: Graph, weights: Weights, target: Target, quantisation: Quantisation | None = None) -> bytes:
    assert bool(quantisation) == (target.precision == "int8")
    half = target.precision == "fp16"
    # Both libraries are slow to import.
    if target.format == "onnx":
        from search_engine.backends.onnx_model import to_onnx

        return to_onnx(graph, weights, half, quantisation)
    from search_engine.backends.tflite_model import to_tflite

    return to_tflite(graph, weights, half, quantisation)


def file_suffix(target: Target) -> str:
    """Such as `onnx` or `int8.tflite`."""
    return f"{target.precision}.{target.format}".removeprefix("fp32.")
