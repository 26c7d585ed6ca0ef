"""What a reader makes of a source: labelled images not yet decoded, and the files that it left out."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

from PIL import Image

from search_engine.datasets import images, limits
from search_engine.datasets.dataset import Skipped, Split
from search_engine.datasets.sources import ARCHIVE_ERRORS, File
from search_engine.errors import InputError

SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class Item(NamedTuple):
    """`load` takes the least side that is needed. `split` is None where the user gave none."""

    path: str
    label: str
    split: Split | None
    load: Callable[[int | None], Image.Image]


@dataclass
class Listing:
    """`classes` is their order, where the source has one."""

    items: list[Item] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)

    def add(self, file: File, label: str, split: Split | None) -> None:
        self.items.append(Item(file.path, label, split, lambda least_side: _load(file, least_side)))

    def skip(self, path: str, reason: str) -> None:
        self.skipped.append(Skipped(path=path, reason=reason))


def is_image(file: File) -> bool:
    return PurePosixPath(file.parts[-1]).suffix.lower() in images.SUFFIXES


def _load(file: File, least_side: int | None) -> Image.Image:
    if file.size > limits.MAX_FILE_BYTES:
        raise InputError(f"more than {limits.MAX_FILE_BYTES:,} bytes")
    try:
        content = file.read()
    except (*ARCHIVE_ERRORS, NotImplementedError) as error:
        raise InputError(f"cannot be read: {error}") from None
    return images.open_image(io.BytesIO(content), least_side)
