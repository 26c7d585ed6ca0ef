"""Weights as named NumPy arrays, and the graph as it runs at inference."""

from dataclasses import replace
from functools import cache
from math import prod

import numpy as np

from search_engine.architecture.graph import NORM_EPSILON, Graph, Layer

Weights = dict[str, np.ndarray]


@cache
def _noise() -> np.ndarray:
    # A prime length, so that rows cut from it do not repeat.
    return np.random.default_rng(0).standard_normal(65_537, dtype=np.float32)


def untrained_weights(graph: Graph) -> Weights:
    """Stand-in weights for timing. Their scale keeps activations clear of overflow and of slow subnormal numbers."""
    weights = {}
    for layer in graph.layers:
        for name, shape in layer.weight_shapes.items():
            if len(shape) > 1:
                weights[name] = np.resize(_noise(), shape) * np.float32(prod(shape[1:]) ** -0.5)
            else:
                weights[name] = np.full(shape, 1.0 if name.endswith((".weight", ".running_var")) else 0.1, np.float32)
    return weights


def for_inference(graph: Graph, weights: Weights) -> tuple[Graph, Weights]:
    """Fold each norm into the convolution before it, and leave out the layers that act only in training."""
    layers: dict[str, Layer] = {}
    folded: Weights = {}
    stands_for: dict[str, str] = {}
    for layer in graph.layers:
        inputs = tuple(stands_for.get(name, name) for name in layer.inputs)
        if layer.op in ("dropout", "drop_path"):
            stands_for[layer.name] = inputs[0]
        elif layer.op == "norm":
            conv = stands_for[layer.name] = inputs[0]
            gain, shift, mean, variance = (weights[name] for name in layer.weight_shapes)
            scale = gain / np.sqrt(variance + np.float32(NORM_EPSILON))
            folded[f"{conv}.weight"] = folded[f"{conv}.weight"] * scale[:, None, None, None]
            folded[f"{conv}.bias"] = shift - mean * scale
            layers[conv] = layers[conv]._replace(bias=True)
        else:
            layers[layer.name] = layer._replace(inputs=inputs)
            folded.update({name: weights[name] for name in layer.weight_shapes})
    outputs = tuple(stands_for.get(name, name) for name in graph.outputs)
    return replace(graph, layers=tuple(layers.values()), outputs=outputs), folded


def halved(values: np.ndarray) -> np.ndarray:
    """As float16, unless a value is too large for it."""
    return values.astype(np.float16) if np.abs(values).max() <= np.finfo(np.float16).max else values
