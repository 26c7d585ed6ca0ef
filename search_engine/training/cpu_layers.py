"""Faster ways to train some layers on a CPU. They compute what torch's own do, with the same weights."""

from collections import Counter
from collections.abc import Collection
from functools import partial
from math import gcd, inf
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd import Function
from torch.nn import functional

from search_engine.architecture.graph import Layer
from search_engine.backends.torch_module import GraphModule
from search_engine.training import cpu_kernels

_CLAMPS = {"relu": (0, inf), "relu6": (0, 6)}
_ROW_VALUES = 512


def _images(x: Tensor) -> np.ndarray:
    return x.detach().permute(0, 2, 3, 1).contiguous().numpy()


def _rows(images: np.ndarray) -> np.ndarray:
    channels = images.shape[-1]
    pixels = gcd(images.size // channels, 1 << (_ROW_VALUES // channels).bit_length())
    return images.reshape(-1, pixels * channels)


def _tensor(images: np.ndarray) -> Tensor:
    return torch.from_numpy(images).permute(0, 3, 1, 2)


class _ClampedNorm(Function):
    """Its input must have no other reader: the gradient is written over it, which spares a pass through memory."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: Any, clamp: tuple[float, float]) -> Tensor:
        y = torch.empty_like(x, memory_format=torch.channels_last)
        ctx.images, ctx.kept, ctx.clamp = _images(x), np.empty((4, len(weight)), np.float32), clamp
        values = (tensor.detach().numpy() for tensor in (weight, bias, norm.running_mean, norm.running_var))
        cpu_kernels.norm_forward(
            _rows(ctx.images), *values, norm.momentum, norm.eps, *clamp, _rows(_images(y)), ctx.kept
        )
        return y

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        images, learned = vars(ctx).pop("images"), torch.empty(2, gradient.shape[1])
        cpu_kernels.norm_backward(_rows(images), _rows(_images(gradient)), ctx.kept, *ctx.clamp, learned.numpy())
        return _tensor(images), *learned, None, None


class _WideDepthwise(Function):
    """oneDNN has a fast gradient only for depthwise kernels up to 3 wide."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor, conv: nn.Conv2d) -> Tensor:
        ctx.save_for_backward(x, kernel)
        ctx.settings = conv.stride, conv.padding, conv.dilation
        return functional.conv2d(x, kernel, None, conv.stride, conv.padding, groups=conv.groups)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, kernel = ctx.saved_tensors
        learned = torch.empty(kernel.shape)
        cpu_kernels.depthwise_kernel_gradient(_images(x), _images(gradient), ctx.settings[0][0], learned[:, 0].numpy())
        passed, *_ = torch.ops.aten.convolution_backward(
            gradient, x, kernel, None, *ctx.settings, False, (0, 0), len(kernel), (True, False, False)
        )
        return passed, learned, None


def _norm(norm: nn.BatchNorm2d, clamp: tuple[float, float], x: Tensor) -> Tensor:
    if norm.training:
        return _ClampedNorm.apply(x, norm.weight, norm.bias, norm, clamp)
    return norm(x).clamp_(*clamp)


def _depthwise(conv: nn.Conv2d, x: Tensor) -> Tensor:
    return _WideDepthwise.apply(x, conv.weight, conv)


def _global_pool(x: Tensor) -> Tensor:
    # The gradient of a sum is a view, where that of a mean is written out at full size.
    return x.sum((2, 3), keepdim=True) / (x.shape[2] * x.shape[3])


def _unchanged(x: Tensor) -> Tensor:
    return x


def _is_wide_depthwise(layer: Layer) -> bool:
    return layer.kernel > 3 and layer.groups == layer.in_channels == layer.shape.channels > 1 and not layer.bias


def use_cpu_layers(module: GraphModule, fixed: Collection[str] = ()) -> None:
    """`fixed` names the layers that a fixed norm was folded into, and those norms."""
    graph = module.graph
    readers = Counter([*graph.outputs, *(name for layer in graph.layers for name in layer.inputs)])
    activations = {layer.inputs[0]: layer for layer in graph.layers if layer.function in _CLAMPS}
    for layer in graph.layers[1:]:
        part = module.get_submodule(layer.name)
        if layer.name in fixed:
            continue
        if isinstance(part, nn.BatchNorm2d) and readers[layer.inputs[0]] == 1:
            clamp = -inf, inf
            if readers[layer.name] == 1 and (activation := activations.get(layer.name)):
                clamp = _CLAMPS[activation.function]
                module.run_as(activation.name, _unchanged)
            module.run_as(layer.name, partial(_norm, part, clamp))
        elif isinstance(part, nn.Conv2d) and _is_wide_depthwise(layer) and part.weight.requires_grad:
            module.run_as(layer.name, partial(_depthwise, part))
        elif layer.op == "global_pool":
            module.run_as(layer.name, _global_pool)
