"""Automatic augmentation after TrivialAugment (Müller and Hutter, 2021): one random change at a random strength."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

# Each takes images with values from 0 to 255, and a strength from -1 to 1 for each, shaped [batch, 1, 1, 1].
Change = Callable[[Tensor, Tensor], Tensor]


def _warp(matrix: Callable[[Tensor, Tensor, Tensor], list[Tensor]]) -> Change:
    def change(images: Tensor, strength: Tensor) -> Tensor:
        amount = strength.flatten()
        theta = torch.stack(matrix(amount, torch.zeros_like(amount), torch.ones_like(amount)), 1).view(-1, 2, 3)
        grid = functional.affine_grid(theta, list(images.shape), align_corners=False)
        return functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)

    return change


def _rotation(amount: Tensor, zero: Tensor, _one: Tensor) -> list[Tensor]:
    angle = amount * math.radians(30)
    return [angle.cos(), -angle.sin(), zero, angle.sin(), angle.cos(), zero]


def _away_from(base: Callable[[Tensor], Tensor]) -> Change:
    return lambda images, strength: images + 0.9 * strength * (images - base(images))


def _posterize(images: Tensor, strength: Tensor) -> Tensor:
    step = 2 ** (4 * strength.abs()).round()
    return (images / step).floor() * step


def _stretch_contrast(images: Tensor, _strength: Tensor) -> Tensor:
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    return (images - low) * (255 / (high - low).clamp(min=1))


CHANGES: dict[str, Change] = {
    "rotate": _warp(_rotation),
    "shear_x": _warp(lambda amount, zero, one: [one, 0.3 * amount, zero, zero, one, zero]),
    "shear_y": _warp(lambda amount, zero, one: [one, zero, zero, 0.3 * amount, one, zero]),
    "translate_x": _warp(lambda amount, zero, one: [one, zero, 0.5 * amount, zero, one, zero]),
    "translate_y": _warp(lambda amount, zero, one: [one, zero, zero, zero, one, 0.5 * amount]),
    "brightness": _away_from(torch.zeros_like),
    "colour": _away_from(lambda images: images.mean(1, keepdim=True)),
    "contrast": _away_from(lambda images: images.mean((1, 2, 3), keepdim=True)),
    "sharpness": _away_from(lambda images: functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)),
    "solarize": lambda images, strength: torch.where(images > 255 * (1 - strength.abs()), 255 - images, images),
    "posterize": _posterize,
    "stretch_contrast": _stretch_contrast,
}


def auto_augment(images: Tensor, most: float) -> Tensor:
    """Changes the batch in place. It is shuffled, so each change can take a run of neighbours."""
    changes = list(CHANGES.values())
    for part, at in zip(images.chunk(len(changes)), torch.randperm(len(changes)).tolist(), strict=False):
        strength = most * (2 * torch.rand(len(part), 1, 1, 1, device=images.device) - 1)
        part.copy_(changes[at](part, strength).clamp(0, 255))
    return images
