"""The boxes of an imported dataset."""

from typing import NamedTuple

import numpy as np


class ImageBoxes(NamedTuple):
    """`corners` are x1, y1, x2 and y2, as shares of the upright image. A `crowd` covers many objects, unlabelled."""

    corners: np.ndarray
    labels: np.ndarray
    crowd: np.ndarray


class Boxes(NamedTuple):
    """Those of all images in turn, each image's from its place in `starts`. `sizes` has each one's width and height."""

    corners: np.ndarray
    box_labels: np.ndarray
    crowd: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray

    def of(self, index: int) -> ImageBoxes:
        own = slice(self.starts[index], self.starts[index + 1])
        return ImageBoxes(self.corners[own], self.box_labels[own], self.crowd[own])

    @property
    def images(self) -> np.ndarray:
        """Which image each box is in."""
        return np.repeat(np.arange(len(self.sizes)), np.diff(self.starts))
