"""The images that an int8 file is calibrated and checked on, and a model's answers to them."""

from collections.abc import Callable, Iterable, Iterator
from math import prod
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from search_engine.agent.quiet import working
from search_engine.architecture.graph import Graph
from search_engine.datasets.dataset import Dataset, Split
from search_engine.standalone import load_model, to_pixels

BATCH_SIZE = 16
_CALIBRATION_IMAGES, _TRAINING_IMAGES, _VAL_IMAGES = 96, 256, 1024
_SYNTHETIC_IMAGES, _SYNTHETIC_SIDE, _SHAPES = 48, 256, 400
_MOST_BYTES = 2**28  # of each set


class Samples(NamedTuple):
    """uint8 [image, height, width, channel]. The first `checks` are the validation images at `val` in `data`."""

    calibration: np.ndarray
    checks: np.ndarray
    data: Dataset | None = None
    val: np.ndarray = np.empty(0, np.int64)
    synthetic: bool = False


def _pick(graph: Graph, data: Dataset, split: Split, count: int, skip: int = 0) -> tuple[np.ndarray, np.ndarray]:
    channels, height, width = graph.input.shape
    shuffled = np.roll(np.random.default_rng(0).permutation(data.indices(split)), -skip)
    # A detector's output may be larger than its input.
    most = _MOST_BYTES // max(channels * height * width, 4 * prod(graph.layers[-1].shape))
    chosen = np.sort(shuffled[: min(count, max(1, most))])
    return np.concatenate(list(data.model_inputs(chosen, (height, width), channels))), chosen


def calibration_images(graph: Graph, data: Dataset, few: bool = False) -> np.ndarray:
    return _pick(graph, data, "train", _CALIBRATION_IMAGES // (3 if few else 1))[0]


def real_samples(graph: Graph, data: Dataset, labelled: bool = True) -> Samples:
    """Never from the test split. `labelled` says whether the data's classes are the network's."""
    val, indices = _pick(graph, data, "val", _VAL_IMAGES)
    train, _ = _pick(graph, data, "train", _TRAINING_IMAGES, skip=_CALIBRATION_IMAGES)
    return Samples(
        calibration_images(graph, data), np.concatenate([val, train]), data, indices if labelled else indices[:0]
    )


def _dead_leaves(random: np.random.Generator) -> Image.Image:
    """Overlapping shapes of every size, which have a photo's edges, flat patches and spectrum."""
    image = Image.new("RGB", (_SYNTHETIC_SIDE,) * 2)
    draw = ImageDraw.Draw(image)
    palette = random.uniform(-30, 285, (6, 1)) + random.normal(0, random.uniform(5, 150), (6, 3))
    colours = random.choice(palette, _SHAPES) + random.normal(0, 25, (_SHAPES, 1))
    radii = _SYNTHETIC_SIDE / np.arange(1, _SHAPES + 1) ** random.uniform(0.6, 1)
    for colour, radius in zip(colours.clip(0, 255).astype(int).tolist(), radii, strict=True):
        centre, half = random.uniform(0, _SYNTHETIC_SIDE, 2), radius * random.uniform(0.2, 1, 2)
        shape = draw.ellipse if random.random() < 0.7 else draw.rectangle
        shape([*(centre - half), *(centre + half)], tuple(colour))
    return image


def synthetic_samples(graph: Graph) -> Samples:
    (channels, height, width), random = graph.input.shape, np.random.default_rng(0)
    images = []
    for _ in range(2 * _SYNTHETIC_IMAGES):
        pixels = to_pixels(_dead_leaves(random), height, width, channels)
        grain = random.normal(0, random.choice([0, 0, 10, 30]), (height, width, 1))
        images.append((pixels + grain).clip(0, 255).astype(np.uint8))
    return Samples(np.stack(images[::2]), np.stack(images[1::2]), synthetic=True)


def in_batches(pixels: np.ndarray, size: int = BATCH_SIZE) -> list[np.ndarray]:
    return [pixels[start : start + size] for start in range(0, len(pixels), size)]


def outputs_of(model: bytes, batches: Iterable[np.ndarray], tick: Callable[[], None]) -> Iterator[np.ndarray]:
    """Runs a file in its own runtime, giving way to any timing between batches."""
    run = load_model(model, threads=1)
    for pixels in batches:
        with working():
            outputs = run(pixels)
        tick()
        yield outputs
