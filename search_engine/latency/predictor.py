"""Latency as a sum of prices for what a layer graph does, learned from the timings of whole networks."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from math import prod

import numpy as np

from search_engine.architecture.graph import Layer
from search_engine.architecture.network import build_graph
from search_engine.architecture.spec import Architecture
from search_engine.latency.spec import Measured

# Rough nanoseconds for one of each on a CPU core. They carry the first predictions, and measurements overrule them.
_PRICES = {
    "runs": 5000,
    "layers": 500,
    "weights": 0.05,
    "pointwise macs": 0.015,
    "dense macs": 0.015,
    "large dense macs": 0.015,
    "padding macs": 0.008,
    "conv values": 0.1,
    "uncached values": 0.05,
    "depthwise macs": 0.05,
    "large depthwise macs": 0.05,
    "strided depthwise macs": 0.02,
    "ragged depthwise macs": 0.03,
    "ragged values": 0.05,
    "border macs": 0.01,
    "clamped values": 0.02,
    "curved values": 0.4,
    "add": 0.1,
    "multiply": 0.3,
    "global_pool": 0.2,
    "avg_pool": 1.0,
    "max_pool": 1.0,
}
# Kernels work on blocks of channels, and a tensor above this many values falls out of the nearer caches.
_BLOCK, _CACHED_VALUES = 16, 2**17
# In log units: how far a price may be from its guess, and the error past which a timing counts as disturbed.
_PRICE_SPREAD, _NOISE = 1.0, 0.05
_FOLDS = 5
LEAST_FOR_ERROR = 10


def _conv_work(layer: Layer) -> Iterator[tuple[str, float]]:
    channels, height, width = layer.shape
    weights = prod(layer.weight_shapes[f"{layer.name}.weight"])
    macs, size = weights * height * width, "large " * (layer.kernel > 3)
    yield "weights", weights
    yield "conv values", prod(layer.shape)
    yield "uncached values", max(0, prod(layer.shape) - _CACHED_VALUES)
    yield "ragged values", prod(layer.shape) * bool(channels % _BLOCK)
    yield "border macs", macs * min(1, (layer.kernel - 1) / width)
    if layer.groups > 1:
        yield f"{size}depthwise macs", macs
        yield "strided depthwise macs", macs * (layer.stride > 1)
        yield "ragged depthwise macs", macs * bool(channels % _BLOCK)
    else:
        yield f"{size}dense macs" if layer.kernel > 1 else "pointwise macs", macs
        padded = prod(1 + -count % _BLOCK / count for count in (channels, layer.in_channels) if count > 3)
        yield "padding macs", macs * (padded - 1)


@lru_cache(maxsize=2048)
def _work(architecture: Architecture) -> tuple[float, ...]:
    """How much a network does of each thing that has a price. Norms and dropout are gone from a model file."""
    graph, amounts = build_graph(architecture), dict.fromkeys(_PRICES, 0.0) | {"runs": 1}
    for layer in graph.layers:
        if layer.op in ("conv", "linear"):
            for name, amount in _conv_work(layer):
                amounts[name] += amount
        elif layer.op == "activation":
            amounts["clamped values" if layer.function.startswith("relu") else "curved values"] += prod(layer.shape)
        elif layer.op in amounts:
            amounts[layer.op] += max(prod(graph.by_name[name].shape) for name in layer.inputs)
        else:
            continue
        amounts["layers"] += 1
    return tuple(amounts.values())


def _guessed_ms(architectures: Sequence[Architecture]) -> np.ndarray:
    work = np.reshape([_work(architecture) for architecture in architectures], (-1, len(_PRICES)))
    return work * list(_PRICES.values()) / 1e6


def _fit(guessed_ms: np.ndarray, measured_ms: np.ndarray) -> np.ndarray:
    """A factor for each price, by Gauss-Newton on the log error with Cauchy weights."""
    count = guessed_ms.shape[1]
    logs = np.full(count, np.median(np.log(measured_ms / guessed_ms.sum(1))))
    # Only the prices' differences are held back: all may move together, as on a slower host.
    prior = (np.eye(count) - 1 / count) / _PRICE_SPREAD**2
    for _ in range(25):
        parts = guessed_ms * np.exp(logs)
        shares, errors = parts / parts.sum(1, keepdims=True), np.log(measured_ms / parts.sum(1))
        noise = max(_NOISE, 1.5 * float(np.median(np.abs(errors))))
        weighted = shares.T / (noise**2 + errors**2 / 2)
        step = np.linalg.solve(weighted @ shares + prior, weighted @ errors - prior @ logs)
        logs += step.clip(-0.5, 0.5)
        if np.abs(step).max() < 0.01:
            break
    return np.exp(logs)


def at_one_speed(measurements: Sequence[Measured]) -> list[float]:
    """Latencies to learn from, with the host's drift taken out: as at its speed during the last few of them."""
    probes_ms = [measured.conditions.probe_ms if measured.conditions else None for measured in measurements]
    present_ms = float(np.median(list(filter(None, probes_ms))[-5:] or [1]))
    pairs = zip(measurements, probes_ms, strict=True)
    return [measured.latency_ms * present_ms / (probe_ms or present_ms) for measured, probe_ms in pairs]


class LatencyPredictor:
    """For one target, from at least one measurement."""

    def __init__(self, architectures: Sequence[Architecture], latencies_ms: Sequence[float]) -> None:
        self._guessed_ms, self._measured_ms = _guessed_ms(architectures), np.array(latencies_ms)

    @cached_property
    def _factors(self) -> np.ndarray:
        return _fit(self._guessed_ms, self._measured_ms)

    def predict_ms(self, architectures: Sequence[Architecture]) -> np.ndarray:
        return _guessed_ms(architectures) @ self._factors

    @cached_property
    def error(self) -> float | None:
        """The relative error that nine in ten held-out networks stay within, once there are enough to say."""
        guessed, measured = self._guessed_ms, self._measured_ms
        if len(measured) < LEAST_FOR_ERROR:
            return None
        folds = (np.arange(len(measured)) % _FOLDS == fold for fold in range(_FOLDS))
        ratios = [guessed[held] @ _fit(guessed[~held], measured[~held]) / measured[held] for held in folds]
        return float(np.percentile(np.abs(np.concatenate(ratios) - 1), 90))
