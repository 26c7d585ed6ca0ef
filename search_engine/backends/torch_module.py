"""The layer graph as a torch module."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from search_engine.architecture.graph import NORM_EPSILON, Graph, Layer
from search_engine.architecture.ssdlite import SIZE_STEP, Decoding
from search_engine.backends.weights import Weights

_ACTIVATIONS: dict[str, type[nn.Module]] = {
    "relu": nn.ReLU,
    "relu6": nn.ReLU6,
    "swish": nn.SiLU,
    "hard_swish": nn.Hardswish,
    "sigmoid": nn.Sigmoid,
    "hard_sigmoid": nn.Hardsigmoid,
}


class _Normalize(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(graph.mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(graph.std).view(-1, 1, 1), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.std


class _Add(nn.Module):
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return x + y


class _Multiply(nn.Module):
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return x * y


class _DropPath(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return x
        return x * nn.functional.dropout(x.new_ones(len(x), 1, 1, 1), self.rate)


class _Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(1))


class _Decode(nn.Module):
    decoding: Tensor

    def __init__(self, graph: Graph, classes: int) -> None:
        super().__init__()
        self.classes = classes
        self.register_buffer("decoding", torch.stack(list(map(torch.tensor, Decoding.of(graph)))), persistent=False)

    def forward(self, *heads: Tensor) -> Tensor:
        def joined(maps: tuple[Tensor, ...], values: int) -> Tensor:
            return torch.cat([x.reshape(len(x), values, -1) for x in maps], 2).float()

        centres, steps, halves = self.decoding
        offsets, sizes = joined(heads[: len(heads) // 2], 4).chunk(2, 1)
        centres, halves = centres + offsets * steps, halves * (sizes * SIZE_STEP).exp()
        return torch.cat([centres - halves, centres + halves, joined(heads[len(heads) // 2 :], self.classes)], 1)


def _conv_with_fixed_norm(conv: nn.Conv2d, norm: nn.BatchNorm2d, x: Tensor) -> Tensor:
    assert norm.running_mean is not None and norm.running_var is not None
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    kernel, bias = conv.weight * scale.view(-1, 1, 1, 1), norm.bias - norm.running_mean * scale
    return nn.functional.conv2d(x, kernel, bias, conv.stride, conv.padding, groups=conv.groups)


def _module(layer: Layer, graph: Graph, drop_path: float) -> nn.Module:
    channels, padding = layer.shape.channels, layer.kernel // 2
    match layer.op:
        case "normalize":
            return _Normalize(graph)
        case "conv":
            return nn.Conv2d(
                layer.in_channels, channels, layer.kernel, layer.stride, padding, groups=layer.groups, bias=layer.bias
            )
        case "norm":
            return nn.BatchNorm2d(channels, eps=NORM_EPSILON)
        case "activation":
            # An activation is the only reader of its input, and ReLU's gradient needs only its output.
            return nn.ReLU(inplace=True) if layer.function == "relu" else _ACTIVATIONS[layer.function]()
        case "avg_pool":
            return nn.AvgPool2d(layer.kernel, layer.stride, padding)
        case "max_pool":
            return nn.MaxPool2d(layer.kernel, layer.stride, padding)
        case "global_pool":
            return nn.AdaptiveAvgPool2d(1)
        case "add":
            return _Add()
        case "multiply":
            return _Multiply()
        case "dropout":
            return nn.Dropout(layer.rate)
        case "drop_path":
            return _DropPath(layer.rate * drop_path)
        case "linear":
            return _Linear(layer.in_channels, channels)
        case "decode":
            return _Decode(graph, channels - 4)
    raise ValueError(f"no torch module for {layer.op}")


class GraphModule(nn.Module):
    """Takes pixel values from 0 to 255. Its tensors are named as `Layer.weight_shapes` names them."""

    def __init__(self, graph: Graph, drop_path: float = 0.0) -> None:
        super().__init__()
        self.graph = graph
        last_reader = {name: layer.name for layer in graph.layers for name in layer.inputs}
        self._steps: dict[str, tuple[Layer, Callable[..., Tensor], set[str]]] = {}
        for layer in graph.layers[1:]:
            module = _module(layer, graph, drop_path)
            self.add_module(layer.name, module)
            spent = {name for name in layer.inputs if last_reader[name] == layer.name} - set(graph.outputs)
            self._steps[layer.name] = layer, module, spent

    def fix_norm(self, name: str) -> None:
        """Keep a norm's statistics as they are. It then folds into its convolution, and costs a training nothing."""
        (conv_name,) = self.graph.by_name[name].inputs
        conv, norm = self.get_submodule(conv_name), self.get_submodule(name)
        assert isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
        self.run_as(conv_name, partial(_conv_with_fixed_norm, conv, norm))
        self.run_as(name, nn.Identity())

    def run_as(self, name: str, function: Callable[..., Tensor]) -> None:
        """Have a layer's output computed another way. Its weights stay where they are."""
        layer, _, spent = self._steps[name]
        self._steps[name] = layer, function, spent

    def forward(self, image: Tensor) -> Tensor:
        values = {self.graph.input.name: image}
        for layer, module, spent in self._steps.values():
            values[layer.name] = module(*(values[name] for name in layer.inputs))
            for name in spent:
                del values[name]
        return values[self.graph.outputs[0]]

    def weights(self) -> Weights:
        state = self.state_dict()
        names = (name for layer in self.graph.layers for name in layer.weight_shapes)
        return {name: state[name].cpu().numpy().copy(order="C") for name in names}

    def load_weights(self, weights: Weights) -> None:
        state = self.state_dict()
        for name, value in weights.items():
            state[name].copy_(torch.tensor(value))
