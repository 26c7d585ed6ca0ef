"""Augmentation of a whole batch at once, in uint8 for as long as it can be."""

import torch
from torch import Tensor
from torch.nn import functional

from search_engine.architecture.graph import Shape
from search_engine.training.auto_augment import auto_augment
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
    images = as_input(images)
    if recipe.auto_augment:
        images = auto_augment(images, recipe.auto_augment)
    return erase(images, recipe.erase)


def erase(images: Tensor, share: float) -> Tensor:
    """Fill a random rectangle with noise, in this share of the images."""
    if not share:
        return images
    count, _, height, width = images.shape

    def span(side: int) -> Tensor:
        centre, reach = torch.rand(2, count, 1, device=images.device)
        return (torch.arange(side, device=images.device) / side - centre).abs() < 0.08 + 0.2 * reach

    chosen = torch.rand(count, 1, 1, 1, device=images.device) < share
    inside = span(height)[:, None, :, None] & span(width)[:, None, None, :] & chosen
    return torch.where(inside, torch.rand_like(images) * 255, images)


def mix_up(images: Tensor, targets: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    """Blend each image and its target with its neighbour's."""
    if not alpha:
        return images, targets
    share = float(torch.distributions.Beta(alpha, alpha).sample())
    return images.lerp(images.roll(1, 0), share), targets.lerp(targets.roll(1, 0), share)


def fitted(images: Tensor, shape: Shape) -> Tensor:
    """For a network with another input: a teacher, or a pretrained one that is given grey images."""
    if images.shape[2:] != shape[1:]:
        images = functional.interpolate(images, shape[1:], mode="bilinear", antialias=True)
    if images.shape[1] != shape.channels:
        images = as_input(images.mean(1, keepdim=True).expand(-1, shape.channels, -1, -1))
    return images


def as_input(images: Tensor) -> Tensor:
    # With one channel both layouts count as contiguous; only `to` then sets the strides that select the fast kernels.
    return images.to(torch.float32, memory_format=torch.channels_last, copy=True)
