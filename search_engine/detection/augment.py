"""Augmentation that moves the boxes with the pixels."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from search_engine.datasets.boxes import ImageBoxes

_GREY = 114
# A box with less of it in view is neither to be found nor background.
_LEAST_VISIBLE = 0.4
_LIGHT, _TINT, _OFFSET = 0.25, 0.06, 20


def reframe(
    pixels: np.ndarray, boxes: ImageBoxes, canvas: Tensor, zoom: float, mirror: bool, random: np.random.Generator
) -> ImageBoxes:
    """Draw an image on `canvas`, uint8 [height, width, channel], at a random scale and place. Gives its boxes there."""
    source, target = np.array(pixels.shape[1::-1]), np.array(canvas.shape[1::-1])
    scale = zoom ** (random.uniform(-1, 1) + random.uniform(-0.25, 0.25) * np.array([1, -1]))
    cut, drawn = (np.round(x).astype(int).clip(min=1) for x in (source / scale.clip(min=1), target * scale.clip(max=1)))
    start, place = random.integers(source - cut + 1), random.integers(target - drawn + 1)
    window = torch.from_numpy(np.array(pixels[start[1] :, start[0] :][: cut[1], : cut[0]]))
    # Users' code resizes with or without antialiasing, so training shows the network both.
    resized = functional.interpolate(
        window[None].permute(0, 3, 1, 2), drawn[::-1].tolist(), mode="bilinear", antialias=random.random() < 0.7
    )
    canvas.fill_(_GREY)
    canvas[place[1] :, place[0] :][: drawn[1], : drawn[0]] = resized[0].permute(1, 2, 0)
    whole = ((boxes.corners.reshape(-1, 2, 2) * source - start) * drawn / cut + place) / target
    if mirror and random.random() < 0.5:
        canvas.copy_(canvas.flip(1))
        whole[..., 0] = 1 - whole[:, ::-1, 0]
    seen = whole.clip(0, 1)
    visible = (seen[:, 1] - seen[:, 0]).prod(1) / (whole[:, 1] - whole[:, 0]).prod(1)
    moved = seen.reshape(-1, 4).astype(np.float32), boxes.labels, boxes.crowd | (visible < _LEAST_VISIBLE)
    return ImageBoxes(*(part[visible > 0] for part in moved))


def relight(images: Tensor) -> Tensor:
    """Change each float image's contrast, brightness and white balance a little, in place."""

    def noise(channels: int, reach: float) -> Tensor:
        return (torch.rand(len(images), channels, 1, 1, device=images.device) * 2 - 1) * reach

    gain = (noise(1, _LIGHT) + noise(images.shape[1], _TINT)).exp()
    return images.mul_(gain).add_(_GREY * (1 - gain.mean(1, keepdim=True)) + noise(1, _OFFSET)).clamp_(0, 255)
