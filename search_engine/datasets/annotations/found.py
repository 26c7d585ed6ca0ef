"""What a reader of one format finds, before any image has been opened."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from search_engine.datasets.annotations.pairing import Pairing
from search_engine.datasets.audit import Skipped
from search_engine.datasets.dataset import Split
from search_engine.datasets.listing import Box, read_whole
from search_engine.datasets.sources import File, printable

NO_CORNERS = "its corners are missing or are not numbers"


class Labelled(NamedTuple):
    """One image's boxes. `place` says where they are written, and `size` is the width and height given there.

    `relative` corners are shares of the image, and others are pixels.
    """

    pairing: Pairing
    place: str
    boxes: list[Box]
    size: tuple[float, float] | None = None
    relative: bool = False
    split: Split | None = None


@dataclass
class Found:
    """`used` has every file that was read as this format. `damaged` has why one that labels many images was not."""

    format: str
    images: list[Labelled] = field(default_factory=list)
    used: set[str] = field(default_factory=set)
    classes: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    # Images whose label file is there but of no use.
    spoilt: set[str] = field(default_factory=set)
    # Whether an image with no label file shows none of the classes, as opposed to not having been looked at.
    missing_means_empty: bool = False

    def skip(self, path: str, reason: str) -> None:
        self.skipped.append(Skipped(path=printable(path), reason=printable(reason)))

    def spoil(self, file: File, pairing: Pairing | str, reason: str) -> None:
        self.skip(file.path, reason)
        if isinstance(pairing, Pairing):
            self.spoilt.add(pairing.image.path)


def with_suffix(files: Iterable[File], *suffixes: str) -> list[File]:
    return [file for file in files if file.parts[-1].lower().endswith(suffixes)]


def lines_of(file: File) -> list[str]:
    return [line.strip() for line in read_whole(file).decode("utf-8-sig", "replace").splitlines()]


def numbers(values: Any) -> list[float]:
    """Empty unless all are finite numbers. Some tools write the decimal comma of their user's language."""
    try:
        read = [float(value.replace(",", ".") if isinstance(value, str) else value) for value in values]
    except (TypeError, ValueError, OverflowError):
        return []
    return read if all(map(math.isfinite, read)) else []


def around(points: Sequence[float]) -> tuple[float, float, float, float]:
    """The corners of the box around x, y, x, y and so on."""
    return min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])


def turned(corners: Sequence[float], attributes: Any) -> tuple[float, float, float, float]:
    """CVAT writes a rotated box as it was before the rotation, with the degrees among its attributes."""
    x1, y1, x2, y2 = around(corners)
    if not (isinstance(attributes, dict) and any(degrees := numbers([attributes.get("rotation")]))):
        return x1, y1, x2, y2
    cos, sin = (abs(function(math.radians(degrees[0]))) for function in (math.cos, math.sin))
    width, height = (x2 - x1) * cos + (y2 - y1) * sin, (x2 - x1) * sin + (y2 - y1) * cos
    return (x1 + x2 - width) / 2, (y1 + y2 - height) / 2, (x1 + x2 + width) / 2, (y1 + y2 + height) / 2


def given_size(width: Any, height: Any) -> tuple[float, float] | None:
    sides = numbers([width, height])
    return (sides[0], sides[1]) if sides and min(sides) > 1 else None


def class_name(name: Any) -> str:
    return "" if name is None else printable(" ".join(str(name).split()))
