"""An imported dataset: decoded pixels on disk, with a split and a label or boxes for each image."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from search_engine.datasets.audit import Audit
from search_engine.datasets.boxes import Boxes
from search_engine.datasets.images import from_pixels
from search_engine.schema import Spec
from search_engine.standalone import to_pixels
from search_engine.store import Store

Split = Literal["train", "val", "test"]
TaskName = Literal["classification", "detection"]
SPLITS: tuple[Split, ...] = get_args(Split)
SAMPLE_PATH = Path(__file__).parent / "sample" / "fashion-mnist.npz"
SAMPLE_NAME = "Fashion-MNIST sample"


class MirrorCheck(Spec):
    """`gain` is the share of a quick classifier's error on these held-out `images` that mirrored copies remove.

    Chance alone exceeds the `margin` one time in twenty.
    """

    images: int
    gain: float
    margin: float

    @property
    def helps(self) -> bool:
        return self.gain > self.margin

    @property
    def harms(self) -> bool:
        return self.gain < -self.margin


class BoxSummary(Spec):
    """`most` is the most boxes in one image. `shapes` are the usual heights and widths, as shares of the image's."""

    images: dict[Split, int]
    empty_images: int
    crowds: int
    most: int
    shapes: tuple[tuple[float, float], ...]


class DatasetInfo(Spec):
    """All that a search needs to know. `key` is a hash of the content; `counts` has each split's images by class.

    A dataset for detection has `boxes`, and its `counts` are of boxes.
    """

    format: Literal[1] = 1
    key: str
    classes: tuple[str, ...]
    resolution: tuple[int, int]
    channels: Literal[1, 3]
    counts: dict[Split, tuple[int, ...]]
    mirror: bool = False
    mirror_check: MirrorCheck | None = None
    boxes: BoxSummary | None = None

    @property
    def task(self) -> TaskName:
        return "detection" if self.boxes else "classification"

    @property
    def metric(self) -> str:
        """What a model's score is called, inside a sentence."""
        return "mAP" if self.boxes else "accuracy"

    @property
    def folder(self) -> str:
        return f"datasets/{self.key}"

    @property
    def images(self) -> int:
        return sum(map(self.size, SPLITS))

    @property
    def class_sizes(self) -> dict[str, int]:
        return {name: sum(counts) for name, *counts in zip(self.classes, *self.counts.values(), strict=True)}

    def size(self, split: Split) -> int:
        return self.boxes.images[split] if self.boxes else sum(self.counts[split])


def stored_pixels(info: DatasetInfo, store: Store) -> np.ndarray:
    """uint8 [image, height, width, channel]. Mapped, so trainers share one copy and it may exceed memory."""
    shape = (info.images, *info.resolution, info.channels)
    return np.memmap(store.path(f"{info.folder}/pixels.bin"), np.uint8, "r", shape=shape)


class Dataset:
    def __init__(self, info: DatasetInfo, store: Store) -> None:
        self.info, self._store = info, store
        with np.load(store.path(f"{info.folder}/index.npz")) as index:
            self.labels: np.ndarray = index["labels"]
            self.splits: np.ndarray = index["splits"]

    @cached_property
    def pixels(self) -> np.ndarray:
        return stored_pixels(self.info, self._store)

    @cached_property
    def boxes(self) -> Boxes:
        with np.load(self._store.path(f"{self.info.folder}/index.npz")) as index:
            return Boxes(*(index[name] for name in Boxes._fields))

    @cached_property
    def audit(self) -> Audit:
        return Audit.open(self._store, self.info.folder)

    def indices(self, split: Split) -> np.ndarray:
        return np.flatnonzero(self.splits == SPLITS.index(split))

    def shows(self, label: int) -> np.ndarray:
        """Whether each image is of this class, or has a box of it."""
        if not self.info.boxes:
            return self.labels == label
        return np.isin(np.arange(self.info.images), self.boxes.images[self.boxes.box_labels == label])

    def model_inputs(
        self, indices: np.ndarray, resolution: tuple[int, int], channels: int, batch_size: int = 128
    ) -> Iterator[np.ndarray]:
        """Batches of these images, prepared as a bundle prepares them."""
        for start in range(0, len(indices), batch_size):
            batch = self.pixels[indices[start : start + batch_size]]
            if batch.shape[1:] != (*resolution, channels):
                batch = np.stack([to_pixels(from_pixels(pixels), *resolution, channels) for pixels in batch])
            yield batch
