"""Parameters and multiply-accumulates, counted without tensors."""

from collections.abc import Iterable
from math import prod
from typing import NamedTuple

from search_engine.architecture.graph import Layer

# A search refuses larger networks: over twice EfficientNet-B7, and more likely a slip of the keyboard.
MAX_PARAMS = 150_000_000


class Cost(NamedTuple):
    params: int
    macs: int


def count(layers: Iterable[Layer]) -> Cost:
    """Trainable values, and the weight multiplications of convolutions and linear layers for one image."""
    params = macs = 0
    for layer in layers:
        shapes = layer.weight_shapes
        params += sum(prod(shape) for name, shape in shapes.items() if ".running_" not in name)
        if layer.op in ("conv", "linear"):
            macs += prod(shapes[f"{layer.name}.weight"]) * layer.shape.height * layer.shape.width
    return Cost(params, macs)
