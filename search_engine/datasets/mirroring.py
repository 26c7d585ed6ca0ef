"""Whether mirrored copies help: a kernel classifier is fitted with and without them.

It is scored on the validation images and, as those are often too few to tell, on each training image left out in turn.
"""

import numpy as np
from PIL import Image

from search_engine.datasets.dataset import MirrorCheck
from search_engine.datasets.images import from_pixels
from search_engine.datasets.splits import TRAIN, VAL

SIDE, _CELLS, _DIRECTIONS = 32, 4, 8
_MAX_FITTED, _MAX_SCORED, _MAX_CLASSES = 1000, 1000, 100
_MIN_IMAGES = 50
_RIDGES = (0.1, 0.5, 2.5)


def _shrunk(pixels: np.ndarray, indices: np.ndarray) -> np.ndarray:
    images = (from_pixels(pixels[at]).resize((SIDE, SIDE), Image.Resampling.BOX) for at in indices)
    return np.stack([np.atleast_3d(np.asarray(image)) for image in images]).astype(np.float32) / 255


def _features(images: np.ndarray) -> list[np.ndarray]:
    """The colour, and the strength of the edges in each direction, on a coarse grid."""

    def pooled(values: np.ndarray) -> np.ndarray:
        cell = SIDE // _CELLS
        return np.einsum("nyixj...->nyx...", values.reshape(len(values), _CELLS, cell, _CELLS, cell, -1)) / cell**2

    down, across = np.gradient(images.mean(-1), axis=(1, 2))
    strength = np.sqrt(down**2 + across**2) + np.float32(1e-6)
    angles = np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False, dtype=np.float32)
    along = (np.maximum(0, across * np.cos(angle) + down * np.sin(angle)) / strength for angle in angles)
    edges = np.sqrt(np.concatenate([pooled(strength * np.square(np.square(share))) for share in along], -1))
    return [part.reshape(len(images), -1) for part in (pooled(images), edges)]


def _likeness(these: list[np.ndarray], fitted: list[np.ndarray]) -> np.ndarray:
    """A Gaussian kernel, in which colour and edges count alike."""
    distance = sum(
        ((a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T) / (2 * b.var(0).sum() + 1e-3)
        for a, b in zip(these, fitted, strict=True)
    )
    return np.exp(-np.maximum(distance, 0) / len(fitted))


def _errors(kernel: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each image's squared error under ridge regression on the kernel's columns. A fitted image is left out in turn."""
    count = kernel.shape[1]
    centred = targets - targets[:count].mean(0)
    fits = []
    for ridge in _RIDGES:  # one eigendecomposition would serve them all, but its threads crawl on a busy machine
        inverse = np.linalg.inv(kernel[:count] + ridge * np.eye(count, dtype=kernel.dtype))
        weights = inverse @ centred[:count]
        fits.append((weights / inverse.diagonal()[:, None], weights))
    left_out, weights = min(fits, key=lambda fit: np.square(fit[0]).sum())
    return np.square(np.concatenate([left_out, centred[count:] - kernel[count:] @ weights])).sum(1)


def check_mirroring(pixels: np.ndarray, labels: np.ndarray, splits: np.ndarray) -> MirrorCheck | None:
    """None where there are too few images to tell."""
    rng = np.random.default_rng(0)
    classes = rng.permutation(np.unique(labels[splits == TRAIN]))[:_MAX_CLASSES]
    fitted, scored = (
        np.sort(rng.permutation(np.flatnonzero((splits == split) & np.isin(labels, classes)))[:most])
        for split, most in ((TRAIN, _MAX_FITTED), (VAL, _MAX_SCORED))
    )
    if len(classes) < 2 or len(fitted) < _MIN_IMAGES:
        return None
    both = np.concatenate([fitted, scored])
    images, targets = _shrunk(pixels, both), (labels[both, None] == classes).astype(np.float32)
    features = _features(images)
    known = [part[: len(fitted)] for part in features]
    plain = _likeness(features, known)
    # Adding the mirrored kernel is the same as fitting on both copies of each image, and costs an eighth.
    mirrored = plain + _likeness(_features(images[:, :, ::-1]), known)
    # Squared error, paired by image: accuracy on a few hundred images is too coarse to show the difference.
    without, with_ = _errors(plain, targets), _errors(mirrored, targets)
    gains = (without - with_) / max(float(without.mean()), 1e-2)
    return MirrorCheck(
        images=len(both),
        gain=round(float(gains.mean()), 4),
        margin=round(float(1.645 * gains.std(ddof=1) / np.sqrt(len(gains))), 4),
    )
