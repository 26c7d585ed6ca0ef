"""An imported dataset: decoded pixels on disk, with a label and a split for each image."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from search_engine.datasets.images import from_pixels
from search_engine.schema import Spec
from search_engine.standalone import to_pixels
from search_engine.store import Store

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
SAMPLE_PATH = Path(__file__).parent / "sample" / "fashion-mnist.npz"
SAMPLE_NAME = "Fashion-MNIST sample"


class DatasetInfo(Spec):
    """All that a search needs to know. `key` is a hash of the content; `counts` has each split's images by class."""

    format: Literal[1] = 1
    key: str
    classes: tuple[str, ...]
    resolution: tuple[int, int]
    channels: Literal[1, 3]
    counts: dict[Split, tuple[int, ...]]
    mirror: bool = False

    @property
    def folder(self) -> str:
        return f"datasets/{self.key}"

    @property
    def images(self) -> int:
        return sum(map(self.size, SPLITS))

    def size(self, split: Split) -> int:
        return sum(self.counts[split])


class Skipped(Spec):
    path: str
    reason: str


class Audit(Spec):
    """What the import found. The groups hold indices into `paths`, which is in the order of the pixels."""

    paths: tuple[str, ...]
    skipped: tuple[Skipped, ...]
    duplicates: tuple[tuple[int, ...], ...]
    conflicts: tuple[tuple[int, ...], ...]
    leaks: tuple[tuple[int, ...], ...]


def stored_pixels(info: DatasetInfo, store: Store) -> np.ndarray:
    """uint8 [image, height, width, channel]. Mapped, so trainers share one copy and it may exceed memory."""
    shape = (info.images, *info.resolution, info.channels)
    return np.memmap(store.path(f"{info.folder}/pixels.bin"), np.uint8, "r", shape=shape)


class Dataset:
    def __init__(self, info: DatasetInfo, store: Store) -> None:
        self.info, self._store = info, store
        with np.load(self._file("index.npz")) as index:
            self.labels: np.ndarray = index["labels"]
            self.splits: np.ndarray = index["splits"]

    def _file(self, name: str) -> Path:
        return self._store.path(f"{self.info.folder}/{name}")

    @cached_property
    def pixels(self) -> np.ndarray:
        return stored_pixels(self.info, self._store)

    @cached_property
    def audit(self) -> Audit:
        return Audit.model_validate_json(self._file("audit.json").read_bytes())

    def indices(self, split: Split) -> np.ndarray:
        return np.flatnonzero(self.splits == SPLITS.index(split))

    def model_inputs(
        self, indices: np.ndarray, resolution: tuple[int, int], channels: int, batch_size: int = 128
    ) -> Iterator[np.ndarray]:
        """Batches of these images, prepared as a bundle prepares them."""
        for start in range(0, len(indices), batch_size):
            batch = self.pixels[indices[start : start + batch_size]]
            if batch.shape[1:] != (*resolution, channels):
                batch = np.stack([to_pixels(from_pixels(pixels), *resolution, channels) for pixels in batch])
            yield batch
