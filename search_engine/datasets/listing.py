"""What a reader makes of a source: labelled images not yet decoded, and the files that it left out."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from PIL import Image

from search_engine.datasets import images, limits
from search_engine.datasets.audit import Skipped
from search_engine.datasets.dataset import Split
from search_engine.datasets.sources import ARCHIVE_ERRORS, File, printable
from search_engine.errors import InputError

UNLABELLED = "it has no labels"
SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "eval", "evaluation"), "val"),
    **dict.fromkeys(("test", "testing", "holdout"), "test"),
}


def split_named(name: str) -> Split | None:
    """Also "seg_train", "Test set", "TrainData" and "val2017". "train_val" is for training."""
    words = (re.sub("(set|data|images)$", "", word) for word in re.findall(r"[^\W\d_]+", name.lower()))
    splits = {SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES}
    return "train" if splits == {"train", "val"} else splits.pop() if len(splits) == 1 else None


class Box(NamedTuple):
    """`corners` are x1, y1, x2 and y2. `place` says where it is written."""

    label: str
    corners: tuple[float, ...]
    crowd: bool
    place: str


class Item(NamedTuple):
    """`load` takes the least side that is needed. `split` is None where the user gave none.

    For detection it has no label, but `boxes` as shares of the upright image, and that one's width and height.
    """

    path: str
    label: str
    split: Split | None
    load: Callable[[int | None], Image.Image]
    boxes: tuple[Box, ...] = ()
    size: tuple[int, int] = (0, 0)


@dataclass
class Listing:
    """`classes` is their order, where the source has one. Labels are `typed` where a person wrote each one."""

    items: list[Item] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    typed: bool = False
    has_boxes: bool = False

    def add(self, file: File, label: str, split: Split | None, **more: Any) -> None:
        self.items.append(Item(file.path, printable(label), split, partial(_load, file), **more))

    def skip(self, path: str, reason: str) -> None:
        self.skipped.append(Skipped(path=path, reason=printable(reason)))


def has_image_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in images.SUFFIXES


def is_image(file: File) -> bool:
    return has_image_suffix(file.parts[-1])


def read_whole(file: File) -> bytes:
    if file.size > limits.MAX_FILE_BYTES:
        raise InputError(f"more than {limits.MAX_FILE_BYTES:,} bytes")
    try:
        return file.read()
    except ARCHIVE_ERRORS as error:
        raise InputError(f"cannot be read: {error}") from None


def _load(file: File, least_side: int | None) -> Image.Image:
    return images.open_image(io.BytesIO(read_whole(file)), least_side)
