"""How a graph is held in 8 bits. Both file formats are written from this one description."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import ceil, inf
from typing import NamedTuple

import numpy as np

from search_engine.architecture.graph import Graph, Layer
from search_engine.backends.weights import Weights

Range = tuple[float, float]

# These only clip, so in 8 bits the ends of their input's grid do all their work.
CLIPPING = ("relu", "relu6")
# Outside these an activation is flat, so no steps are spent there on its input.
INPUT_LIMITS = {
    "relu": (0, inf),
    "relu6": (0, 6),
    "hard_swish": (-3, inf),
    "swish": (-8, inf),
    "hard_sigmoid": (-3, 3),
    "sigmoid": (-8, 8),
}
_NARROWEST = 0.05


class Grid(NamedTuple):
    """The 256 values `scale * (step - zero)`, for steps from 0 to 255."""

    scale: float
    zero: int = 0

    @classmethod
    def covering(cls, low: float, high: float) -> "Grid":
        high = max(high, _NARROWEST)
        if low >= 0:
            return cls(high / 255)
        scale = (high - low) / 254  # one step is spare, so that zero is on the grid and both ends are inside it
        return cls(scale, ceil(-low / scale))


SIGMOID_INPUT_GRID = Grid.covering(*INPUT_LIMITS["sigmoid"])


def gate_grid(function: str) -> Grid:
    """For a sigmoid, alone or inside a swish. LiteRT's kernel fixes the grid of the smooth one."""
    return Grid(1 / 255 if function.startswith("hard") else 1 / 256)


class QuantisedWeights(NamedTuple):
    """There is a scale for each output channel."""

    weight: np.ndarray
    weight_scales: np.ndarray
    bias: np.ndarray
    bias_scales: np.ndarray


def block_of(layer: Layer) -> str:
    """The unit that is left in float or not: the stem, one layer of a stage, the head, or a part after it."""
    parts = layer.name.split("/")
    return "/".join(parts[: 2 if parts[0].startswith("stage") else 1])


def choose_grids(graph: Graph, ranges: Mapping[str, Range]) -> dict[str, Grid]:
    """A grid for each layer's output, from the values that it was seen to take."""
    ranges = dict(ranges)
    for layer in reversed(graph.layers):
        for name in layer.inputs:
            low, high = ranges[name]
            if layer.function in CLIPPING:
                least, most = INPUT_LIMITS[layer.function]
                ranges[name] = max(low, least), min(high, most)
            elif layer.op == "add":  # XNNPACK refuses a sum whose terms are on far finer grids than it is
                ranges[name] = low, max(high, (ranges[layer.name][1] - ranges[layer.name][0]) / 256)
    grids: dict[str, Grid] = {}
    for layer in graph.layers:
        if layer.op in ("max_pool", "avg_pool") or layer.function in CLIPPING:
            grids[layer.name] = grids[layer.inputs[0]]
        elif layer.function.endswith("sigmoid"):
            grids[layer.name] = gate_grid(layer.function)
        else:
            grids[layer.name] = Grid.covering(*ranges[layer.name])
    return grids


@dataclass(frozen=True)
class Quantisation:
    """For a graph as it runs at inference. `means` has each layer's mean output by channel; `in_float` has blocks.

    A swish is its input times a gate. Where the input's channels were raised to share one grid, `gate_steps` lowers
    them again for the gate alone, in 255ths.
    """

    grids: Mapping[str, Grid]
    means: Mapping[str, np.ndarray] = field(default_factory=dict)
    gate_steps: Mapping[str, np.ndarray] = field(default_factory=dict)
    in_float: frozenset[str] = frozenset()

    @classmethod
    def stand_in(cls, graph: Graph) -> "Quantisation":
        return cls(choose_grids(graph, dict.fromkeys(graph.by_name, (-4, 4))))

    def covers(self, layer: Layer) -> bool:
        return layer.op not in ("input", "normalize", "decode") and block_of(layer) not in self.in_float

    def gate_factors(self, layer: Layer) -> np.ndarray:
        return self.gate_steps.get(layer.name, np.full(layer.shape.channels, 255, np.uint8))

    def weights(self, layer: Layer, weights: Weights, largest: int = 127) -> QuantisedWeights:
        weight, bias = weights[f"{layer.name}.weight"], weights[f"{layer.name}.bias"]
        rows, input_scale = weight.reshape(len(weight), -1), np.float32(self.grids[layer.inputs[0]].scale)
        scales = np.maximum(rows.max(1), -rows.min(1)) / largest
        # A channel whose weights have died away must still hold its bias in 32 bits, and have a usable scale.
        least = np.maximum(np.abs(bias), self.grids[layer.name].scale * 2**4) / (input_scale * 2**28)
        scales = np.maximum(scales, least).astype(np.float32)
        steps = rows / scales[:, None]
        np.rint(steps, out=steps)
        if (means := self.means.get(layer.inputs[0])) is not None:
            # Rounding shifts each channel's mean output, and the bias takes that back.
            errors = (steps * scales[:, None] - rows).reshape(*weight.shape[:2], -1).sum(2)
            bias = bias - (errors[:, 0] * means if layer.groups > 1 else errors @ means)
        bias_scales = scales * input_scale
        bias_steps = np.rint(bias / bias_scales).astype(np.int32)
        return QuantisedWeights(steps.astype(np.int8).reshape(weight.shape), scales, bias_steps, bias_scales)
