"""Which picture a label's pixels count in. It may have been resized since, or shown without its EXIF rotation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import isclose
from typing import NamedTuple

import numpy as np

from search_engine.datasets.annotations.found import Labelled
from search_engine.datasets.images import Geometry

# A box may hang this far over the edge, as a share of the side, and still count as lying in the picture.
_OVERHANG = 0.03
# This many boxes do not all keep to one corner of a picture by chance.
_TELLING_BOXES, _TELLING_RATIO = 4, 1.5
# For each EXIF orientation: whether to swap the axes, and then whether to reverse x and y.
_TURNS = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1), 8: (1, 0, 1)}


class Frame(NamedTuple):
    """A width and height, and the EXIF orientation that turns them upright. `note` says what is unusual in it."""

    size: tuple[float, float]
    orientation: int = 1
    note: str = ""

    def shares(self, corners: np.ndarray) -> np.ndarray:
        """From [box, 4] in this frame to shares of the upright image."""
        swap, *reverse = _TURNS.get(self.orientation, (0, 0, 0))
        points = (corners.reshape(-1, 2, 2) / self.size)[..., :: -1 if swap else 1]
        return np.sort(np.where(reverse, 1 - points, points), axis=1).reshape(-1, 4)


def _same_shape(one: Sequence[float], other: Sequence[float]) -> bool:
    return isclose(one[0] / one[1], other[0] / other[1], rel_tol=0.02)


def _possible(given: tuple[float, float] | None, image: Geometry, boxes: int) -> list[Frame]:
    """The likeliest first."""
    upright = Frame(image.upright)
    stored = Frame(image.stored, image.orientation, "labelled without their EXIF rotation, whose boxes were turned too")
    if given in (None, image.upright):
        return [upright, stored]
    if given == image.stored:
        return [stored, upright]
    wrong = upright._replace(note="whose labels give a wrong size, which was ignored")
    if given == image.upright[::-1]:
        return [wrong, Frame(given, 0)]
    sideways = _same_shape(given, image.stored) and not _same_shape(given, image.upright)
    resized = Frame(given, image.orientation if sideways else 1, "labelled at another size, whose boxes were scaled")
    # Boxes of an image that was shrunk a little may well fit inside it by chance.
    shrunk_a_little = _same_shape(given, image.upright) and given[0] < _TELLING_RATIO * image.upright[0]
    if boxes >= _TELLING_BOXES and not shrunk_a_little:
        return sorted([resized, wrong], key=lambda frame: frame.size[0] * frame.size[1])
    return [resized, wrong] if sideways or _same_shape(given, image.upright) else [wrong, resized]


def corners_of(labelled: Labelled) -> np.ndarray:
    return np.reshape([box.corners for box in labelled.boxes], (-1, 4))


def _choose(given: tuple[float, float] | None, image: Geometry, corners: np.ndarray) -> Frame:
    def overhanging(frame: Frame) -> int:
        return int((corners[:, 2:] > np.multiply(frame.size, 1 + _OVERHANG)).any(1).sum())

    likely, other = _possible(given, image, len(corners))
    # Some boxes do hang over the edge, so the other frame must explain more than a few.
    return other if overhanging(likely) - overhanging(other) > len(corners) / 10 else likely


def choose_frames(images: Sequence[tuple[Labelled, Geometry]]) -> Iterator[Frame]:
    """Images that are alike were labelled alike, so their boxes are weighed together.

    A frame's orientation is 0 where the image has been turned since, and nothing says which way.
    """
    alike = defaultdict(list)
    for labelled, image in images:
        alike[labelled.size, image].append(corners_of(labelled))
    frames = {key: _choose(*key, np.concatenate(corners)) for key, corners in alike.items()}
    # A half turn or a flip leaves the size alone. A tool that ignored the other rotations has ignored those too.
    quarters = [frame for (_, image), frame in frames.items() if image.upright != image.stored]
    ignored = [frame for frame in quarters if frame.orientation > 1]
    for labelled, image in images:
        frame = frames[labelled.size, image]
        if labelled.relative:
            frame = Frame((1, 1))
        elif image.orientation > 1 and image.upright == image.stored and 2 * len(ignored) > len(quarters):
            frame = frame._replace(orientation=image.orientation, note=ignored[0].note)
        yield frame
