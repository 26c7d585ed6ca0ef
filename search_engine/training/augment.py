"""Augmentation of a whole batch at once, in uint8 for as long as it can be."""

import torch
from torch import Tensor
from torch.nn import functional

from search_engine.training.recipes import Recipe

# Users' code resizes with whatever filter it has, so training shows the network each kind.
_FILTERS = (("bilinear", True), ("bilinear", False), ("nearest-exact", None), ("bicubic", True))


def _resize(images: Tensor, size: tuple[int, int]) -> Tensor:
    if images.shape[2:] == size:
        return images
    mode, antialias = _FILTERS[int(torch.randint(len(_FILTERS), ()))]
    source = images.float() if images.is_cuda else images  # CUDA interpolates only floats
    return functional.interpolate(source, size, mode=mode, antialias=bool(antialias))


def _crop(images: Tensor, size: tuple[int, int]) -> Tensor:
    """A window at another random place in each image."""
    if images.shape[2:] == size:
        return images
    windows = images.permute(0, 2, 3, 1).unfold(1, size[0], 1).unfold(2, size[1], 1).permute(0, 1, 2, 4, 5, 3)
    count, rows, columns = windows.shape[:3]
    top, left = (torch.randint(places, (count,), device=images.device) for places in (rows, columns))
    return windows[torch.arange(count, device=images.device), top, left].permute(0, 3, 1, 2)


def augment(pixels: Tensor, resolution: tuple[int, int], recipe: Recipe) -> Tensor:
    """From uint8 [batch, height, width, channels] to a float, channels-last input at the model's resolution."""
    height, width = resolution
    zoom, stretch = recipe.zoom ** float(torch.rand(())), recipe.zoom ** float(torch.rand(()) * 0.5 - 0.25)
    size = round(height * max(1, zoom * stretch)), round(width * max(1, zoom / stretch))
    images = _resize(pixels.permute(0, 3, 1, 2), size)
    if recipe.shift:
        rows, columns = (max(1, round(side * recipe.shift)) for side in resolution)
        images = functional.pad(images, (columns, columns, rows, rows), mode="replicate")
    images = _crop(images, resolution)
    if recipe.mirror:
        half = len(images) // 2  # the batch is shuffled, so its first half is a random one
        images = torch.cat([images[:half].flip(3), images[half:]])
    return as_input(images)


def as_input(images: Tensor) -> Tensor:
    # With one channel both layouts count as contiguous; only `to` then sets the strides that select the fast kernels.
    return images.to(torch.float32, memory_format=torch.channels_last, copy=True)
