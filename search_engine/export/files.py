"""Model files."""

from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture
from search_engine.backends.onnx_model import to_onnx
from search_engine.backends.weights import Weights, untrained_weights
from search_engine.latency.spec import Target

DEFAULT_TARGET = Target()


def model_file(architecture: Architecture, weights: Weights | None = None, target: Target = DEFAULT_TARGET) -> bytes:
    """One self-contained file. Without weights it has stand-ins, which is all that timing needs."""
    graph = build_graph(architecture)
    return to_onnx(graph, weights or untrained_weights(graph)).SerializeToString()
