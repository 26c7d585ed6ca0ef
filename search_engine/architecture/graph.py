"""The layer graph: primitive layers in running order. Cost and every back end are one walk over it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from search_engine.schema import digest

Op = Literal[
    "input",
    "normalize",
    "conv",
    "norm",
    "activation",
    "avg_pool",
    "max_pool",
    "global_pool",
    "add",
    "multiply",
    "dropout",
    "drop_path",
    "linear",
    "decode",
]
NORM_EPSILON = 1e-5


class Shape(NamedTuple):
    channels: int
    height: int = 1
    width: int = 1

    def strided(self, stride: int, channels: int | None = None) -> "Shape":
        return Shape(channels or self.channels, -(-self.height // stride), -(-self.width // stride))


class Layer(NamedTuple):
    """One primitive. Windows are padded by `kernel // 2` on every side; `shape` is the output's."""

    name: str
    op: Op
    shape: Shape
    inputs: tuple[str, ...] = ()
    in_channels: int = 0
    kernel: int = 1
    stride: int = 1
    groups: int = 1
    bias: bool = False
    function: str = ""
    rate: float = 0.0

    @property
    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """Stored tensors by their full names, laid out as torch does."""
        channels = self.shape.channels
        shapes: dict[str, tuple[int, ...]] = {}
        if self.op == "conv":
            shapes["weight"] = (channels, self.in_channels // self.groups, self.kernel, self.kernel)
        elif self.op == "linear":
            shapes["weight"] = (channels, self.in_channels)
        elif self.op == "norm":
            shapes = dict.fromkeys(("weight", "bias", "running_mean", "running_var"), (channels,))
        if self.bias:
            shapes["bias"] = (channels,)
        return {f"{self.name}.{part}": shape for part, shape in shapes.items()}


@dataclass(frozen=True)
class Graph:
    """`mean` and `std` are those of the `normalize` layer, for pixel values from 0 to 255.

    A `decode` layer reads a detector's box heads and then its class heads, and `anchors` has each box head's.
    """

    layers: tuple[Layer, ...]
    outputs: tuple[str, ...]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    anchors: tuple[tuple[tuple[float, float], ...], ...] = ()

    @property
    def input(self) -> Layer:
        return self.layers[0]

    @cached_property
    def by_name(self) -> dict[str, Layer]:
        return {layer.name: layer for layer in self.layers}

    @cached_property
    def key(self) -> str:
        """The same for any two specs that build the same network."""
        return digest([self.layers, self.outputs, self.mean, self.std, *self.anchors])


class GraphBuilder:
    """Appends layers, working out their shapes."""

    def __init__(self, shape: Shape) -> None:
        self.layers = [Layer("image", "input", shape)]

    def emit(self, name: str, op: Op, *inputs: Layer, shape: Shape | None = None, **settings: Any) -> Layer:
        source = inputs[0].shape
        layer = Layer(name, op, shape or source, tuple(x.name for x in inputs), source.channels, **settings)
        self.layers.append(layer)
        return layer

    def conv(
        self, name: str, x: Layer, width: int, kernel: int = 1, stride: int = 1, groups: int = 1, bias: bool = False
    ) -> Layer:
        shape = x.shape.strided(stride, width)
        return self.emit(name, "conv", x, shape=shape, kernel=kernel, stride=stride, groups=groups, bias=bias)

    def activation(self, x: Layer, function: str | None) -> Layer:
        return self.emit(f"{x.name}/act", "activation", x, function=function) if function else x

    def conv_norm(
        self, name: str, x: Layer, width: int, activation: str | None, kernel: int = 1, stride: int = 1, groups: int = 1
    ) -> Layer:
        x = self.conv(name, x, width, kernel, stride, groups)
        return self.activation(self.emit(f"{name}/norm", "norm", x), activation)

    def depthwise(self, name: str, x: Layer, activation: str, kernel: int, stride: int) -> Layer:
        return self.conv_norm(name, x, x.shape.channels, activation, kernel, stride, groups=x.shape.channels)

    def pool(self, name: str, op: Op, x: Layer, stride: int) -> Layer:
        return self.emit(name, op, x, shape=x.shape.strided(stride), kernel=3, stride=stride)

    def global_pool(self, name: str, x: Layer) -> Layer:
        return self.emit(name, "global_pool", x, shape=Shape(x.shape.channels))
