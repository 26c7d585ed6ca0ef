"""Compiled loops for what torch does slowly on a CPU.

Activations are channels-last, and come as rows of several pixels, so that a loop is long enough to be vectorised
however few the channels are. Per-channel values are tiled to a row's length.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from numba import uint64

_ROWS, _VALUES, _IMAGES = "f4[:, ::1]", "f4[::1]", "f4[:, :, :, ::1]"


def _compiled(*arguments: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    # Not "nnan" or "ninf": a training that diverges must still show it.
    fast = {"contract", "reassoc", "nsz"}
    compile_ = partial(numba.njit, f"({', '.join(arguments)},)", nogil=True, fastmath=fast, error_model="numpy")

    def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            return compile_(cache=True)(function)
        except RuntimeError:  # neither the install nor the home can be written to
            return compile_()(function)

    return compiled


@_compiled(_VALUES, "i8")
def _tiled(values: np.ndarray, length: int) -> np.ndarray:
    row = np.empty(length, np.float32)
    for start in range(0, length, len(values)):
        for channel in range(len(values)):
            row[uint64(start + channel)] = values[channel]
    return row


@_compiled(_VALUES, "i8", "i8")
def _total(row: np.ndarray, channel: int, channels: int) -> float:
    total = 0.0
    for at in range(channel, len(row), channels):
        total += row[at]
    return total


@_compiled(_ROWS, _VALUES, _VALUES, _VALUES, _VALUES, "f8", "f8", "f4", "f4", _ROWS, _ROWS)
def norm_forward(
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    running_mean: np.ndarray,
    running_var: np.ndarray,
    momentum: float,
    epsilon: float,
    low: float,
    high: float,
    y: np.ndarray,
    kept: np.ndarray,
) -> None:
    """Batch norm, clamped to `low` and `high`. `kept` gets the mean, inverse deviation, scale and shift."""
    (rows, length), channels = x.shape, len(weight)
    count = x.size // channels
    # Sums are taken about one pixel's values, so that a large mean does not swallow a small variance.
    centre = _tiled(x[rows // 2, :channels], length)
    sums, squares = np.zeros(length, np.float32), np.zeros(length, np.float32)
    for row in range(rows):
        for at in range(length):
            value = x[row, at] - centre[at]
            sums[at] += value
            squares[at] += value * value
    for channel in range(channels):
        offset = _total(sums, channel, channels) / count
        variance = abs(_total(squares, channel, channels) / count - offset * offset)
        mean, inverse = centre[channel] + offset, 1 / np.sqrt(variance + epsilon)
        kept[0, channel], kept[1, channel], kept[2, channel] = mean, inverse, weight[channel] * inverse
        kept[3, channel] = bias[channel] - mean * weight[channel] * inverse
        running_mean[channel] += momentum * (mean - running_mean[channel])
        running_var[channel] += momentum * (variance * count / (count - 1) - running_var[channel])
    scale, shift = _tiled(kept[2], length), _tiled(kept[3], length)
    for row in range(rows):
        for at in range(length):
            value = x[row, at] * scale[at] + shift[at]
            value = low if value < low else value
            y[row, at] = high if value > high else value


@_compiled(_ROWS, _ROWS, _ROWS, "f4", "f4", _ROWS)
def norm_backward(
    x: np.ndarray, gradient: np.ndarray, kept: np.ndarray, low: float, high: float, learned: np.ndarray
) -> None:
    """Overwrites `x` with its gradient. `learned` gets those of the weight and the bias."""
    (rows, length), channels, zero = x.shape, kept.shape[1], np.float32(0)
    count = x.size // channels
    mean, scale, shift = _tiled(kept[0], length), _tiled(kept[2], length), _tiled(kept[3], length)
    sums, products = np.zeros(length, np.float32), np.zeros(length, np.float32)
    for row in range(rows):
        for at in range(length):
            value, given = x[row, at] * scale[at] + shift[at], gradient[row, at]
            passed = given if (value > low) & (value < high) else zero
            sums[at] += passed
            products[at] += passed * (x[row, at] - mean[at])
    terms = np.empty((2, channels), np.float32)
    for channel in range(channels):
        learned[0, channel] = _total(products, channel, channels) * kept[1, channel]
        learned[1, channel] = _total(sums, channel, channels)
        terms[0, channel] = learned[0, channel] * kept[1, channel] / count
        terms[1, channel] = learned[1, channel] / count
    slope, level = _tiled(terms[0], length), _tiled(terms[1], length)
    for row in range(rows):
        for at in range(length):
            value, given = x[row, at] * scale[at] + shift[at], gradient[row, at]
            passed = given if (value > low) & (value < high) else zero
            x[row, at] = scale[at] * (passed - level[at] - slope[at] * (x[row, at] - mean[at]))


@_compiled(_IMAGES, _IMAGES, "i8", "f4[:, :, ::1]")
def depthwise_kernel_gradient(x: np.ndarray, gradient: np.ndarray, stride: int, result: np.ndarray) -> None:
    """`result` is [channel, kernel row, kernel column]."""
    (images, height, width, channels), (_, rows, columns, _) = x.shape, gradient.shape
    side, inputs, outputs = result.shape[1], x.reshape(-1), gradient.reshape(-1)
    # At stride 1, the pixels of a row that meet one tap lie together in both tensors.
    run = columns if stride == 1 else 1
    sums = np.zeros((side * side, run * channels), np.float32)
    for image in range(images):
        for tap in range(side * side):
            down, right = tap // side - side // 2, tap % side - side // 2
            left, end = max(0, -(right // stride)), min(columns, (width - 1 - right) // stride + 1)
            length = uint64(max(0, min(run, end - left)) * channels)
            for row in range(max(0, -(down // stride)), min(rows, (height - 1 - down) // stride + 1)):
                for column in range(left, end, run):
                    source = uint64(
                        ((image * height + row * stride + down) * width + column * stride + right) * channels
                    )
                    target = uint64(((image * rows + row) * columns + column) * channels)
                    for at in range(length):
                        sums[tap, at] += inputs[source + at] * outputs[target + at]
    for tap in range(side * side):
        for channel in range(channels):
            result[channel, tap // side, tap % side] = _total(sums[tap], channel, channels)
