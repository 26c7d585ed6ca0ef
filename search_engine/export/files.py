"""Model files."""

from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture
from search_engine.backends.quantisation import Quantisation
from search_engine.backends.weights import Weights, for_inference, untrained_weights
from search_engine.export.formats import encode
from search_engine.latency.spec import Target

DEFAULT_TARGET = Target()


def model_file(architecture: Architecture, weights: Weights | None = None, target: Target = DEFAULT_TARGET) -> bytes:
    """One self-contained file. Without weights it has stand-ins, which is all that timing needs.

    With weights, int8 is calibrated on synthetic images; `export` uses real ones.
    """
    graph = build_graph(architecture)
    if target.precision != "int8":
        return encode(graph, weights or untrained_weights(graph), target)
    if weights:
        from search_engine.export.int8 import quantise
        from search_engine.export.samples import synthetic_samples

        return quantise(architecture, weights, target, synthetic_samples(graph)).content
    graph, weights = for_inference(graph, untrained_weights(graph))
    return encode(graph, weights, target, Quantisation.stand_in(graph))
